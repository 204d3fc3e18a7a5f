"""A worker that has started: noticing its end, and ending it."""

import contextlib
import os
import resource
import signal
import threading
from collections.abc import Callable
from typing import Protocol

from teaqueue import system
from teaqueue.client.background import start_thread
from teaqueue.client.outcome import SUCCESS
from teaqueue.client.processes import sessions
from teaqueue.client.processes.watchdog import Watchdog
from teaqueue.errors import Refused
from teaqueue.net.waker import wait_until_readable


class Run(Protocol):
    """What a slot waits for: a process, or something that one does."""

    exit_descriptor: int
    usage: "resource.struct_rusage | None"  # Once it is reaped, if it was a process of its own.

    def has_exited(self) -> bool: ...

    def end(self) -> None: ...

    def reap(self) -> str: ...


class Process:
    """If a thread that waits for it or ends it fails, it is killed at once, and `reap` raises that failure."""

    def __init__(self, pid: int, slot: int, watchdog: Watchdog) -> None:
        self.pid = pid
        self._slot = slot
        self._watchdog = watchdog
        self._status: int | None = None
        self.usage: resource.struct_rusage | None = None
        self._failure: BaseException | None = None
        self._ending: threading.Lock | None = None  # Held while its session is being ended.
        self._lock = threading.Lock()
        descriptor = system.exit_descriptor(pid)
        self._has_waiter = descriptor is None
        if descriptor is None:
            descriptor, closed_at_exit = os.pipe()
            self._in_background("waiter", self._wait, lambda: os.close(closed_at_exit))
        self.exit_descriptor = descriptor  # Readable once it has ended.

    def _in_background(self, name: str, task: Callable[[], None], then: Callable[[], None]) -> None:
        def on_end(error: BaseException | None) -> None:
            try:
                if error:
                    self._failure = error
                    with contextlib.suppress(OSError):
                        os.killpg(self.pid, signal.SIGKILL)
            finally:
                then()

        try:
            start_thread(name, task, on_end)
        except Refused as error:
            on_end(error)

    def _wait(self) -> None:
        _, self._status, self.usage = os.wait4(self.pid, 0)

    def has_exited(self) -> bool:
        return bool(wait_until_readable([self.exit_descriptor], 0))

    def end(self) -> None:
        """From any thread, and without waiting."""
        with self._lock:
            if self._ending is None and self.exit_descriptor >= 0:
                (ending := threading.Lock()).acquire()
                self._in_background("ender", lambda: sessions.end_session(self.pid), ending.release)
                self._ending = ending

    def reap(self) -> str:
        """Wait for the end. Returns the exit code, or the name of the signal."""
        if self._has_waiter:
            os.read(self.exit_descriptor, 1)
        else:
            self._wait()
        with self._lock:
            descriptor, self.exit_descriptor = self.exit_descriptor, -1
        os.close(descriptor)
        if self._ending:
            self._ending.acquire()
        if self._failure:
            raise self._failure  # The watchdog is not told of the end, so it kills what is left of the session.
        self._watchdog.ended(self._slot)
        if not self._status:
            return SUCCESS
        code = os.waitstatus_to_exitcode(self._status)
        return (
            str(code)
            if code >= 0
            else next((s.name for s in signal.Signals if s == -code), f"signal {-code}")
        )
