"""What the two ways to run programs share: a slot with at most one worker process in it."""

import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.commands.command import Command
from teaqueue.client.commands.recipe import Invocation, Recipe
from teaqueue.client.jobs import Detail, Job
from teaqueue.client.output.plumbing import Plumbing
from teaqueue.client.processes.process import Run
from teaqueue.client.processes.spawner import Spawner
from teaqueue.client.runner import JoinedQueue
from teaqueue.core.columns import BadRow
from teaqueue.core.fields import Fields
from teaqueue.core.line_values import BadLine
from teaqueue.core.text import encode, printable
from teaqueue.errors import Refused, Say, explain

if TYPE_CHECKING:
    from teaqueue.client.output.order import Order
    from teaqueue.client.output.result_files import ResultFiles
    from teaqueue.client.slot_values import SlotValues

_STOP_STATUSES = ("SIGTERM", "SIGINT", "SIGHUP", "143")


class WorkerOptions(Fields):
    command: Command
    say: Say
    group: bool = False
    capture: bool = False
    keep_order: bool = False
    tag: bool = False
    slot_values: "SlotValues | None" = None


class Equipment(Fields):
    """What all slots work with."""

    options: WorkerOptions
    buffer: JobBuffer
    queue: JoinedQueue
    recipe: Recipe
    plumbing: Plumbing
    order: "Order | None"
    files: "ResultFiles | None"


class ProcessSlot:
    def __init__(self, number: int, equipment: Equipment, spawner: Spawner) -> None:
        self.number = number
        self.options, self.buffer = equipment.options, equipment.buffer
        self.recipe, self.plumbing = equipment.recipe, equipment.plumbing
        self._order, self._files = equipment.order, equipment.files
        self.spawner = spawner
        self._layout = equipment.queue.layout
        self._takes_seats = self.options.slot_values is not None and self.options.command.style.max_args == 1
        self._process: Run | None = None
        self._jobs: Iterable[Job] = ()
        self._was_signalled = False
        self._was_interrupted = False  # Ever. Until then no job has been stopped.

    @property
    def was_signalled(self) -> bool:
        """Whether the latest worker got a signal that was meant to stop work."""
        return self._was_signalled

    def work(self) -> None:
        """Run jobs until the buffer closes."""
        raise NotImplementedError

    def run(self) -> None:
        """If this ends early, the lines that were not reported go back when the client says goodbye."""
        try:
            self.work()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise Refused(f"cannot run workers ({explain(error)}). Lower -j, or raise the limit.") from None
        finally:
            self.end_worker()

    def end_worker(self) -> None:
        """After an error, which may have left one running."""
        if self._process:
            self._process.end()
            self.reap()

    def spawn(
        self, invocation: Invocation, detail: Detail, streams: Sequence[int], slots: Sequence[int]
    ) -> Run:
        return self.spawner.spawn(invocation, detail, streams, slots)

    def start(
        self,
        jobs: Iterable[Job],
        invocation: Invocation,
        detail: Detail,
        streams: Sequence[int],
        slots: Sequence[int] = (),
    ) -> Run:
        """The worker is ended if any of `jobs` is stopped. They are looked at afresh each time."""
        self._jobs, self._was_signalled = jobs, False
        self._process = process = self.spawn(invocation, detail, streams, slots)
        if self._was_interrupted:  # Perhaps while the worker was starting.
            self.interrupt()
        return process

    def fail_unstarted(self, job: Job, reason: BadLine | BadRow) -> None:
        self.options.say("warning", f"Cannot run {printable(job.text, 80)}: {reason}")
        self.buffer.finish(job, "not started", time.time(), 0.0, stderr=encode(f"{reason}\n"))

    def fit_for_a_stream(self, jobs: list[Job]) -> list[Job]:
        """No recipe sees its lines, so they are checked here. The others fail."""
        jobs = self.without_wide_lines(jobs)
        return list(filter(self._is_row, jobs)) if self._layout.has_columns else jobs

    def _is_row(self, job: Job) -> bool:
        try:
            self._layout.split(job.text)
        except BadRow as error:
            self.fail_unstarted(job, error)
            return False
        return True

    def without_wide_lines(self, jobs: list[Job]) -> list[Job]:
        """For a worker that gets many lines. It has one slot's share of the machine, so those that need more fail."""
        if not any(delivery.has_wide_lines for delivery in {job.delivery for job in jobs}):
            return jobs
        for job in jobs:
            if (count := job.detail.slots) > 1:
                self.fail_unstarted(
                    job, BadLine(f"it needs {count} slots, and a worker of -n or --stream has one")
                )
        return [job for job in jobs if job.detail.slots == 1]

    def reap(self) -> str:
        assert self._process
        try:
            return self._process.reap()
        finally:
            self._process = None

    def interrupt(self) -> None:
        """From any thread."""
        self._was_interrupted = True
        if (process := self._process) and (
            self.buffer.is_aborted or any(map(self.buffer.is_stopped, self._jobs))
        ):
            self._was_signalled = True
            process.end()

    def await_own_signal(self, status: str, seconds: float) -> None:
        """systemd and Slurm signal the workers too, and one may exit before our own signal arrives.

        So wait a moment for ours, before that exit counts as a failure, or as a success if the worker trapped it.
        """
        if status in _STOP_STATUSES:
            self._was_signalled |= self.buffer.wait_for_abort(0.5)
        elif seconds > 0.1:
            self.buffer.wait_for_abort(min(0.05, seconds / 100))
