"""The moment at which the local time next matches a schedule.

cronsim finds the next reading of the wall clock that matches. Which moment that is, we ask the C library, as `date`
does: it alone knows every form of TZ. The rules for a change of the clocks are those of Debian's cron.
"""

import bisect
from datetime import datetime, timedelta

from cronsim import CronSim

_SECOND = timedelta(seconds=1)
_STEADY_SECONDS = 86400  # No zone changes its clocks and changes them back within this time.


def first_from(schedule: str, start: int) -> int:
    is_fixed = not any(field.startswith("*") for field in schedule.split()[-5:-3])  # The minute and the hour.
    while True:
        wall = datetime.fromtimestamp(start)
        # If the clocks have just jumped, a fixed time that they skipped is due now.
        before = datetime.fromtimestamp(start - 1) if is_fixed else wall - _SECOND
        wait = (next(CronSim(schedule, min(before, wall - _SECOND))) - wall) // _SECOND
        due = start + max(0, wait)
        if (change := _first_change(start, due)) is not None:
            start = change
        elif is_fixed and datetime.fromtimestamp(due).fold:  # The clocks show that time for the second time.
            start = due + 1
        else:
            return due


def _first_change(start: int, end: int) -> int | None:
    """The first second, later than `start` and no later than `end`, at which the clocks are changed."""
    wall = datetime.fromtimestamp(start)

    def has_changed(moment: int) -> bool:
        return (datetime.fromtimestamp(moment) - wall) // _SECOND != moment - start

    for first in range(start, end, _STEADY_SECONDS):
        if has_changed(last := min(first + _STEADY_SECONDS, end)):
            return first + bisect.bisect_left(range(first, last), True, key=has_changed)
    return None
