"""What the two runners of programs share: a slot with at most one worker process in it."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from teaqueue.client.processes.command import BadLine, Command
from teaqueue.client.processes.process import Process, Spawner
from teaqueue.client.processes.watchdog import Watchdog
from teaqueue.client.tray import Detail, Job, Tray
from teaqueue.core.text import encode, printable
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
    def __init__(self, number: int, tray: Tray, options: WorkerOptions, spawner: Spawner) -> None:
        self.number = number
        self.tray = tray
        self.options = options
        self.is_interrupted = False
        self.jobs: Iterable[Job] = []  # Those that the worker has.
        self.process: Process | None = None
        self._spawner = spawner

    def work(self) -> None:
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
            if self.process:
                self.process.end()
                self.reap()

    def start(self, line: bytes, detail: Detail, streams: Sequence[int]) -> Process:
        self.is_interrupted = False
        self.process = process = self._spawner.spawn(line, detail, streams)
        self.interrupt()  # In case the word came while it was starting.
        return process

    def reap(self) -> str:
        assert self.process
        status, self.process = self.process.reap(), None
        return status

    def interrupt(self) -> None:
        if (process := self.process) and (self.tray.is_aborted or any(map(self.tray.is_stopped, self.jobs))):
            self.is_interrupted = True
            process.end()

    def await_own_signal(self, status: str, seconds: float) -> None:
        """systemd and Slurm signal the workers too, and one may exit before our own signal arrives."""
        if status in _STOP_STATUSES:
            self.is_interrupted |= self.tray.abort_is_due.wait(0.5)
        elif seconds > 0.1:
            self.tray.abort_is_due.wait(min(0.05, seconds / 100))

    def fail_unstarted(self, job: Job, error: BadLine) -> None:
        self.options.say("warning", f"Cannot run {printable(job[2], 80)}: {error}")
        self.tray.finish(job, "failed", "not started", time.time(), 0.0, b"", encode(f"{error}\n"))


class ProcessRunner:
    def __init__(self, slot_type: type[ProcessSlot], options: WorkerOptions) -> None:
        self._slot_type = slot_type
        self._options = options
        self._slots: list[ProcessSlot] = []
        self._watchdog: Watchdog | None = None

    def threads(self, tray: Tray, variables: dict[str, str]) -> Sequence[Callable[[], None]]:
        options = self._options
        try:
            self._watchdog = Watchdog(tray.most_slots)
        except OSError as error:
            raise Refused(
                f"cannot prepare to run workers ({explain(error)}). Point TMPDIR at a folder with room."
            ) from None
        for number in range(tray.most_slots):
            spawner = Spawner(options.command, number, variables, options.slot_variable, self._watchdog)
            self._slots.append(self._slot_type(number, tray, options, spawner))
        return [slot.run for slot in self._slots]

    def interrupt(self) -> None:
        for slot in self._slots:
            slot.interrupt()

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.dismiss()
