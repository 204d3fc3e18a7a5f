"""Starting a worker in a session of its own, noticing its end, and ending it."""

import errno
import json
import os
import signal
import threading
import time
from collections.abc import Sequence

from teaqueue import system
from teaqueue.client.processes import sessions
from teaqueue.client.processes.command import BadLine, Command
from teaqueue.client.processes.lookup import first_line
from teaqueue.client.processes.posix_spawn import prepare_environment, spawn
from teaqueue.client.processes.watchdog import MARKER, Watchdog
from teaqueue.client.tray import Detail
from teaqueue.errors import Refused, explain
from teaqueue.net.waker import wait_until_readable

_PATIENCE_SECONDS = 3.0  # An editor may be saving the worker, or the host may be short of processes.
_USUAL = Detail()


class Process:
    def __init__(self, pid: int, slot: int, watchdog: Watchdog) -> None:
        self.pid = pid
        self._slot = slot
        self._watchdog = watchdog
        self._status: int | None = None
        self._ender: threading.Thread | None = None
        self._lock = threading.Lock()
        descriptor = system.exit_descriptor(pid)
        self._is_waited_for = descriptor is None
        if descriptor is None:
            descriptor, closed_at_exit = os.pipe()
            threading.Thread(target=self._wait, args=(closed_at_exit,), daemon=True).start()
        self.exit_descriptor = descriptor  # Readable once it has ended.

    def _wait(self, closed_at_exit: int) -> None:
        self._status = os.waitpid(self.pid, 0)[1]
        os.close(closed_at_exit)

    def has_exited(self) -> bool:
        return bool(wait_until_readable([self.exit_descriptor], 0))

    def end(self) -> None:
        """From any thread, and without waiting."""
        with self._lock:
            if self._ender is None and self.exit_descriptor >= 0:
                arguments = (lambda _, session: session == self.pid, sessions.KILL_AFTER_SECONDS)
                self._ender = threading.Thread(target=sessions.end, args=arguments, daemon=True)
                self._ender.start()

    def reap(self) -> str:
        """Wait for the end. Returns the exit code, or the name of the signal."""
        if self._is_waited_for:
            os.read(self.exit_descriptor, 1)
        else:
            self._status = os.waitpid(self.pid, 0)[1]
        with self._lock:
            descriptor, self.exit_descriptor = self.exit_descriptor, -1
        os.close(descriptor)
        if self._ender:
            self._ender.join()
        self._watchdog.ended(self._slot)
        if not self._status:
            return "0"
        code = os.waitstatus_to_exitcode(self._status)
        return (
            str(code)
            if code >= 0
            else next((s.name for s in signal.Signals if s == -code), f"signal {-code}")
        )


class Spawner:
    """Starts the workers of one slot."""

    def __init__(
        self,
        command: Command,
        slot: int,
        variables: dict[str, str],
        slot_variable: str | None,
        watchdog: Watchdog,
    ) -> None:
        self._command = command
        self._slot = slot
        self._watchdog = watchdog
        own = {
            **variables,
            "TEAQUEUE_SLOT": str(slot),
            slot_variable or "TEAQUEUE_SLOT": str(slot),
            MARKER: watchdog.marker,
        }
        inherited = {
            name: value
            for name, value in os.environb.items()
            if name not in (b"TEAQUEUE_QUEUE", b"TEAQUEUE_HOST")
        }
        self._environment = (
            inherited
            | _about(_USUAL)
            | {os.fsencode(name): os.fsencode(value) for name, value in own.items()}
        )
        self._prepared = prepare_environment(self._environment)

    def spawn(self, line: bytes, detail: Detail, streams: Sequence[int]) -> Process:
        """`streams` become its descriptors from 0 on. Raises Refused if no line could be run."""
        program, arguments = self._command.for_line(line)
        is_usual = detail.id is None and not detail.meta and detail.attempt == 1
        environment = self._prepared if is_usual else prepare_environment(self._environment | _about(detail))
        deadline = None
        while True:
            self._watchdog.starting(self._slot)
            try:
                pid = spawn(program, arguments, environment, streams)
            except OSError as error:
                self._watchdog.ended(self._slot)
                deadline = deadline or time.monotonic() + _PATIENCE_SECONDS
                if error.errno == errno.ENOEXEC and b"\0" not in first_line(program):
                    program, arguments = "/bin/sh", [b"sh", os.fsencode(program), *arguments[1:]]
                elif error.errno == errno.E2BIG:
                    raise BadLine(
                        "it is too long for an argument. Have the worker read it from stdin"
                    ) from None
                elif error.errno != errno.ENOEXEC and time.monotonic() < deadline:
                    time.sleep(0.05)
                elif self._command.has_own_program:
                    raise Refused(
                        f"cannot start the worker {explain(error)}. Check that it runs by hand."
                    ) from None
                else:
                    raise BadLine(explain(error)) from None
            else:
                self._watchdog.started(self._slot, pid)
                return Process(pid, self._slot, self._watchdog)


def _about(detail: Detail) -> dict[bytes, bytes]:
    return {
        b"TEAQUEUE_ATTEMPT": b"%d" % detail.attempt,
        b"TEAQUEUE_ID": os.fsencode(detail.id or ""),
        b"TEAQUEUE_META": json.dumps(detail.meta).encode(),
    }
