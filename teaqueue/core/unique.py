"""Knowing whether a line was seen before, without keeping the lines."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import compress

from stringzilla import contains
from xxhash import xxh3_128_digest

from teaqueue.core.lines import keys_of
from teaqueue.core.marks import BACKOFF, DELAYED, FAILED, HELD, RUNNING, SKIPPED, UNFINISHED, WAITING
from teaqueue.core.sheet import Sheet

_PILES = 256  # By a digest's first byte.
_BUCKET_BITS = 10  # In each pile.
_BUCKET_MASK = (1 << _BUCKET_BITS) - 1
_SEARCHES_BEFORE_SORTING = 10_000  # So many searches of a pile cost about as much as sorting them all.
_QUESTIONS_BEFORE_CATALOG = 20


class DigestSet:
    """A set of keys at about 20 bytes each, where Python's own takes over 100.

    It holds 128-bit digests, so the chance of any mistake among a billion keys is under 1 in 10^18.
    New digests go onto a few piles, which fit the processor's cache, and into buckets only if many are looked up.
    """

    def __init__(self, batches: Iterable[Iterable[bytes]] = ()) -> None:
        self._piles = [bytearray() for _ in range(_PILES)]
        self._buckets = [b""] * (_PILES << _BUCKET_BITS)
        self._searches = 0
        for batch in batches:
            self.update(batch)

    def update(self, keys: Iterable[bytes]) -> None:
        piles = self._piles
        for digest in set(map(xxh3_128_digest, keys)):
            piles[digest[0]] += digest

    def lacks(self, keys: Sequence[bytes]) -> list[bool]:
        self._searches += len(keys)
        if self._searches > _SEARCHES_BEFORE_SORTING:
            self._sort_piles()
        piles, buckets = self._piles, self._buckets
        return [
            not contains(buckets[digest[0] << _BUCKET_BITS | hash(digest) & _BUCKET_MASK], digest)
            and not ((pile := piles[digest[0]]) and contains(pile, digest))
            for digest in map(xxh3_128_digest, keys)
        ]

    def add_new(self, keys: Iterable[bytes]) -> list[bool]:
        """Add the keys in turn, and tell for each whether it was new."""
        self._sort_piles()
        buckets, are_new = self._buckets, []
        for digest in map(xxh3_128_digest, keys):
            index = digest[0] << _BUCKET_BITS | hash(digest) & _BUCKET_MASK
            if is_new := not contains(buckets[index], digest):
                buckets[index] += digest
            are_new.append(is_new)
        return are_new

    def _sort_piles(self) -> None:
        self._searches = 0
        for number, pile in compress(enumerate(self._piles), self._piles):
            groups = defaultdict[int, list[bytes]](list)
            for (digest,) in struct.iter_unpack("16s", pile):
                groups[hash(digest) & _BUCKET_MASK].append(digest)
            pile.clear()
            for index, digests in groups.items():
                self._buckets[number << _BUCKET_BITS | index] += b"".join(digests)


class Catalog:
    """Something about each unfinished line of a sheet, gathered only once somebody asks."""

    def __init__(self, sheet: Sheet, extract: Callable[[list[bytes]], Iterable[bytes]]) -> None:
        self._sheet = sheet
        self._extract = extract
        self._seen: DigestSet | None = None
        self._read = self._questions = 0

    def pays_off(self) -> bool:
        """For a caller who could search the sheet instead, which is quicker until there are many questions."""
        self._questions += 1
        return self._questions > _QUESTIONS_BEFORE_CATALOG

    def current(self) -> DigestSet:
        self._seen = self._seen or DigestSet()
        for _, lines in self._sheet.chunks(UNFINISHED, self._read):
            self._seen.update(self._extract(lines))
        self._read = len(self._sheet.marks)
        return self._seen


def skip_repeats(sheet: Sheet, logged: DigestSet, seen: DigestSet, start: int) -> None:
    """Mark as skipped each line from `start` on that is logged, or is a copy of one that runs first."""
    barriers = set(sheet.barriers)  # Without one, the lines below it would not wait.
    for _, lines in sheet.chunks((RUNNING, BACKOFF, FAILED), start):
        seen.update(keys_of(lines))
    for positions, lines in sheet.chunks((*WAITING, DELAYED, HELD), start):
        is_unlogged = logged.lacks(keys := keys_of(lines))
        first = set(compress(compress(positions, is_unlogged), seen.add_new(compress(keys, is_unlogged))))
        first |= barriers.intersection(positions) if barriers else barriers
        sheet.move(
            [position for position in positions if position not in first] if first else positions, SKIPPED
        )
