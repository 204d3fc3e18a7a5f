"""Knowing whether a line was seen before, without keeping the lines."""

from collections.abc import Callable, Iterable

from xxhash import xxh3_128_digest

from teaqueue.core.lines import keys_of
from teaqueue.core.sheet import BACKOFF, DELAYED, FAILED, HELD, RUNNING, SKIPPED, UNFINISHED, WAITING, Sheet

_BUCKET_MASK = (1 << 18) - 1


class DigestSet:
    """A set of keys at about 20 bytes each, where Python's own takes over 100.

    It holds 128-bit digests, so the chance of any mistake among a billion keys is under 1 in 10^18.
    """

    def __init__(self, batches: Iterable[Iterable[bytes]] = ()) -> None:
        self._buckets = [b""] * (_BUCKET_MASK + 1)
        for batch in batches:
            self.update(batch)

    def update(self, keys: Iterable[bytes]) -> None:
        buckets = self._buckets
        for digest in map(xxh3_128_digest, keys):
            if digest not in buckets[index := hash(digest) & _BUCKET_MASK]:
                buckets[index] += digest

    def add_new(self, key: bytes) -> bool:
        """Add the key, and tell whether it was new."""
        digest = xxh3_128_digest(key)
        if is_new := digest not in self._buckets[index := hash(digest) & _BUCKET_MASK]:
            self._buckets[index] += digest
        return is_new

    def __contains__(self, key: bytes) -> bool:
        digest = xxh3_128_digest(key)
        return digest in self._buckets[hash(digest) & _BUCKET_MASK]


class Catalog:
    """Something about each unfinished line of a sheet, gathered only once somebody asks."""

    def __init__(self, sheet: Sheet, extract: Callable[[list[bytes]], Iterable[bytes]]) -> None:
        self._sheet = sheet
        self._extract = extract
        self._seen: DigestSet | None = None
        self._read = 0

    def current(self) -> DigestSet:
        self._seen = self._seen or DigestSet()
        for _, lines in self._sheet.chunks(UNFINISHED, self._read):
            self._seen.update(self._extract(lines))
        self._read = len(self._sheet.marks)
        return self._seen


def skip_repeats(sheet: Sheet, logged: DigestSet, seen: DigestSet, start: int) -> None:
    """Mark as skipped each line from `start` on that is logged, or is a copy of one that runs first."""
    for _, lines in sheet.chunks((RUNNING, BACKOFF, FAILED), start):
        seen.update(keys_of(lines))
    for positions, lines in sheet.chunks((*WAITING, DELAYED, HELD), start):
        copies = zip(positions, keys_of(lines), strict=True)
        sheet.move([position for position, key in copies if key in logged or not seen.add_new(key)], SKIPPED)
