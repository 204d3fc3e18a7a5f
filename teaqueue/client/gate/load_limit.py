"""--load. A line adds 1 to the load from its start, although the system takes a while to show it."""

import contextlib
import math
import os
import statistics
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

_LOOK_SECONDS = 0.05
_SMOOTHED_SECONDS = 0.5
_DOUBTED_LAGS = 5  # Where lines are so quick that all are always new, a fall is believed after this, by 1.


class Reading(NamedTuple):
    load: float
    lag: float  # How long a new line may take to show in it.


class _Sample(NamedTuple):
    at: float
    surplus: float
    new_lines: int


def read_load() -> Reading:
    """The threads that want a core or wait for a disk just now. The load average is that, a minute late."""
    with contextlib.suppress(OSError, KeyError, ValueError), open("/proc/stat", "rb") as file:
        counts = dict(row.split() for row in file if row.startswith(b"procs_"))
        if running := int(counts[b"procs_running"]):  # This thread is one. A sandbox may say 0 regardless.
            return Reading(running - 1 + int(counts[b"procs_blocked"]), lag=2.0)
    return Reading(os.getloadavg()[0], lag=60.0)


class LoadLimit:
    """It goes by the surplus, which is the load less our running lines. That stays true as lines start and end."""

    def __init__(self, most: float, read: Callable[[], Reading] = read_load) -> None:
        self._most = most
        self._read = read
        self._samples: deque[_Sample] = deque()
        self._starts: deque[float] = deque()
        self._surplus = -math.inf
        self._confirmed_at = -math.inf

    def note_start(self, now: float) -> None:
        self._starts.append(now)

    def obstacle(self, running: int, now: float) -> str | None:
        load = self._current_surplus(running, now) + running
        return f"the load is {load:.3g}, and --load is {self._most:g}" if load >= self._most else None

    def has_room_for(self, slots: int, running: int, now: float) -> bool:
        return self._current_surplus(running, now) + slots - 1 < self._most

    def _current_surplus(self, running: int, now: float) -> float:
        if not self._samples or now - self._samples[-1].at >= _LOOK_SECONDS:
            self._look(running, now)
        return self._surplus

    def _look(self, running: int, now: float) -> None:
        load, lag = self._read()
        while self._starts and (len(self._starts) > running or now - self._starts[0] >= lag):
            self._starts.popleft()
        self._samples.append(_Sample(now, load - running, len(self._starts)))
        while now - self._samples[0].at > _SMOOTHED_SECONDS:
            self._samples.popleft()
        seen = statistics.median_high(sample.surplus for sample in self._samples)
        if seen >= self._surplus or now - self._confirmed_at >= _DOUBTED_LAGS * lag:
            self._surplus, self._confirmed_at = max(seen, self._surplus - 1), now
        # A new line that is not busy yet lowers the surplus, which must not make room for another.
        most = statistics.median_high(sample.surplus + sample.new_lines for sample in self._samples)
        self._surplus = min(self._surplus, most)
