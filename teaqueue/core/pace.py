"""How fast lines may start, and how fast they have finished."""

from collections import deque

_CATCH_UP = 0.02  # Timers are late by a little. Making that up keeps the rate exact without bursts.
_BARS = 60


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


class Throughput:
    def __init__(self) -> None:
        self._since: float | None = None
        self._seconds: deque[list[int]] = deque(maxlen=600)  # Only those in which something finished.

    def begin(self, now: float) -> None:
        if self._since is None:
            self._since = now

    def add(self, count: int, now: float) -> None:
        self.begin(now)
        if not self._seconds or self._seconds[-1][0] != int(now):
            self._seconds.append([int(now), 0])
        self._seconds[-1][1] += count

    def rate(self, now: float) -> float:
        """Over the last minute, or the last 20 finishes where lines take longer than that."""
        since, count = self._since or now, 0
        for seen, (second, finished) in enumerate(reversed(self._seconds)):
            if seen >= 20 and second < now - 60:
                since = second + 1
                break
            count += finished
        return count / (now - since) if now > since else 0.0

    def chart(self, now: float) -> tuple[int, list[int]]:
        """The seconds that one bar covers, and the lines finished in each bar, oldest first."""
        reach = now - self._seconds[-min(30, len(self._seconds))][0] if self._seconds else 0
        step = next((step for step in (1, 10, 60, 600) if step * _BARS > reach), 3600)
        bars = [0] * _BARS
        for second, finished in self._seconds:
            if 0 <= (age := int(now) // step - second // step) < _BARS:
                bars[-1 - age] += finished
        return step, bars
