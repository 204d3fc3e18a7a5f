"""Where the feeder's thread and the slots' threads meet: jobs go one way, and results the other.

A slot's hot path is one deque operation each way. Those are atomic, so it takes no lock.
"""

import contextlib
import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from teaqueue.client.finished import Finished, spans
from teaqueue.client.jobs import Job
from teaqueue.client.live import LiveRuns
from teaqueue.client.outcome import SUCCESS, outcome_of
from teaqueue.client.owed import Owed
from teaqueue.client.questions import Questions
from teaqueue.client.seats import Seats
from teaqueue.client.streak import Streak
from teaqueue.client.values import PIECE_BYTES, TOO_LARGE, TOO_LARGE_REASON, Upload, Value, size_of
from teaqueue.protocol.work import FAILURES, MAX_RESULT_BYTES, NO_FACTS, Facts, Result

# For the rest of a batch to arrive. Less than the time after which lines are handed back.
_FILL_SECONDS = 0.08


class JobBuffer:
    def __init__(
        self,
        slots: int,
        most_slots: int,
        wake_feeder: Callable[[], None],
        keeps_order: bool = False,
        value_count: int = 0,
    ) -> None:
        self._slots = slots
        self._most_slots = most_slots
        self._wake_feeder = wake_feeder
        self._jobs: deque[Job] = deque()
        self.live = LiveRuns()
        self.questions = Questions(wake_feeder)
        self._turns = itertools.count() if keeps_order else None
        self._turn_of: dict[int, int] = {}
        self._finished = Finished()
        self._seats = Seats(value_count)
        self._owed = Owed(wake_feeder)
        self._failed_workers = self._unread_runs = 0
        self._batches: dict[int, int] = {}  # How many jobs each slot has, if it takes batches.
        self._batch_size = 1
        self._demand: dict[int, int] = {}
        # Results whose ack something waits for, by lease and first index. `acknowledge` ends both waits.
        self._awaited_failures: set[tuple[str, int]] = set()
        self._awaited_hand_backs: set[tuple[str, int]] = set()
        self._recalls = 0
        self._is_closed = self._is_aborted = self._is_paused = False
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
    def is_paused(self) -> bool:
        """The queue is, and its server means to go on later."""
        return self._is_paused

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
        return bool(self._finished)

    @property
    def parked(self) -> int:
        """The slots' worth of jobs that have ended, and are not to be reported yet."""
        return self._seats.parked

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
        self._hand_back(jobs[::-1], awaits_ack=self._most_slots == 1 or bool(self._turns))

    def set_paused(self, is_paused: bool) -> None:
        if is_paused != self._is_paused:
            self._is_paused = is_paused
            self._notify(self._most_slots)

    def note_recall(self) -> None:
        self._recalls += 1

    def collect(self) -> tuple[list[Result], list[Upload]]:
        """Follow it with `note_owed`."""
        self._owed.note_collection()
        return self._finished.take_results(), self._finished.take_uploads()

    def note_owed(self, size: int) -> None:
        """So many bytes of what was collected are not acknowledged yet."""
        self._owed.set_unacknowledged(size)

    def acknowledge(self, results: Sequence[Result]) -> None:
        for awaited in filter(None, (self._awaited_failures, self._awaited_hand_backs)):
            awaited.difference_update([(result.lease, result.start) for result in results])
            self._notify(self._most_slots)

    def set_slots(self, count: int) -> None:
        if count != self._slots:
            self._slots, self._most_slots = count, max(count, self._most_slots)
            self._notify(self._most_slots)

    def close(self) -> None:
        """No job starts from now on."""
        self._is_closed = True
        self._owed.end()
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
        if slot < self._slots and not (self._awaited_failures or self._turns):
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

    def turn_of(self, slot: int) -> int:
        """With `keeps_order`: how many times any slot had taken jobs before this one last did."""
        return self._turn_of[slot]

    def _pop(self, slot: int, most: int) -> list[Job]:
        if self._turns is None:
            return self._pop_in_any_order(slot, most)
        with self._change:
            if jobs := self._pop_in_any_order(slot, most):
                self._turn_of[slot] = next(self._turns)
        return jobs

    def _pop_in_any_order(self, slot: int, most: int) -> list[Job]:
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

    def slots_of(self, slot: int, job: Job) -> tuple[int, ...]:
        """The numbers of the slots that are this job's, from now until it is parked, finished or handed back."""
        return self._seats.take(slot, job, self._slots)

    def park(self, job: Job) -> None:
        """Its run has ended, but `finish` has to wait. Meanwhile it keeps no other line from this client."""
        self._seats.park(job)
        if not self._jobs:
            self._wake_feeder()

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
        value: Value | None = None,
        facts: Facts = NO_FACTS,
    ) -> None:
        """The job's run has ended, well or not. This waits while the server is far behind with output."""
        outcome = outcome_of(status, self.is_stopped(job), timed_out, was_signalled)
        if (
            outcome == "done"
            and not (stdout or stderr)
            and self._add_plain(job, began, seconds, value, facts)
        ):
            return
        if outcome == "failed" and facts.retry_after is not None:
            outcome = "postponed"
        values = [value] if outcome == "done" and value is not None else []
        self.finish_many([job], began, seconds, stdout, stderr, outcome, status, values, facts)

    def _add_plain(self, job: Job, began: float, seconds: float, value: Value | None, facts: Facts) -> bool:
        """For a success with no output. False if it has more to tell than a row for many lines can."""
        if (facts is not NO_FACTS and facts[2:] != NO_FACTS[2:]) or not (
            value is None or (type(value) is bytes and len(value) <= PIECE_BYTES)
        ):
            return False
        if self._seats.taken:
            self._seats.leave([job])
        self._finished.plain_successes.append((job, began, seconds, value, facts))
        if value:
            self._owed.add(len(value))
        return True

    def follow(self, streak: Streak) -> None:
        """Each job that is added to it counts as finished."""
        self._finished.streaks.append(streak)

    def finish_many(
        self,
        jobs: Sequence[Job],
        began: float,
        seconds_each: float,
        stdout: bytes = b"",
        stderr: bytes = b"",
        outcome: str = "done",
        status: str = SUCCESS,
        values: Sequence[Value] = (),
        facts: Facts = NO_FACTS,
    ) -> None:
        """The jobs ran together. They go into one report, and the output is the first's.

        With `facts.is_shared`, the first value is for all of them, and the others are empty.
        """
        is_lone_success = len(jobs) == 1 and outcome == "done" and not (stdout or stderr)
        if is_lone_success and self._add_plain(
            jobs[0], began, seconds_each, values[0] if values else None, facts
        ):
            return
        self._seats.leave(jobs)
        model = Result("", 0, 0, outcome, status, began, seconds_each, stdout, stderr, facts=facts)
        if (size := size_of(values)) > MAX_RESULT_BYTES:
            jobs, values = self._without_too_large(jobs, values, model)
        self._add(jobs, model, values)
        if size := size + len(stdout) + len(stderr):
            self._owed.add(size)

    def _add(self, jobs: Sequence[Job], model: Result, values: Sequence[Value] = ()) -> None:
        if model.outcome in FAILURES and jobs[0].delivery.may_halt:
            self._awaited_failures.add((jobs[0].delivery.lease, jobs[0].position))
        self._finished.add(jobs, model, values)

    def _without_too_large(
        self, jobs: Sequence[Job], values: Sequence[Value], model: Result
    ) -> tuple[list[Job], list[Value]]:
        """The others fail."""
        kept: dict[Job, Value] = {}
        for job, value in zip(jobs, values, strict=True):
            if size_of([values[0] if model.facts.is_shared else value]) > MAX_RESULT_BYTES:
                self._add([job], Result("", 0, 0, "failed", TOO_LARGE, *model[5:7], stderr=TOO_LARGE_REASON))
            else:
                kept[job] = value
        return list(kept), list(kept.values())

    def would_wait(self, size: int = 0) -> bool:
        """Whether finishing with so many bytes of output would block."""
        return self._owed.would_wait(size)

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
        self._seats.leave(jobs)
        if awaits_ack:
            self._awaited_hand_backs.update((lease, start) for lease, start, _ in spans(jobs))
        self._finished.add(jobs, Result("", 0, 0, "returned"))
        if jobs:
            self._wake_feeder()
