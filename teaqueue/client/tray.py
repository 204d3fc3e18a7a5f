"""Where the feeder and the slots meet. A slot's hot path is one deque operation each way, with no lock."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from teaqueue.net.waker import Waker
from teaqueue.protocol.frames import Message
from teaqueue.protocol.work import FAILURES, Result

_GROUPED_SECONDS = 0.001  # Quick lines that start within this time share one row of a report.


class Detail(NamedTuple):
    id: str | None = None
    meta: Mapping[str, str] = {}
    timeout: float | None = None
    attempt: int = 1


class Lease:
    def __init__(self, message: Message) -> None:
        self.texts = message.lines()
        self.id = message.need("lease", str)
        self.usual = Detail(timeout=message.fields.get("timeout"))
        self._details = message.maybe("details", dict) or {}
        self.has_timeout = bool(
            self.usual.timeout or any("timeout" in each for each in self._details.values())
        )
        self.may_halt = bool(message.maybe("may_halt", bool))
        self.received_at = time.monotonic()
        self.unreported = bytearray(b"\1") * len(self.texts)
        self.stopped: set[int] = set()

    def detail(self, index: int) -> Detail:
        fields = self._details and self._details.get(str(index))
        return self.usual._replace(**fields) if fields else self.usual


Job = tuple[Lease, int, bytes]  # With the line's index and text. A plain tuple is the cheapest to make.


class Runner(Protocol):
    """One kind of worker."""

    def threads(self, tray: "Tray", variables: dict[str, str]) -> Sequence[Callable[[], None]]:
        """What to run, each on a thread of its own, until the tray closes."""

    def interrupt(self) -> None:
        """End every run of a job that `Tray.is_stopped`. Must not block."""

    def close(self) -> None: ...


class Tray:
    def __init__(self, slots: int, most_slots: int) -> None:
        self.jobs: deque[Job] = deque()
        self.slots = slots  # How many may take work now. 0 once closed.
        self.most_slots = most_slots
        self.demand: dict[int, int] = {}  # Lines that a slot wants beyond those it has.
        # Failures that may halt the queue, by lease and index. No line starts until the server has heard of them.
        self.unheard: set[tuple[str, int]] = set()
        self.waker = Waker()
        self.is_closed = self.is_aborted = False
        self.abort_is_due = threading.Event()  # Now, or when the grace is over.
        self.recalls = 0  # How often the server has asked for the lines that have not started.
        self.listeners: list[Callable[[], object]] = []  # For slots that wait on something else as well.
        self.quick: deque[tuple[Job, float, float]] = deque()  # Successes, with their start and end.
        self._results: deque[Result] = deque()
        self._arrival = threading.Condition()

    def take(self, slot: int) -> Job | None:
        """The next job, or None when there will be no more."""
        if slot < self.slots and not self.unheard:
            try:
                return self.jobs.popleft()
            except IndexError:
                pass
        jobs = self.take_many(slot, 1, wait=True)
        return jobs[0] if jobs else None

    def take_many(self, slot: int, most: int, wait: bool) -> list[Job]:
        jobs = self._pop(slot, most)
        if not jobs:
            self.waker.wake()
        if wait and not jobs:
            with self._arrival:
                while not (self.is_closed or (jobs := self._pop(slot, most))):
                    self._arrival.wait()
        return jobs

    def _pop(self, slot: int, most: int) -> list[Job]:
        jobs: list[Job] = []
        if slot < self.slots and not self.unheard:
            with contextlib.suppress(IndexError):  # Another slot was quicker.
                for _ in range(min(most, len(self.jobs))):
                    jobs.append(self.jobs.popleft())
        return jobs

    def withdraw(self) -> list[Job]:
        """From the end, so that a slot which takes one meanwhile skips none."""
        jobs: list[Job] = []
        with contextlib.suppress(IndexError):
            while True:
                jobs.append(self.jobs.pop())
        return jobs[::-1]

    def put(self, jobs: Iterable[Job]) -> None:
        self.jobs.extend(jobs)
        self.notify()

    def notify(self) -> None:
        with self._arrival:
            self._arrival.notify(len(self.jobs) if self.slots == self.most_slots else self.most_slots)
        for listener in self.listeners:
            listener()

    def note_heard(self, results: Sequence[Result]) -> None:
        if self.unheard:
            self.unheard.difference_update([(result.lease, result.start) for result in results])
            with self._arrival:
                self._arrival.notify_all()
            self.notify()

    def wait_until_heard(self) -> None:
        self.waker.wake()
        with self._arrival:
            self._arrival.wait_for(lambda: self.is_closed or not self.unheard)

    def close(self) -> None:
        self.is_closed, self.slots = True, 0
        self.notify()

    def is_stopped(self, job: Job) -> bool:
        return self.is_aborted or job[1] in job[0].stopped

    def finish(
        self,
        job: Job,
        outcome: str,
        status: str,
        began: float,
        seconds: float,
        stdout: bytes = b"",
        stderr: bytes = b"",
    ) -> None:
        outcome = "interrupted" if self.is_stopped(job) else outcome
        if job[0].may_halt and outcome in FAILURES:
            self.unheard.add((job[0].id, job[1]))
        self._results.append(
            Result(job[0].id, job[1], job[1] + 1, outcome, status, began, seconds, stdout, stderr)
        )

    def finish_many(
        self, jobs: Sequence[Job], outcome: str, began: float = 0.0, seconds: float = 0.0
    ) -> None:
        """`seconds` is for each line."""
        start = 0
        for stop, (lease, index, _) in enumerate(jobs, 1):
            if stop == len(jobs) or jobs[stop][1] != index + 1 or jobs[stop][0] is not lease:
                status = "0" if outcome == "done" else ""
                self._results.append(
                    Result(lease.id, jobs[start][1], index + 1, outcome, status, began, seconds)
                )
                start = stop

    def hand_back(self, jobs: Sequence[Job]) -> None:
        self.finish_many(jobs, "returned")

    @property
    def has_results(self) -> bool:
        return bool(self.quick or self._results)

    def collect(self) -> list[Result]:
        group: list[Job] = []
        first = total = 0.0
        for _ in range(len(self.quick)):
            job, began, ended = self.quick.popleft()
            if not first <= began <= ended < first + _GROUPED_SECONDS:
                self.finish_many(group, "done", first, total / (len(group) or 1))
                group, first, total = [], began, 0.0
            group.append(job)
            total += ended - began if ended > began else 0
        self.finish_many(group, "done", first, total / (len(group) or 1))
        results = [self._results.popleft() for _ in range(len(self._results))]
        # In the order that they ended, which is the order of done.txt.
        return sorted(results, key=lambda result: result.began + result.seconds)
