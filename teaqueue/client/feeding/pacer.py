"""How many lines to fetch ahead, and how many slots to use, from the time that lines take."""

import math
from collections.abc import Sequence

from teaqueue.protocol.work import Result

REPORT_SECONDS = 0.04
HAND_BACK_SECONDS = 0.2
_AHEAD_SECONDS = 0.09  # Enough to cover the wait for the next report and its answer.
_QUICK_SECONDS = 0.01  # A slower line is not fetched ahead, and so is reported the moment that it ends.
_MOST_AHEAD = 30_000
_LONGEST_ROUND_TRIP = 0.5
_RATE_MARGIN = 1.1


class Pacer:
    def __init__(self, fewest_slots: int, most_slots: int, min_rate: float | None) -> None:
        self.round_trip = 0.0
        self._range = (fewest_slots, most_slots)
        self._min_rate = min_rate
        self._line_seconds: float | None = None
        self._quick_streak = 0

    def note_round_trip(self, seconds: float) -> None:
        """The shortest counts, since anything more was a busy host and not the network."""
        self.round_trip = min(self.round_trip or _LONGEST_ROUND_TRIP, seconds)

    def observe(self, results: Sequence[Result]) -> None:
        ran = [
            (result.stop - result.start, result.seconds) for result in results if result.outcome != "returned"
        ]
        if count := sum(lines for lines, _ in ran):
            self.note_runs(count, sum(lines * seconds for lines, seconds in ran) / count)

    def note_runs(self, count: int, mean: float) -> None:
        self._line_seconds = mean if self._line_seconds is None else (self._line_seconds + mean) / 2
        is_quick = mean < _QUICK_SECONDS + 2 * self.round_trip
        self._quick_streak = self._quick_streak + count if is_quick else 0

    def slow_down(self) -> None:
        """Fetch nothing ahead until lines have proved quick again."""
        self._quick_streak = 0

    def ahead(self, slots: int) -> int:
        """How many lines to hold beyond one for each slot.

        It is at most twice the quick lines seen in a row, so that a few of them do not fetch many slow ones.
        """
        wanted = slots * (_AHEAD_SECONDS + 2 * self.round_trip) / max(self._line_seconds or 0, 1e-7)
        return min(math.ceil(wanted), 2 * self._quick_streak, _MOST_AHEAD)

    def slots(self, stalled_for: float) -> int:
        """How many slots the rate needs: the rate times the time for a line.

        If every slot has been busy for `stalled_for` with no result, a line takes at least that long.
        """
        needed = (self._min_rate or 0) * _RATE_MARGIN * max(self._line_seconds or 0, stalled_for)
        return max(self._range[0], min(self._range[1], math.ceil(needed)))
