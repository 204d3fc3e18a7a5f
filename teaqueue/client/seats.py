"""Which slot numbers each running line occupies, so that a line with `slots=N` shares its GPUs with no other.

The server sees to it that enough are free. A line that takes one slot mostly has the number of its thread.
"""

import itertools
import threading
from collections import Counter
from collections.abc import Iterable, Mapping

from teaqueue.client.jobs import Job


class Seats:
    def __init__(self, value_count: int) -> None:
        """Slot N has the value of --slot-var at N modulo `value_count`, which is 0 if there is no list."""
        self._value_count = value_count
        self._taken: dict[Job, tuple[int, ...]] = {}
        self.parked = 0  # The slots that parked jobs had.
        self._in_use: set[int] = set()
        self._lock = threading.Lock()
        self.taken: Mapping[Job, tuple[int, ...]] = self._taken

    def take(self, slot: int, job: Job, slots: int) -> tuple[int, ...]:
        with self._lock:
            if (numbers := self._taken.get(job)) is None:
                # By `teaqueue jobs`.
                was_lowered = self._value_count and max(self._in_use, default=0) >= slots
                if (count := job.detail.slots) == 1 and slot not in self._in_use and not was_lowered:
                    numbers = (slot,)
                else:
                    numbers = self._choose(count, slots)
                self._taken[job] = numbers
                self._in_use.update(numbers)
        return numbers

    def _choose(self, count: int, slots: int) -> tuple[int, ...]:
        """Free ones with as many different values as there are, and among those the least used."""
        unused = itertools.filterfalse(self._in_use.__contains__, itertools.count())
        free = list(
            itertools.islice(unused, max(count, sum(number not in self._in_use for number in range(slots))))
        )
        users, seen, ranks = Counter(map(self._value_of, self._in_use)), Counter[int](), {}
        for number in free:
            ranks[number] = (seen[value := self._value_of(number)], users[value])
            seen[value] += 1
        return tuple(sorted(sorted(free, key=ranks.__getitem__)[:count]))

    def _value_of(self, number: int) -> int:
        return number % self._value_count if self._value_count else number

    def park(self, job: Job) -> None:
        """It gives up its numbers, but the server still counts it against this client."""
        with self._lock:
            self._in_use.difference_update(self._taken.get(job, ()))
            self._taken[job] = ()
            self.parked += job.detail.slots

    def leave(self, jobs: Iterable[Job]) -> None:
        if self._taken:
            with self._lock:
                for job in jobs:
                    if (numbers := self._taken.pop(job, None)) == ():
                        self.parked -= job.detail.slots
                    self._in_use.difference_update(numbers or ())
