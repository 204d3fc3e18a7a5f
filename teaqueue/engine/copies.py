"""Telling one copy of a line from its twins, while the file changes.

A listing gives each line an *aim*: a short text that says where it was and what stood around it. The trail carries
that place through our own rewrites. After somebody else's edit, the lines around it decide.
"""

import bisect
import functools
import itertools
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xxhash import xxh32_hexdigest

from teaqueue.core import trail
from teaqueue.core.joined import join_lines
from teaqueue.core.ledger import Ledger
from teaqueue.core.lines import key_of
from teaqueue.core.marks import BLANK, STATE_OF
from teaqueue.core.sheet import Sheet
from teaqueue.engine.selection import Selection
from teaqueue.engine.trail_keeping import line_digest, trail_in
from teaqueue.errors import Refused
from teaqueue.protocol.requests import Choice
from teaqueue.storage.queue_file import QueueFile

# In a larger file, a listing has no time to find out which lines have twins, and takes it that any may.
_COUNTED_BYTES, _COUNTED_LINES = 8 * 1024 * 1024, 100_000


class _Aim(NamedTuple):
    rewrites: int
    position: int
    state: str
    digest: str  # Of the whole line, with its options.
    above: str
    below: str
    is_only: bool  # It is known to have had no twin.

    @classmethod
    def read(cls, text: object) -> "_Aim":
        try:
            rewrites, position, state, digest, above, below, is_only = str(text).split(".")
            return cls(int(rewrites), int(position), state, digest, above, below, bool(is_only))
        except ValueError:
            raise Refused(f"{text!r:.60} is not from a listing of lines. List them again.") from None


class Aimer:
    """Gives aims to the lines of one listing."""

    def __init__(self, ledger: Ledger, file: QueueFile, sheet: Sheet) -> None:
        self._sheet = sheet
        self._rewrites = trail_in(ledger)["rewrites"]
        self._is_small = file.size <= _COUNTED_BYTES and len(sheet.marks) <= _COUNTED_LINES

    @functools.cached_property
    def _copies(self) -> Counter[bytes]:
        chunks = self._sheet.chunks(STATE_OF if self._is_small else ())
        return Counter(itertools.chain.from_iterable(lines for _, lines in chunks))

    def aims(self, state: str, positions: Sequence[int], lines: Sequence[bytes]) -> list[str]:
        around = dict.fromkeys(near for p in positions for near in (p - 1, p, p + 1))
        digests = {position: line_digest(self._sheet, position) for position in around}
        return [
            f"{self._rewrites}.{p}.{state}.{digests[p]}.{digests[p - 1]}.{digests[p + 1]}."
            + "1" * (self._copies[line] == 1)
            for p, line in zip(positions, lines, strict=True)
        ]


def find_copies(
    ledger: Ledger, file: QueueFile, keys: Sequence[bytes], texts: Iterable[object]
) -> list[int | None]:
    """The position of the copy that each aim means, or None if that is not to be found. No copy is found twice.

    An empty aim is that of a line which had no place in the file, and means its last copy.
    """
    aims = [_Aim.read(text) if text else None for _, text in zip(keys, texts, strict=False)]
    found: list[int | None] = [None] * len(aims)
    taken, unsure = set[int](), []
    for index, aim in enumerate(aims):
        is_sure, position = _follow(ledger, file.sheet, aim) if aim else (False, None)
        if not is_sure:
            unsure.append(index)
        elif position is not None and position not in taken:
            taken.add(position)
            found[index] = position
    if unsure:
        candidates = _Candidates(file, [keys[index] for index in unsure], taken)
        for index in unsure:
            found[index] = candidates.take(keys[index], aims[index])
    return found


def _follow(ledger: Ledger, sheet: Sheet, aim: _Aim) -> tuple[bool, int | None]:
    """Whether the trail accounts for the copy and for both its neighbours, and if so where the copy is."""
    if (steps := trail.steps_since(trail_in(ledger), aim.rewrites)) is None or not aim.digest:
        return False, None
    places: list[int | None] = []
    for position, digest in enumerate((aim.above, aim.digest, aim.below), aim.position - 1):
        place, removed = trail.follow(steps, position)
        now_there = removed if place is None else line_digest(sheet, place)
        if digest and now_there not in (digest, None):  # Somebody else has edited the file.
            return False, None
        places.append(place)
    return places[1] is None or sheet.mark(places[1]) != BLANK, places[1]


class _Candidates:
    """The copies of some keys, by what stands around them."""

    def __init__(self, file: QueueFile, keys: Iterable[bytes], taken: set[int]) -> None:
        sheet, self._taken = file.sheet, taken
        self._alike: dict[tuple[object, ...], list[int]] = {}
        copies = Selection(Choice(exact=True, body=join_lines(keys))).find(file, STATE_OF)
        for position, line in sorted(copies.items()):
            above, digest, below = (line_digest(sheet, near) for near in range(position - 1, position + 2))
            for likeness in (
                *_likenesses(STATE_OF[sheet.mark(position)], digest, above, below),
                (key_of(line),),
            ):
                self._alike.setdefault(likeness, []).append(position)

    def take(self, key: bytes, aim: _Aim | None) -> int | None:
        """Where there were twins, one that shares no neighbour is likely another, so it is not taken."""
        if aim is None:
            return self._nearest((key,), sys.maxsize)
        likenesses = _likenesses(aim.state, aim.digest, aim.above, aim.below)
        for likeness in likenesses if aim.is_only else likenesses[:-1]:
            if (position := self._nearest(likeness, aim.position)) is not None:
                return position
        return None

    def _nearest(self, likeness: tuple[object, ...], wanted: int) -> int | None:
        positions = self._alike.get(likeness, [])
        while positions:
            after = bisect.bisect(positions, wanted)
            beside = range(max(0, after - 1), min(after + 1, len(positions)))
            if (
                position := positions.pop(min(beside, key=lambda i: abs(positions[i] - wanted)))
            ) not in self._taken:
                self._taken.add(position)
                return position
        return None


def _likenesses(state: str, digest: str, above: str, below: str) -> list[tuple[object, ...]]:
    """The closest first."""
    return [
        (digest, above, below, state),
        (digest, above, below),
        (digest, above, None),
        (digest, None, below),
        (digest,),
    ]


def former_place(ledger: Ledger, line: bytes, later_twins: int) -> int | None:
    return trail.former_place(trail_in(ledger), xxh32_hexdigest(line), later_twins)
