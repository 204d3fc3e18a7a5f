"""Keeping one bad host from eating the queue."""

from collections.abc import Collection, Set

STREAK = 10
BENCH_SECONDS = 600.0  # Then it gets a line again, in case its trouble has passed.

Copy = tuple[bytes, int]  # A key, and the position where it failed.


class Bench:
    def __init__(self) -> None:
        self._benched: dict[str, float] = {}  # Client, and until when.
        self._streaks: dict[str, dict[bytes, int]] = {}  # By key, so that retries count once.
        self._suspects: set[str] = set()  # Benched once, and no success since.
        self._excused: set[str] = set()  # Their lines failed elsewhere too, so the fault is not theirs.
        self._offered: dict[bytes, str] = {}  # A line on its second chance, and who failed it.
        self._proven: set[str] = set()  # A line of theirs has worked elsewhere.

    def holds(self, client: str, now: float) -> bool:
        if not now <= self._benched.get(client, now) <= now + BENCH_SECONDS + 1:  # Or the clock was set back.
            del self._benched[client]
        return client in self._benched

    def succeeded(self, client: str, keys: Collection[bytes]) -> None:
        self._streaks.pop(client, None)
        self._excused.discard(client)
        if client not in self._benched:
            self._suspects.discard(client)
        if self._offered:
            self._proven.update(self._offered.pop(key) for key in self._offered.keys() & keys)

    def failed(self, client: str, copy: Copy, others: bool, now: float) -> list[Copy]:
        """Returns the lines to offer to the others. `others` is whether any is there to take them."""
        if (first := self._offered.pop(copy[0], None)) is not None:
            if first not in self._proven and first not in self._offered.values():
                self._benched.pop(first, None)
                self._suspects.discard(first)
                self._excused.add(first)
            return []
        if client in self._excused:
            return []
        streak = self._streaks.setdefault(client, {})
        streak.pop(copy[0], None)
        streak[copy[0]] = copy[1]
        if len(streak) > STREAK:
            del streak[next(iter(streak))]
        if not others or (len(streak) < STREAK and client not in self._suspects):
            return []
        self._benched.setdefault(client, now + BENCH_SECONDS)
        self._suspects.add(client)
        self._offered.update((key, client) for key in streak)
        return list(self._streaks.pop(client).items())

    def forget(self, client: str, remaining: Set[str]) -> None:
        """The client has left. If only benched ones remain, they get lines again."""
        self._benched.pop(client, None)
        self._streaks.pop(client, None)
        for clients in (self._suspects, self._excused, self._proven):
            clients.discard(client)
        if self._benched and remaining <= self._benched.keys():
            self._benched.clear()
