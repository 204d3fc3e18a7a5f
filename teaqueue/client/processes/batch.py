"""The slot that gives each process several lines. They are done together, or not at all."""

import itertools
import time
from collections.abc import Sequence

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.commands.recipe import BadLine
from teaqueue.client.jobs import Detail, Job
from teaqueue.client.outcome import outcome_of
from teaqueue.client.processes.batch_size import BatchSize
from teaqueue.client.processes.relay import finish_together
from teaqueue.client.processes.slot import Equipment
from teaqueue.client.processes.spawn import SpawnSlot
from teaqueue.client.processes.suspects import Suspects
from teaqueue.protocol.work import FAILURES


class BatchSlot(SpawnSlot):
    # The stdout of a batch that is halved is dropped, or the output of its good lines would come twice.
    _holds_stdout = True
    _failed_batches = itertools.count()  # Of all slots.

    def __init__(self, number: int, buffer: JobBuffer, equipment: Equipment) -> None:
        super().__init__(number, buffer, equipment)
        self._fixed_size = self.options.command.style.max_args
        self._size = BatchSize()
        self._suspects = Suspects(buffer)
        buffer.set_demand(number, self._fixed_size or 1)  # So that the very first lease has a whole batch.

    def _run_jobs(self) -> None:
        while jobs := self._suspects.await_next_group() or self._take():
            try:
                self._run_batch(jobs)
            except BadLine as error:
                if len(jobs) == 1:
                    self.fail_unstarted(jobs[0], error)
                else:
                    self._suspects.split(jobs)

    def _take(self) -> list[Job]:
        size = self._fixed_size or self._size.lines
        jobs = self.buffer.take_batch(self.number, size, is_exact=bool(self._fixed_size))
        self._suspects.note_fresh_start()
        self._is_first_try = True
        return jobs

    def _run_batch(self, jobs: Sequence[Job]) -> None:
        buffer, began, lines = self.buffer, time.time(), [job.text for job in jobs]
        is_first_try, self._is_first_try = self._is_first_try, False
        detail = jobs[0].detail if len(jobs) == 1 else Detail(timeout=_shortest_timeout(jobs))
        invocation = self.recipe.for_lines(lines, self.number)
        status, seconds, timed_out = self._run(jobs, lines, invocation, detail)
        outcome = outcome_of(status, any(map(buffer.is_stopped, jobs)), timed_out, self.was_signalled)
        relays = list(self._relays.values())
        if len(jobs) > 1 and outcome != "done":
            relays[0].discard()
        stdout, stderr = finish_together(relays)
        if len(jobs) == 1:
            buffer.finish(jobs[0], status, began, seconds, stdout, stderr, timed_out, self.was_signalled)
        elif outcome in FAILURES:
            if next(self._failed_batches) == 0:
                self.options.say(
                    "warning",
                    f"A batch of {len(jobs):,} lines has failed. It is run again in halves, to find the lines that "
                    "fail alone, so the worker meets its good lines again.",
                )
            self._suspects.split(jobs)
        else:
            buffer.finish_many(jobs, began, seconds / len(jobs), stdout, stderr, outcome, status)
        if is_first_try and outcome in ("done", "timeout"):
            size = sum(map(len, invocation[1])) + len(invocation[1])
            self._size.observe(len(jobs), seconds, size, detail.timeout)


def _shortest_timeout(jobs: Sequence[Job]) -> float | None:
    return min(filter(None, (job.detail.timeout for job in jobs if job.delivery.has_timeout)), default=None)
