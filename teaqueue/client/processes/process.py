"""A worker that has started: noticing its end, and ending it."""

import os
import signal
import threading

from teaqueue import system
from teaqueue.client.outcome import SUCCESS
from teaqueue.client.processes import sessions
from teaqueue.client.processes.watchdog import Watchdog
from teaqueue.net.waker import wait_until_readable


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
                self._ender = threading.Thread(target=sessions.end_session, args=(self.pid,), daemon=True)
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
            return SUCCESS
        code = os.waitstatus_to_exitcode(self._status)
        return (
            str(code)
            if code >= 0
            else next((s.name for s in signal.Signals if s == -code), f"signal {-code}")
        )
