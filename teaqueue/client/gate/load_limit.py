"""--load. A line adds 1 to the load from its start, although the system takes a while to show it."""

import contextlib
import os
import statistics
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

_LOOK_SECONDS = 0.05
_SMOOTHED_SECONDS = 0.5


class Reading(NamedTuple):
    load: float
    lag: float  # How long a new line may take to show in it.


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
        self._samples: deque[tuple[float, float]] = deque()  # The time, and the surplus.
        self._at_starts: dict[float, float] = {}  # For each smoothed surplus, when a line last started at it.
        self._surplus = 0.0

    def note_start(self, now: float) -> None:
        self._at_starts[self._surplus] = now

    def obstacle(self, running: int, now: float) -> str | None:
        load = self._safe_surplus(running, now) + running
        return f"the load is {load:.3g}, and --load is {self._most:g}" if load >= self._most else None

    def has_room_for(self, slots: int, running: int, now: float) -> bool:
        return self._safe_surplus(running, now) + slots - 1 < self._most

    def _safe_surplus(self, running: int, now: float) -> float:
        if not self._samples or now - self._samples[-1][0] >= _LOOK_SECONDS:
            self._look(running, now)
        # A new line that is not busy yet lowers the surplus, which must not make room for another.
        return max([self._surplus, *(self._at_starts if running else ())])

    def _look(self, running: int, now: float) -> None:
        load, lag = self._read()
        self._samples.append((now, load - running))
        while now - self._samples[0][0] > _SMOOTHED_SECONDS:
            self._samples.popleft()
        self._surplus = statistics.median_high(surplus for _, surplus in self._samples)
        self._at_starts = {surplus: at for surplus, at in self._at_starts.items() if now - at < lag}
