"""How fast lines may start, and how fast they have finished."""

from collections import deque

_CATCH_UP = 0.02  # Timers are late by a little. Making that up keeps the rate exact without bursts.

_LONGEST_TICK = 2.0  # A server sets the clock several times a second, unless it is suspended.
_ROUND_SECONDS = 1.0  # The shortest round.
_LEAST_SECONDS, _LEAST_LINES = 1.5, 3  # With less than this, the rate is unknown.
_AMPLE_SECONDS, _AMPLE_LINES = 30.0, 20  # With this much, older rounds are not needed.
# A pace has changed if it differs by this factor, and by so many lines that it is not chance.
_CHANGE_FACTOR, _CHANGE_LINES = 4, 30


class RateLimit:
    def __init__(self, per_second: float) -> None:
        self._interval = 1 / per_second
        self.next_start = 0.0

    def allowance(self, now: float) -> int:
        if not now - _CATCH_UP <= self.next_start <= now + self._interval:  # Idle, or the clock was set.
            self.next_start = min(max(self.next_start, now), now + self._interval)
        return max(0, int((now - self.next_start) // self._interval) + 1)

    def spend(self, count: int) -> None:
        self.next_start += count * self._interval


class _Round:
    """Finishes that lie closer together than a line takes, with the wait before them.

    Slots that started together finish together, and only over a whole round does that look like a steady pace.
    """

    def __init__(self, start: float, first_finish: float) -> None:
        self.start = start
        self.first_finish = self.end = first_finish
        self.lines = 0

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Pace:
    """The recent rate. Its times are on a clock of its own, which stands still while there is no work."""

    def __init__(self) -> None:
        self._rounds: deque[_Round] = deque(maxlen=1000)
        self.began: float | None = None  # By the real clock.
        self._worked = 0.0
        self._working_at: float | None = None

    def _advance(self, now: float) -> None:
        if self._working_at is not None:
            self._worked += min(max(0.0, now - self._working_at), _LONGEST_TICK)
            self._working_at = now

    def set_working(self, is_working: bool, now: float) -> None:
        self._advance(now)
        self._working_at = now if is_working else None
        if is_working and self.began is None:
            self.began = now

    def add(self, count: int, seconds: float, now: float) -> None:
        """These lines have finished, after running for so long."""
        if self._working_at is None:  # As during a pause, whose time does not count either.
            return
        self._advance(now)
        rounds, worked = self._rounds, self._worked
        if not rounds or worked - rounds[-1].first_finish >= max(_ROUND_SECONDS, 0.9 * seconds):
            rounds.append(_Round(rounds[-1].end if rounds else 0.0, worked))
        rounds[-1].end = worked
        rounds[-1].lines += count

    def rate(self, at_once: int, now: float) -> float:
        """Lines a second since the pace last changed, with `at_once` running. 0 with too little to go on."""
        self._advance(now)
        lines, seconds, longest = 0, 0.0, 0.0
        for older in reversed(self._rounds):
            is_ample = seconds >= _AMPLE_SECONDS and lines >= max(_AMPLE_LINES, 3 * at_once)
            if is_ample or _is_other_pace(older, lines, seconds, at_once):
                break
            lines, seconds, longest = (
                lines + older.lines,
                seconds + older.seconds,
                max(longest, older.seconds),
            )
        if lines < max(_LEAST_LINES, at_once) or seconds < _LEAST_SECONDS:
            return 0.0
        has_stalled = self._worked - self._rounds[-1].end > 3 * longest
        return 0.0 if has_stalled else lines / seconds


def _is_other_pace(older: _Round, lines: int, seconds: float, at_once: int) -> bool:
    """Whether this round differs from the so many lines in so many seconds that came after it."""
    if not seconds:
        return False
    share = older.seconds / seconds
    was_quicker = older.lines - _CHANGE_LINES > _CHANGE_FACTOR * (lines + at_once) * share
    was_slower = (lines - _CHANGE_LINES) * share > _CHANGE_FACTOR * (older.lines + at_once)
    return was_quicker or was_slower
