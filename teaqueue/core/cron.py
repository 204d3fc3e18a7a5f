"""When a cron line fires next."""

import math

from teaqueue.errors import Refused

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def next_firing(schedule: str, after: float) -> float:
    """The first scheduled local time later than `after`."""
    # Imported here because most queues have no cron line, and start-up time counts.
    from cronsim import CronSimError

    from teaqueue.core.wall_clock import first_from

    try:
        return float(first_from(_NICKNAMES.get(schedule.lower(), schedule), math.floor(after) + 1))
    except (CronSimError, StopIteration, ValueError, OverflowError, OSError) as error:
        reason = str(error).lower() or "it never fires"
        raise Refused(
            f'{schedule!r:.80} is not a schedule ({reason}). Write it like cron="0 9 * * *".'
        ) from None
