"""Very many keys at 16 bytes each, for matching two lists whose orders have nothing in common.

As with DigestSet, 128 bits stand for a key. They are sorted onto piles, each small enough to match in the cache.
"""

import struct
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from xxhash import xxh3_128_digest

_DIGEST_BYTES = 16


class Piles:
    def __init__(self) -> None:
        self.count = 0
        self._piles = [bytearray() for _ in range(256)]  # By a digest's first byte.

    def add(self, keys: Iterable[bytes]) -> bytes:
        """Returns the pile of each."""
        piles, digests = self._piles, list(map(xxh3_128_digest, keys))
        for digest in digests:
            piles[digest[0]] += digest
        self.count += len(digests)
        return b"".join(digests)[::_DIGEST_BYTES]

    def _take(self, number: int) -> list[bytes]:
        pile, self._piles[number] = self._piles[number], bytearray()
        self.count -= (count := len(pile) // _DIGEST_BYTES)
        return list(struct.Struct(f"{_DIGEST_BYTES}s" * count).unpack(pile))

    def spend_on(
        self, others: "Piles", spend: Callable[[Counter[bytes], list[bytes]], bytes]
    ) -> list[Iterator[int]]:
        """Empties the others, and keeps what `spend` leaves. Returns its answers, for each pile in turn."""
        answers: list[Iterator[int]] = []
        for number in range(len(self._piles)):
            answers.append(iter(spend(credit := Counter(self._take(number)), others._take(number))))
            self._piles[number] += b"".join(credit.elements())
            self.count += credit.total()
        return answers

    def keys_among(self, batches: Iterable[list[bytes]]) -> Counter[bytes]:
        """Empties the piles. Returns the keys that they stood for, all of which must be in these batches."""
        left, found = Counter(chain.from_iterable(map(self._take, range(len(self._piles))))), Counter[bytes]()
        for key in chain.from_iterable(batches):
            if not left:
                break
            if count := left.pop(xxh3_128_digest(key), 0):
                found[key] = count
        return found
