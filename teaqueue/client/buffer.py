"""Where the feeder's thread and the slots' threads meet: jobs go one way, and results the other.

A slot's hot path is one deque operation each way. Those are atomic, so it takes no lock.
"""

import contextlib
import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from teaqueue.client.jobs import Job
from teaqueue.client.outcome import SUCCESS, outcome_of
from teaqueue.protocol.work import FAILURES, Result

_GROUPED_SECONDS = 0.001  # Quick lines that run within this time share one row of a report.
# For the rest of a batch to arrive. Less than the time after which lines are handed back.
_FILL_SECONDS = 0.08


class JobBuffer:
    def __init__(self, slots: int, most_slots: int, wake_feeder: Callable[[], None]) -> None:
        self._slots = slots
        self._most_slots = most_slots
        self._wake_feeder = wake_feeder
        self._jobs: deque[Job] = deque()
        self._results: deque[Result] = deque()
        self._plain_successes: deque[tuple[Job, float, float]] = deque()  # With their start and seconds.
        self._failed_workers = self._unread_runs = 0
        self._batches: dict[int, int] = {}  # How many jobs each slot has, if it takes batches.
        self._batch_size = 1
        self._demand: dict[int, int] = {}
        # Results whose ack something waits for, by lease and first index. `acknowledge` ends both waits.
        self._awaited_failures: set[tuple[str, int]] = set()
        self._awaited_hand_backs: set[tuple[str, int]] = set()
        self._recalls = 0
        self._is_closed = self._is_aborted = False
        self._abort_is_due = threading.Event()
        self._change = threading.Condition()
        self._listeners: list[Callable[[], object]] = []

    # What any thread may ask.

    @property
    def slots(self) -> int:
        """How many may take jobs now. 0 once closed."""
        return self._slots

    @property
    def most_slots(self) -> int:
        return self._most_slots

    @property
    def is_closed(self) -> bool:
        return self._is_closed

    @property
    def is_aborted(self) -> bool:
        return self._is_aborted

    @property
    def waiting(self) -> int:
        """How many jobs no slot has taken."""
        return len(self._jobs)

    @property
    def waiting_since(self) -> float | None:
        """When the first of them arrived."""
        try:
            return self._jobs[0].delivery.received_at
        except IndexError:
            return None

    @property
    def demand(self) -> int:
        """How many jobs the slots want beyond those that they have."""
        return sum(count for slot, count in self._demand.copy().items() if slot < self._slots)

    @property
    def batch_size(self) -> int:
        """How many jobs a slot has last asked for."""
        return self._batch_size

    @property
    def has_results(self) -> bool:
        return bool(self._plain_successes or self._results)

    @property
    def failed_workers(self) -> int:
        return self._failed_workers

    @property
    def unread_runs(self) -> int:
        return self._unread_runs

    @property
    def recalls(self) -> int:
        """How often the server has asked for the lines that have not started."""
        return self._recalls

    @property
    def awaits_ack_of_failure(self) -> bool:
        """A failure may halt the queue, so no job starts until the server has heard of it."""
        return bool(self._awaited_failures)

    @property
    def awaits_ack_of_hand_back(self) -> bool:
        """A lone slot keeps the order of the file, and a lease sent before this ack would overtake lines."""
        return bool(self._awaited_hand_backs)

    def is_stopped(self, job: Job) -> bool:
        return self._is_aborted or job.delivery.is_stopped(job.position)

    # The feeder's moves.

    def put(self, jobs: Iterable[Job]) -> None:
        if self._awaited_hand_backs:
            self.hand_back(list(jobs))
        else:
            self._jobs.extend(jobs)
            self._notify(len(self._jobs))

    def hand_back_waiting(self) -> None:
        jobs: list[Job] = []
        with contextlib.suppress(IndexError):
            while True:
                jobs.append(self._jobs.pop())  # From the end, so that a slot which takes one now skips none.
        self._hand_back(jobs[::-1], awaits_ack=self._most_slots == 1)

    def note_recall(self) -> None:
        self._recalls += 1

    def collect(self) -> list[Result]:
        """The results so far, in the order that they ended, which becomes the order of done.txt."""
        group: list[Job] = []
        first = total = 0.0
        for _ in range(len(self._plain_successes)):
            job, began, seconds = self._plain_successes.popleft()
            if began < first or began + seconds >= first + _GROUPED_SECONDS:
                self.finish_many(group, first, total / (len(group) or 1))
                group, first, total = [], began, 0.0
            group.append(job)
            total += seconds
        self.finish_many(group, first, total / (len(group) or 1))
        results = [self._results.popleft() for _ in range(len(self._results))]
        return sorted(results, key=lambda result: result.began + result.seconds)

    def acknowledge(self, results: Sequence[Result]) -> None:
        for awaited in filter(None, (self._awaited_failures, self._awaited_hand_backs)):
            awaited.difference_update([(result.lease, result.start) for result in results])
            self._notify(self._most_slots)

    def set_slots(self, count: int) -> None:
        if count != self._slots:
            self._slots = count
            self._notify(self._most_slots)

    def close(self) -> None:
        """No job starts from now on."""
        self._is_closed = True
        self.set_slots(0)

    def announce_abort(self) -> None:
        """An abort is coming, now or when the grace is over."""
        self._abort_is_due.set()

    def abort(self) -> None:
        """Every job counts as stopped from now on. Safe in a signal handler."""
        self._is_aborted = True

    def _notify(self, count: int) -> None:
        with self._change:
            # While some slots are switched off, the first to wake may be those.
            self._change.notify(count if self._slots == self._most_slots else self._most_slots)
        for listener in self._listeners:
            listener()

    # The slots' moves.

    def listen(self, on_change: Callable[[], object]) -> None:
        """For a slot that cannot block here, since it waits for something else as well."""
        self._listeners.append(on_change)

    def take(self, slot: int) -> Job | None:
        """Wait for the next job. None when there will be no more."""
        if slot < self._slots and not self._awaited_failures:
            try:
                return self._jobs.popleft()
            except IndexError:
                pass
        jobs = self.take_ready(slot, 1)
        with self._change:
            while not (jobs or self._is_closed or (jobs := self._pop(slot, 1))):
                self._change.wait()
        return jobs[0] if jobs else None

    def take_ready(self, slot: int, most: int) -> list[Job]:
        """Those that this slot may start now, if any."""
        if not (jobs := self._pop(slot, most)):
            self._wake_feeder()
        return jobs

    def take_batch(self, slot: int, most: int, is_exact: bool) -> list[Job]:
        """Wait for up to so many. Empty when there will be no more.

        With `is_exact` it waits a moment for a whole batch. Without, it leaves the other slots their share.
        """
        jobs: list[Job] = []
        with self._change:
            self._batches[slot], self._batch_size = 0, most
            while not (jobs or self._is_closed):
                self.set_demand(slot, most)
                self._wake_feeder()
                self._change.wait_for(lambda: self._is_closed or (self._jobs and self._may_start(slot)))
                if is_exact:
                    self._change.wait_for(lambda: self._is_closed or len(self._jobs) >= most, _FILL_SECONDS)
                share = math.ceil((len(self._jobs) + sum(self._batches.values())) / max(1, self._slots))
                self.set_demand(slot, 0)
                jobs = self._pop(slot, most if is_exact else min(most, share))
            self._batches[slot] = len(jobs)
        return jobs

    def _may_start(self, slot: int) -> bool:
        return slot < self._slots and not self._awaited_failures

    def _pop(self, slot: int, most: int) -> list[Job]:
        jobs: list[Job] = []
        if self._may_start(slot):
            with contextlib.suppress(IndexError):  # Another slot was quicker.
                jobs.extend(map(deque.popleft, itertools.repeat(self._jobs, min(most, len(self._jobs)))))
        return jobs

    def wait_to_start(self) -> None:
        """Wait as `take` would, before starting a job that the slot already has."""
        self._wake_feeder()
        with self._change:
            self._change.wait_for(lambda: self._is_closed or not self._awaited_failures)

    def wait_for_abort(self, seconds: float) -> bool:
        """Whether one is announced within that time."""
        return self._abort_is_due.wait(seconds)

    def set_demand(self, slot: int, count: int) -> None:
        if count:
            self._demand[slot] = count
        else:
            self._demand.pop(slot, None)

    def finish(
        self,
        job: Job,
        status: str,
        began: float,
        seconds: float,
        stdout: bytes = b"",
        stderr: bytes = b"",
        timed_out: bool = False,
        was_signalled: bool = False,
    ) -> None:
        """The job's run has ended, well or not."""
        outcome = outcome_of(status, self.is_stopped(job), timed_out, was_signalled)
        if outcome == "done" and not (stdout or stderr):
            self._plain_successes.append((job, began, seconds))
            return
        lease, start = job.delivery.lease, job.position
        if job.delivery.may_halt and outcome in FAILURES:
            self._awaited_failures.add((lease, start))
        self._results.append(Result(lease, start, start + 1, outcome, status, began, seconds, stdout, stderr))

    def finish_many(
        self,
        jobs: Sequence[Job],
        began: float,
        seconds_each: float,
        stdout: bytes = b"",
        stderr: bytes = b"",
        outcome: str = "done",
        status: str = SUCCESS,
    ) -> None:
        """The jobs ran together and have not failed. They go into one report, and the output is the first's."""
        results = [Result(*span, outcome, status, began, seconds_each) for span in _spans(jobs)]
        if stdout or stderr:
            results[0] = results[0]._replace(stdout=stdout, stderr=stderr)
        self._results.extend(results)  # In one step, so that `collect` sees all or none.

    def note_failed_worker(self) -> None:
        """A worker has failed, and no job is to blame."""
        with self._change:
            self._failed_workers += 1

    def note_unread_run(self) -> None:
        with self._change:
            self._unread_runs += 1

    def hand_back(self, jobs: Sequence[Job]) -> None:
        """The jobs go back to the queue, and count as not tried."""
        self._hand_back(jobs, awaits_ack=bool(self._awaited_hand_backs))

    def _hand_back(self, jobs: Sequence[Job], awaits_ack: bool) -> None:
        for lease, start, stop in _spans(jobs):
            if awaits_ack:
                self._awaited_hand_backs.add((lease, start))
            self._results.append(Result(lease, start, stop, "returned"))
        if jobs:
            self._wake_feeder()


def _spans(jobs: Sequence[Job]) -> Iterator[tuple[str, int, int]]:
    """The lease, start and stop of each stretch of neighbours."""
    if not jobs:
        return
    delivery = jobs[0].delivery
    start = stop = jobs[0].position
    for job in jobs:
        if job.position != stop or job.delivery is not delivery:
            yield delivery.lease, start, stop
            delivery = job.delivery
            start = stop = job.position
        stop += 1
    yield delivery.lease, start, stop
