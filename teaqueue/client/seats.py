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
                if (count := job.detail.slots) == 1 and slot not in self._in_use:
                    numbers = (slot,)
                else:
                    numbers = self._choose(count, slots)
                self._taken[job] = numbers
                self._in_use.update(numbers)
        return numbers

    def _choose(self, count: int, slots: int) -> tuple[int, ...]:
        """With as many different values as the free ones have."""
        unused = itertools.filterfalse(self._in_use.__contains__, itertools.count())
        free, seen = list(itertools.islice(unused, max(count, slots - len(self._in_use)))), Counter[int]()
        repeats = {}
        for number in free:
            repeats[number] = seen[value := number % self._value_count if self._value_count else number]
            seen[value] += 1
        return tuple(sorted(sorted(free, key=repeats.__getitem__)[:count]))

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
