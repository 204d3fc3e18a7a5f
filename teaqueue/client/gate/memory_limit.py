"""--memfree. A line takes a while to claim its memory, so until it has, that memory counts as promised."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from teaqueue.client.gate.memory import Room
from teaqueue.core.resources import format_size
from teaqueue.errors import Refused

GROWING_SECONDS = 10.0  # From its start, and from each time that it is seen to have grown.
_GROWTH = 0.01  # Of the size. Less is the coming and going of a line that has settled.
_LOOK_SECONDS = 0.1
_SURVEY_SECONDS = 1.0  # While no line starts or ends. A survey reads the entry of every process on the host.


class _Survey(NamedTuple):
    at: float
    running: int
    free: int
    sizes: Mapping[int, int]


class MemoryLimit:
    def __init__(
        self, size: int, rooms: Callable[[], Sequence[Room]], worker_sizes: Callable[[], Mapping[int, int]]
    ) -> None:
        self._size = size
        self._rooms = rooms
        self._worker_sizes = worker_sizes
        self._starts: deque[float] = deque()
        self._looked_at = -math.inf
        self._survey = _Survey(-math.inf, running=0, free=0, sizes={})
        self._growth: dict[int, tuple[int, float]] = {}  # Each worker's size when it last grew, and the time.
        self._room = min(rooms(), key=lambda room: room.total)
        if size >= self._room.total:
            raise Refused(
                f"--memfree {format_size(size)} can never be met, since there is only "
                f"{format_size(self._room.total)} of memory {self._room.where}. Ask for less."
            )

    def note_start(self, now: float) -> None:
        self._starts.append(now)

    def has_room_for(self, slots: int, running: int, now: float) -> bool:
        self._look(running, now)
        return self._room.free >= self._size * slots

    def _look(self, running: int, now: float) -> None:
        while self._starts and (len(self._starts) > running or now - self._starts[0] >= GROWING_SECONDS):
            self._starts.popleft()
        if now - self._looked_at >= _LOOK_SECONDS:
            self._looked_at, self._room = now, min(self._rooms())

    def obstacle(self, running: int, now: float) -> str | None:
        self._look(running, now)
        free, size = self._room.free, self._size
        if free >= size * (running + 1):
            return None
        if free < size:
            return f"{format_size(free)} of memory is free {self._room.where}, and --memfree is {format_size(size)}"
        self._survey_if_due(running, now)
        if self._survey.free - self._promised(running, now) < size:
            return f"running lines may yet take the free memory that --memfree {format_size(size)} asks for"
        return None

    def _survey_if_due(self, running: int, now: float) -> None:
        last = self._survey
        has_changed = running != last.running or bool(self._starts and self._starts[-1] >= last.at)
        if now - last.at >= (_LOOK_SECONDS if has_changed else _SURVEY_SECONDS):
            sizes = self._worker_sizes()
            # In this order, what a worker takes meanwhile is not both still free and no longer promised.
            self._survey = _Survey(now, running, min(self._rooms()).free, sizes)
            self._note_growth(sizes, now)

    def _note_growth(self, sizes: Mapping[int, int], now: float) -> None:
        self._growth = {
            worker: last
            if (last := self._growth.get(worker)) and size - last[0] < self._size * _GROWTH
            else (size, now)
            for worker, size in sizes.items()
        }

    def _promised(self, running: int, now: float) -> int:
        """We cannot tell which process has which line, so the smallest are taken for those that still grow."""
        seen = self._survey.sizes
        # A line that has started since the survey may have replaced any of the workers that it saw.
        unseen = min(running, sum(start >= self._survey.at for start in self._starts))
        largest = sorted(seen, key=seen.__getitem__, reverse=True)[:running]
        growing = sum(now - self._growth[worker][1] < GROWING_SECONDS for worker in largest)
        sizes = [seen[worker] for worker in largest[max(0, len(largest) + unseen - running) :]]
        smallest = sorted(sizes + [0] * (running - len(sizes)))[: max(len(self._starts), growing + unseen)]
        return sum(max(0, self._size - size) for size in smallest)
