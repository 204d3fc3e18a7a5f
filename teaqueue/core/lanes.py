"""Waiting lines, sorted by which clients may run them and which limit they share. Only positions are kept."""

import heapq
import itertools
import math
from array import array
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from teaqueue.core.limits import Limits
from teaqueue.core.marks import WAITING
from teaqueue.core.sheet import Sheet

_POSITION_BITS = 40
_entry_numbers = itertools.count()  # So that a heap never compares what follows them.


def rank_of(priority: int, position: int) -> int:
    """The lower, the sooner a line runs."""
    return (WAITING[0] - priority) << _POSITION_BITS | position


def _priority_in(rank: int) -> int:
    return WAITING[0] - (rank >> _POSITION_BITS)


class Demand(NamedTuple):
    """What a line asks of a client."""

    needs: frozenset[str] = frozenset()
    slots: int = 1

    def is_met_by(self, has: Set[str], slots: int) -> bool:
        return self.slots <= slots and self.needs <= has


class Lane:
    """Lines in the order that they run. One that has stopped waiting is dropped when it comes to the front."""

    __slots__ = ("_stretches", "listed_as")

    def __init__(self) -> None:
        self._stretches: list[tuple[int, int, Sequence[int]]] = []  # A heap, each with one priority.
        self.listed_as: float | None = None  # Its rank among the ready lanes, or -1 while a limit holds it.

    def add(self, priority: int, positions: Sequence[int]) -> int:
        """Returns the rank of the first."""
        first, last = positions[0], positions[-1]
        compact = (
            range(first, last + 1)
            if last - first + 1 == len(positions)
            else memoryview(array("Q", positions))
        )
        heapq.heappush(self._stretches, (rank := rank_of(priority, first), next(_entry_numbers), compact))
        return rank

    def head(self, marks: bytearray) -> int | None:
        """The rank of the first line."""
        while self._stretches:
            rank, _, positions = self._stretches[0]
            if marks[positions[0]] == (priority := _priority_in(rank)):
                return rank
            gone = 1
            while gone < len(positions) and marks[positions[gone]] != priority:
                gone += 1
            self.drop(gone)
        return None

    @property
    def first(self) -> int:
        """Its position. Call `head` first."""
        return self._stretches[0][2][0]

    def drop(self, count: int) -> None:
        rank, number, positions = heapq.heappop(self._stretches)
        if rest := positions[count:]:
            heapq.heappush(self._stretches, (rank - positions[0] + rest[0], number, rest))

    def leading(self, marks: bytearray, most: int, before: float, end: int) -> list[int]:
        """The first positions, as far as they rank before `before` and lie before `end`. Call `head` first."""
        rank, _, positions = self._stretches[0]
        if most == 1 or before - rank <= 1:  # As is usual where lanes take turns.
            return [positions[0]]
        if len(self._stretches) > 1:
            before = min(before, min(self._stretches[1:3])[0])
        end, priority = int(min(end, positions[0] + max(1, before - rank))), _priority_in(rank)
        return list(itertools.takewhile(lambda at: at < end and marks[at] == priority, positions[:most]))

    def count(self) -> int:
        """Call `head` first."""
        return sum(len(stretch[2]) for stretch in self._stretches)


class Lanes:
    """The lines of one demand, in a lane for each value of --per."""

    def __init__(self, sheet: Sheet, limits: Limits | None) -> None:
        self._sheet = sheet
        self._limits = limits
        self._lanes: dict[bytes, Lane] = {}
        self._ready: list[tuple[int, bytes]] = []  # A heap of rank and value.
        self._sleeping: list[tuple[float, bytes]] = []  # A heap of those that wait for a rate.
        self._full: list[bytes] = []  # Those that wait for other lines.
        self._woken_at = 0.0

    def add(self, value: bytes, priority: int, positions: Sequence[int]) -> None:
        lane = self._lanes.get(value) or self._lanes.setdefault(value, Lane())
        rank = lane.add(priority, positions)
        if lane.listed_as is None or rank < lane.listed_as:
            self._list(value, rank)

    def _list(self, value: bytes, rank: int) -> None:
        self._lanes[value].listed_as = rank
        heapq.heappush(self._ready, (rank, value))

    def wake(self, now: float) -> None:
        values, self._full = self._full, []
        is_clock_set_back, self._woken_at = now < self._woken_at, now
        while self._sleeping and (self._sleeping[0][0] <= now or is_clock_set_back):
            values.append(heapq.heappop(self._sleeping)[1])
        for value in values:
            self._list(value, 0)  # `best` finds its true rank.

    @property
    def next_due(self) -> float:
        return self._sleeping[0][0] if self._sleeping else math.inf

    def best(self) -> tuple[int, bytes, Lane] | None:
        """The rank, value and lane of the first line that no limit holds."""
        while self._ready:
            rank, value = self._ready[0]
            lane = self._lanes.get(value)
            is_listed = lane is not None and lane.listed_as == rank
            head = lane.head(self._sheet.marks) if lane and is_listed else None
            if lane and head == rank and not (self._limits and not self._limits.allowance(value)):
                return rank, value, lane
            heapq.heappop(self._ready)
            if lane and is_listed:
                self._relist(value, lane, rank, head)
        return None

    def _relist(self, value: bytes, lane: Lane, rank: int, head: int | None) -> None:
        if head is None:
            del self._lanes[value]
        elif head != rank or not self._limits:
            self._list(value, head)
        else:
            lane.listed_as = -1
            if (due := self._limits.due(value)) == math.inf:
                self._full.append(value)
            else:
                heapq.heappush(self._sleeping, (due, value))

    @property
    def second_rank(self) -> float:
        """No line of another lane than the best ranks before this."""
        return min(self._ready[1:3])[0] if len(self._ready) > 1 else math.inf

    def has_lines(self) -> bool:
        return any(lane.head(self._sheet.marks) is not None for lane in self._lanes.values())

    def counts(self) -> Iterator[tuple[bytes, int]]:
        """For each value, about how many lines there are."""
        return (
            (value, lane.count())
            for value, lane in self._lanes.items()
            if lane.head(self._sheet.marks) is not None
        )
