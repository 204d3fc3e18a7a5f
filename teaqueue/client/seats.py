"""Which slot numbers each running line occupies, so that a line with `slots=N` shares its GPUs with no other.

The server sees to it that enough are free. A line that takes one slot mostly has the number of its thread.
"""

import itertools
import threading
from collections.abc import Iterable, Mapping

from teaqueue.client.jobs import Job


class Seats:
    def __init__(self) -> None:
        self._taken: dict[Job, tuple[int, ...]] = {}
        self.parked = 0  # The slots that parked jobs had.
        self._in_use: set[int] = set()
        self._lock = threading.Lock()
        self.taken: Mapping[Job, tuple[int, ...]] = self._taken

    def take(self, slot: int, job: Job) -> tuple[int, ...]:
        with self._lock:
            if (numbers := self._taken.get(job)) is None:
                if (count := job.detail.slots) == 1 and slot not in self._in_use:
                    numbers = (slot,)
                else:
                    free = itertools.filterfalse(self._in_use.__contains__, itertools.count())
                    numbers = tuple(itertools.islice(free, count))
                self._taken[job] = numbers
                self._in_use.update(numbers)
        return numbers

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
