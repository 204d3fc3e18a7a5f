"""The slot that starts a process for each line, and sees to it that its output is in place before it is done."""

import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from teaqueue.client.jobs import Job
from teaqueue.client.outcome import SUCCESS, outcome_of
from teaqueue.client.output.held import Held
from teaqueue.client.output.keeping import PASSING_ON, Keeping, NoServer
from teaqueue.client.output.outlet import FLOOR
from teaqueue.client.processes.attending import AttendingSlot, Ending
from teaqueue.core.line_values import BadLine
from teaqueue.core.text import encode, printable

if TYPE_CHECKING:
    from teaqueue.client.collected import Collector
    from teaqueue.client.output.order import Order
    from teaqueue.client.output.result_files import ResultFile


class SpawnSlot(AttendingSlot):
    _holds_stdout = False
    _has_one_run_a_turn = True

    def work(self) -> None:
        with open(os.devnull, "rb") as nothing:
            self._nothing = nothing.fileno()
            try:
                self._run_jobs()
                self._taps.close()
            finally:
                self._taps.abandon()

    def _run_jobs(self) -> None:
        buffer, options, number = self.buffer, self.options, self.number
        passes_on = not (options.group or options.tag or self._order or self._files)
        while job := buffer.take(number):
            try:
                if not passes_on or job.delivery.keeps_results:
                    self._run_and_keep(job)
                    continue
                lines = [job.text]
                ending = self._run([job], lines, self.recipe.for_lines(lines, number), job.detail, PASSING_ON)
                if ending.stderr and ending.status == SUCCESS and not (ending.timed_out or options.capture):
                    ending = ending.without_output()
                buffer.finish(job, *ending)
            except BadLine as error:
                self.fail_unstarted(job, error)
                self._pass_turn()
            except NoServer:
                buffer.hand_back([job])
                self._pass_turn(leaves_a_gap=True)

    def _run_and_keep(self, job: Job) -> None:
        file = self._files.begin(job, self.number) if self._files else None
        try:
            keeping, lines = self._keeping_for(job, file), [job.text]
            invocation = self.recipe.for_lines(lines, self.number, file.path if file else b"")
            ending = self._run([job], lines, invocation, job.detail, keeping)
            outcome = self._outcome_of([job], ending)
            if file and outcome == "done":
                try:
                    file.commit()
                except BadLine as error:
                    ending, outcome = ending.with_fault("no file", encode(f"{error}\n")), "failed"
        finally:
            if file:
                file.close()
        self._deliver([job], outcome, ending, keeping)

    def _keeping_for(self, job: Job, file: "ResultFile | None" = None) -> Keeping:
        keeping, options = Keeping(), self.options
        if options.tag:
            keeping.tag = job.text
        if options.group:
            keeping.stderr = Held()
        if file and not self.recipe.uses_out:
            keeping.keepers = (file.write,)
        if job.delivery.keeps_results:
            from teaqueue.client.collected import Collector

            keeping.collector = Collector()
            keeping.keepers += (functools.partial(self._collect, keeping.collector),)
        if not keeping.keepers and (options.group or self._order or self._holds_stdout):
            keeping.stdout = Held()
        keeping.must_be_whole = bool(keeping.keepers or self._order or file)
        keeping.writes_a_file = file is not None and self.recipe.uses_out
        return keeping

    def _collect(self, collector: "Collector", data: bytes) -> None:
        collector.write(data)
        if collector.is_too_large and self._process:  # The line will fail, and its output may never end.
            self._process.end()

    def _outcome_of(self, jobs: Sequence[Job], ending: Ending) -> str:
        is_stopped = any(map(self.buffer.is_stopped, jobs))
        return outcome_of(ending.status, is_stopped, ending.timed_out, ending.was_signalled)

    def _deliver(self, jobs: Sequence[Job], outcome: str, ending: Ending, keeping: Keeping) -> None:
        """Print what was held, and then report. The stdout of lines that go back would otherwise come twice."""
        stdout = keeping.stdout
        if not (stdout and stdout.size) or outcome == "interrupted":
            stdout = None
        self._print(None if self._order else stdout, keeping.stderr)
        if outcome == "done":
            if keeping.collector:
                ending = ending._replace(value=keeping.collector.value())
            if (ending.stdout or ending.stderr) and not self.options.capture:
                ending = ending.without_output()
        if self._order:
            self._deliver_in_turn(self._order, jobs, outcome, ending, stdout)
        else:
            self._report(jobs, outcome, ending)

    def _deliver_in_turn(
        self, order: "Order", jobs: Sequence[Job], outcome: str, ending: Ending, stdout: Held | None
    ) -> None:
        turn, is_last = self.buffer.turn_of(self.number), self._has_one_run_a_turn
        if stdout and outcome == "done":
            if jobs[0].detail.attempt > 1:
                self.plumbing.warn_once(
                    f"{printable(jobs[0].text, 80)} was tried again, so its output comes after that of later lines. "
                    "--results keeps the order through retries.",
                    "retry",
                )
            size = len(ending.stdout) + len(ending.stderr) + sum([len(job.text) for job in jobs])
            order.add(
                turn, is_last, stdout, jobs, functools.partial(self._report, jobs, outcome, ending), size
            )
            return
        if stdout:
            self._divert(stdout, ending)
        # With nothing to print there is nothing to wait for, and a failure may have to halt the queue.
        self._report(jobs, outcome, ending)
        order.add(turn, is_last, leaves_a_gap=outcome == "interrupted")

    def _divert(self, stdout: Held, ending: Ending) -> None:
        """A failed line will run again, now or at the next start, so this is no part of the ordered output."""
        self.plumbing.warn_once(
            "Under -k, a failed run's stdout goes to stderr, or is dropped if it is binary."
        )
        if 0 not in ending.stdout:
            stdout.pass_on(self.plumbing.stderr, ending=b"" if ending.stdout.endswith(b"\n") else b"\n")

    def _print(self, stdout: Held | None, stderr: Held | None) -> None:
        if stdout or (stderr and stderr.size):
            with FLOOR:
                for held, outlet in ((stdout, self.plumbing.stdout), (stderr, self.plumbing.stderr)):
                    if held:
                        held.pass_on(outlet)

    def _pass_turn(self, leaves_a_gap: bool = False) -> None:
        if self._order:
            self._order.add(self.buffer.turn_of(self.number), is_last=True, leaves_a_gap=leaves_a_gap)

    def _report(self, jobs: Sequence[Job], outcome: str, ending: Ending) -> None:
        """On any slot's thread. The outcome stands even if a stop has come since, as the output is in place."""
        status, began, seconds, stdout, stderr, _, _, value, facts = ending
        values = [] if value is None else [value, *[b'""'] * (len(jobs) - 1)]
        if len(jobs) > 1:
            cpu_seconds = facts.cpu_seconds and facts.cpu_seconds / len(jobs)
            facts = facts._replace(cpu_seconds=cpu_seconds, is_shared=bool(values))
        self.buffer.finish_many(
            jobs, began, seconds / len(jobs), stdout, stderr, outcome, status, values, facts
        )
