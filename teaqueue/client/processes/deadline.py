"""The timeout of one run."""

import threading

from teaqueue.client.background import start_thread
from teaqueue.client.processes.process import Run
from teaqueue.client.suspension import working_time

_LONGEST_WAIT = 3600.0  # poll takes its milliseconds as a C int.


class Deadline:
    def __init__(self, at: float, process: Run) -> None:
        self._at = at
        self._process = process
        self._lock = threading.Lock()
        self._cancelled: threading.Event | None = None  # Once a thread watches too.
        self.has_struck = False

    def seconds_left(self) -> float:
        return _LONGEST_WAIT if self.has_struck else min(max(0.0, self._at - working_time()), _LONGEST_WAIT)

    def strike_if_due(self) -> None:
        with self._lock:
            if self.seconds_left() or (self._cancelled and self._cancelled.is_set()):
                return
            if not self._process.has_exited():  # We may have been held up while it exited in time.
                self.has_struck = True
                self._process.end()

    def watch_from_a_thread(self) -> None:
        """The slot is about to pass output on, and whoever reads that may keep it waiting."""
        if self._cancelled is None:
            self._cancelled = cancelled = threading.Event()

            def watch() -> None:
                while self.seconds_left():
                    if cancelled.wait(self.seconds_left()):
                        return
                self.strike_if_due()

            start_thread("timeout", watch, lambda _: None)

    def cancel(self) -> None:
        """Before the process is reaped."""
        with self._lock:
            if self._cancelled:
                self._cancelled.set()
