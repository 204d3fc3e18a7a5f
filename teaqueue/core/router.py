"""Choosing lines where not every line suits every client: needs, slots, barriers and --per.

Waiting lines are sorted into lanes only as far down the file as it takes to find one that may start.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import chain, compress, takewhile

from teaqueue.core.board import Board
from teaqueue.core.fence import Fence
from teaqueue.core.lanes import Demand, Lane, Lanes, rank_of
from teaqueue.core.limits import EVERY_LINE, UNLIMITED, Limits
from teaqueue.core.lines import has_options, keys_of, option_words, split_options, text_of
from teaqueue.core.marks import DELAYED, DONE, WAITING, Mark
from teaqueue.core.options import Options, parse_options
from teaqueue.core.sheet import Chunk, Stale
from teaqueue.core.taker import Taker
from teaqueue.core.unique import DigestSet

Ability = tuple[Set[str], int]  # What a client has, and its slots.
_SORTED_AT_ONCE = 2048
_LINES_AT_HAND = 64  # For each lane.
_MOST_BYTES_AT_HAND = 16 * 1024 * 1024
_ENTRY_BYTES = 120
_ANY_CLIENT = Demand()
_UNLIKE_TWINS = (
    "another copy of it has other needs or slots, and done.txt could not tell them apart. Give one an id."
)


def demand_of(options: Options) -> Demand:
    return Demand(frozenset(options.needs.split(",") if options.needs else ()), options.slots)


def _demands_of(lines: list[bytes]) -> list[Demand]:
    if not has_options(data := b"\n".join(lines)):
        return [_ANY_CLIENT] * len(lines)
    words = option_words(data, trim=False)
    known = {each: demand_of(parse_options(each)) for each in set(words) if each is not None}
    return [
        known[each] if each is not None else demand_of(split_options(line)[2])
        for each, line in zip(words, lines, strict=True)
    ]


class Router:
    """Each board has its own. Any method may raise Stale."""

    def __init__(self, board: Board, limits: Limits | None) -> None:
        """`limits` only if they hold for each value."""
        self.fence = Fence(board)
        self.lanes: dict[Demand, Lanes] = {}
        self._board = board
        self._sheet = board.sheet
        self._limits = limits
        self._sorted_up_to = dict.fromkeys(WAITING, 0)
        self._returned: list[Sequence[int]] = [list(board.firings)]
        self._sheet.returned = self._returned
        # Those sorted so far: alone, and with their demands.
        self._keys: tuple[DigestSet, DigestSet] | None = None
        self._end = 0
        self._at_hand: dict[int, bytes] = {}  # By position: the next lines of lanes that a limit holds back.
        self._at_hand_bytes = 0  # With those that have been taken out.
        self._done_at_first = self._sheet.totals[DONE]
        self._reserving: set[str] = set()  # The clients that keep their slots free for a line, in this round.
        self.reserved: list[int] = []  # For each such line that leaves slots idle, how many it takes.
        self._offered = (_ANY_CLIENT, EVERY_LINE)
        self._room, self._holds_wide = 0, False  # Of the client that is being served.

    def begin_round(self, now: float) -> None:
        self._reserving.clear()
        self.reserved.clear()
        self._catch_up()
        for lanes in self.lanes.values():
            lanes.wake(now)

    def _catch_up(self) -> None:
        sheet, self._end = self._sheet, self.fence.end()
        if not self._returned:
            return
        by_priority = defaultdict[Mark, list[int]](list)
        for position in sorted(set(chain.from_iterable(self._returned))):
            if position < self._sorted_up_to.get(mark := sheet.mark(position), -1) or (
                mark in WAITING and position in self._board.firings
            ):
                by_priority[mark].append(position)
        self._returned.clear()
        for priority, positions in by_priority.items():
            self._sort(priority, positions, list(map(sheet.line, positions)))

    @property
    def next_due(self) -> float:
        """When a rate next lets a line start."""
        return min((lanes.next_due for lanes in self.lanes.values()), default=math.inf)

    # Sorting lines into lanes.

    def _first_unsorted(self) -> tuple[Mark, int] | None:
        for priority in WAITING:
            if self._sheet.totals[priority] and (start := self._sorted_up_to[priority]) < self._end:
                position = self._sheet.marks.find(priority, start, self._end)
                self._sorted_up_to[priority] = self._end if position < 0 else position
                if position >= 0:
                    return priority, position
        return None

    def _sort_more(self) -> bool:
        if (first := self._first_unsorted()) is None:
            return False
        priority, position = first
        positions, lines = next(self._sheet.chunks([priority], position, _SORTED_AT_ONCE, self._end))
        self._sorted_up_to[priority] = positions[-1] + 1
        self._sort(priority, positions, lines)
        return True

    def sort_all(self) -> None:
        self._catch_up()
        while self._sort_more():
            pass

    def _sort(self, priority: Mark, positions: Sequence[int], lines: list[bytes]) -> None:
        demands, groups = _demands_of(lines), self._limits.groups if self._limits else None
        values = groups.of(list(map(text_of, lines))) if groups else [EVERY_LINE] * len(lines)
        for demand in dict.fromkeys(demands).keys() - self.lanes.keys():
            self.lanes[demand] = Lanes(self._sheet, self._limits)
        unlike = self._unlike_twins(keys_of(lines), demands) if self._sheet.is_particular else ()
        if unlike and self._sheet.totals[DONE] != self._done_at_first:
            raise Stale  # The first copy may be one that has finished since. A new board will tell.
        if (
            not unlike
            and isinstance(values[0], bytes)
            and values.count(values[0]) == demands.count(demands[0]) == len(lines)
        ):
            return self.lanes[demands[0]].add(values[0], priority, positions)
        lanes = defaultdict[tuple[Demand, bytes], list[int]](list)
        for index, (position, demand, value) in enumerate(zip(positions, demands, values, strict=True)):
            if not isinstance(value, bytes):
                self._sheet.mark_malformed(position, f"--per does not fit it: {value}.")
            elif index in unlike and position not in self._board.firings:
                self._sheet.mark_malformed(position, _UNLIKE_TWINS)
            else:
                lanes[demand, value].append(position)
        for (demand, value), own in lanes.items():
            self.lanes[demand].add(value, priority, own)

    def _unlike_twins(self, keys: list[bytes], demands: list[Demand]) -> Set[int]:
        """The indexes of those whose first copy has another demand. One could overtake it, and be taken for it."""
        alone, paired = self._keys = self._keys or (DigestSet(), DigestSet())
        names = {demand: b"\0%d" % number for number, demand in enumerate(self.lanes)}
        pairs, unlike = list(map(bytes.__add__, keys, map(names.__getitem__, demands))), set[int]()
        if len(self.lanes) > 1:
            first = dict(zip(reversed(keys), reversed(pairs), strict=True))
            for index, is_new in enumerate(alone.lacks(keys)):
                if first[keys[index]] != pairs[index] if is_new else paired.lacks([pairs[index]])[0]:
                    unlike.add(index)
        alone.update(keys)
        paired.update(
            compress(pairs, [index not in unlike for index in range(len(pairs))]) if unlike else pairs
        )
        return unlike

    # Choosing.

    def _best(self, taker: Taker) -> tuple[Demand, bytes, Lane, float] | None:
        """The lane with the first line for this client, and a rank before which no other lane has one."""
        while True:
            # The first of the lanes, and the rank of the second.
            chosen, rank, second = None, math.inf, math.inf
            for demand, lanes in self.lanes.items():
                if demand.is_met_by(taker.has, taker.slots) and (best := lanes.best()):
                    if best[0] < rank:
                        chosen, rank, second = (demand, best[1], best[2], lanes), best[0], rank
                    elif best[0] < second:
                        second = best[0]
            unsorted = rank_of(*first) if (first := self._first_unsorted()) else math.inf
            if chosen and rank < unsorted:
                return *chosen[:3], min(unsorted, chosen[3].second_rank, second)
            if not self._sort_more():
                return None

    def first_rank(self, taker: Taker) -> float:
        """Of the line that this client would get next."""
        best = self._best(taker)
        return math.inf if best is None else best[2].head(self._sheet.marks) or 0

    def chunks(self, taker: Taker, span: int) -> Iterator[Chunk]:
        """The lines for this client, in order. Start or set aside each chunk's first, and call `note_started`.

        If the next line needs more slots than are free, the client gets no other, or small lines would starve it.
        """
        self._room, self._holds_wide = taker.free_slots, taker.holds_wide
        while taker.id not in self._reserving and (best := self._best(taker)):
            demand, value, lane, before = best
            most = min(span, self._limits.allowance(value) if self._limits else UNLIMITED)
            if demand.slots > 1 or self._holds_wide:
                most = min(most, self._room // demand.slots)
            if most <= 0:
                if demand.slots > 1:
                    self._reserve(taker, value, lane)
                    self.reserved += [demand.slots] * (self._room > 0)
                return
            self._offered = (demand, value)
            yield self._leading(lane, most, before)

    def _leading(self, lane: Lane, most: int, before: float) -> Chunk:
        marks, at_hand = self._sheet.marks, self._at_hand
        if lane.first in at_hand:
            positions = lane.leading(marks, min(most, _LINES_AT_HAND), before, UNLIMITED)
            positions = list(takewhile(at_hand.__contains__, positions))
            return positions, list(map(at_hand.pop, positions))
        start, lines = self._sheet.source.lines_around(lane.first)
        positions = lane.leading(marks, most, before, end := start + len(lines))
        if self._limits and len(positions) == most:
            later = lane.leading(marks, most + _LINES_AT_HAND, math.inf, end)[most:]
            self._keep_at_hand({position: lines[position - start] for position in later})
        return positions, [lines[position - start] for position in positions]

    def _keep_at_hand(self, lines: dict[int, bytes]) -> None:
        """In a file that is sorted by value each lane is in a block of its own, and would read that for each line."""
        self._at_hand_bytes += (size := sum(map(len, lines.values())) + _ENTRY_BYTES * len(lines))
        if self._at_hand_bytes > _MOST_BYTES_AT_HAND:
            self._at_hand.clear()
            self._at_hand_bytes = size
        self._at_hand |= lines

    def _reserve(self, taker: Taker, value: bytes, lane: Lane) -> None:
        """The line leaves its lane until the next round, so that only one client waits for it."""
        self._reserving.add(taker.id)
        self._returned.append([lane.first])
        lane.drop(1)
        if self._limits:
            self._limits.withhold(value)

    def note_started(self, count: int) -> None:
        demand, value = self._offered
        self._room -= count * demand.slots
        self._holds_wide |= count > 0 and demand.slots > 1
        if self._limits:
            self._limits.spend(value, count)

    def is_stuck(self, abilities: Iterable[Ability] | None) -> bool:
        """With nothing running: whether no line will ever start on such clients, or with None, on any."""
        self._catch_up()
        abilities = None if abilities is None else list(abilities)
        while not any(
            (abilities is None or any(demand.is_met_by(*ability) for ability in abilities))
            and lanes.has_lines()
            for demand, lanes in self.lanes.items()
        ):
            if not self._sort_more():
                may_wake = self._board.firings or self._sheet.marks.find(DELAYED, 0, self._end) >= 0
                return not (may_wake or self._board.ledger.unlogged)
        return False
