"""The `n` of a result's row: lines are counted as they are first handed out, and keep their numbers."""

import heapq
from collections.abc import Iterable, Sequence


class Numbering:
    """The numbers of lines that are out are in their leases."""

    def __init__(self) -> None:
        self.next = 1
        self.kept: dict[bytes, list[int]] = {}  # For each key, a heap of those that wait for its copies.

    def _fresh(self, count: int) -> range:
        self.next += count
        return range(self.next - count, self.next)

    def take(self, keys: Sequence[bytes]) -> Sequence[int]:
        if not self.kept or self.kept.keys().isdisjoint(keys):
            return self._fresh(len(keys))
        return list(map(self._take_one, keys))

    def _take_one(self, key: bytes) -> int:
        if (numbers := self.kept.get(key)) is None:
            return self._fresh(1)[0]
        if len(numbers) == 1:
            del self.kept[key]
        return heapq.heappop(numbers)

    def keep(self, keys: Iterable[bytes], numbers: Iterable[int]) -> None:
        for key, number in zip(keys, numbers, strict=True):
            heapq.heappush(self.kept.setdefault(key, []), int(number))

    def reserve(self, key: bytes, count: int) -> None:
        self.keep([key] * count, self._fresh(count))
