"""The slot that gives each process several lines. They are done together, or not at all."""

import itertools
from collections.abc import Sequence

from teaqueue.client.jobs import Detail, Job
from teaqueue.client.processes.batch_size import BatchSize
from teaqueue.client.processes.slot import Equipment
from teaqueue.client.processes.spawn import SpawnSlot
from teaqueue.client.processes.spawner import Spawner
from teaqueue.client.processes.suspects import Suspects, shortest_timeout
from teaqueue.core.line_values import BadLine
from teaqueue.protocol.work import FAILURES


class BatchSlot(SpawnSlot):
    # The stdout of a batch that is halved is dropped, or the output of its good lines would come twice.
    _holds_stdout = _gathers_output = True
    _has_one_run_a_turn = False
    _failed_batches = itertools.count()  # Of all slots.

    def __init__(self, number: int, equipment: Equipment, spawner: Spawner) -> None:
        super().__init__(number, equipment, spawner)
        self._fixed_size = self.options.command.style.max_args
        self._size = BatchSize()
        self._suspects = Suspects(self.buffer)
        self._unsettled: int | None = None  # How many lines of this turn are neither done nor failed.
        # So that the very first lease has a whole batch.
        self.buffer.set_demand(number, self._fixed_size or 1)

    def _run_jobs(self) -> None:
        while jobs := self._suspects.await_next_group() or self._take():
            try:
                self._run_batch(jobs)
            except BadLine as error:
                if len(jobs) == 1:
                    self.fail_unstarted(jobs[0], error)
                    self._settle(jobs)
                else:
                    self._suspects.split(jobs)

    def _settle(self, jobs: Sequence[Job]) -> None:
        self._unsettled = (self._unsettled or 0) - len(jobs)

    def _take(self) -> list[Job]:
        size, jobs = self._fixed_size or self._size.lines, list[Job]()
        while not jobs:
            if self._unsettled is not None:
                self._pass_turn(leaves_a_gap=self._unsettled > 0)
            if not (taken := self.buffer.take_batch(self.number, size, is_exact=bool(self._fixed_size))):
                return []
            jobs = self.without_wide_lines(taken)
            self._unsettled = len(jobs)
        self._suspects.note_fresh_start()
        self._is_first_try = True
        return jobs

    def _run_batch(self, jobs: Sequence[Job]) -> None:
        lines, keeping = [job.text for job in jobs], self._keeping_for(jobs[-1])
        is_first_try, self._is_first_try = self._is_first_try, False
        detail = jobs[0].detail if len(jobs) == 1 else Detail(timeout=shortest_timeout(jobs))
        invocation = self.recipe.for_lines(lines, self.number)
        ending = self._run(jobs, lines, invocation, detail, keeping)
        if (outcome := self._outcome_of(jobs, ending)) in FAILURES and len(jobs) > 1:
            self._print(None, keeping.stderr)
            if next(self._failed_batches) == 0:
                self.options.say(
                    "warning",
                    f"A batch of {len(jobs):,} lines has failed. It is run again in halves, to find the lines that "
                    "fail alone, so the worker meets its good lines again.",
                )
            self._suspects.split(jobs)
        else:
            self._deliver(jobs, outcome, ending, keeping)
            if outcome != "interrupted":
                self._settle(jobs)
        if is_first_try and outcome in ("done", "timeout"):
            size = sum(map(len, invocation[1])) + len(invocation[1])
            self._size.observe(len(jobs), ending.seconds, size, detail.timeout)
