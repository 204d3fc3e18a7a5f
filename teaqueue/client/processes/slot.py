"""What the two ways to run programs share: a slot with at most one worker process in it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.jobs import Detail, Job
from teaqueue.client.processes.command import Command
from teaqueue.client.processes.process import Process
from teaqueue.client.processes.spawner import Spawner
from teaqueue.errors import Refused, Say, explain

_STOP_STATUSES = ("SIGTERM", "SIGINT", "SIGHUP", "143")


@dataclass(frozen=True)
class WorkerOptions:
    command: Command
    say: Say
    group: bool = False
    capture: bool = False
    slot_variable: str | None = None


class ProcessSlot:
    def __init__(self, number: int, buffer: JobBuffer, options: WorkerOptions, spawner: Spawner) -> None:
        self.number = number
        self.buffer = buffer
        self.options = options
        self._spawner = spawner
        self._process: Process | None = None
        self._jobs: Iterable[Job] = ()
        self._was_signalled = False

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

    def start(self, jobs: Iterable[Job], line: bytes, detail: Detail, streams: Sequence[int]) -> Process:
        """The worker is ended if any of `jobs` is stopped. They are looked at afresh each time."""
        self._jobs, self._was_signalled = jobs, False
        self._process = process = self._spawner.spawn(line, detail, streams)
        self.interrupt()  # In case a job was stopped while the worker was starting.
        return process

    def reap(self) -> str:
        assert self._process
        try:
            return self._process.reap()
        finally:
            self._process = None

    def interrupt(self) -> None:
        """From any thread."""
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
