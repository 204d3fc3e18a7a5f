"""Adding the rest of a list to its queue while that is served."""

import contextlib
import threading
import time
from collections.abc import Callable

from teaqueue.api.queue import Queue
from teaqueue.cli.lists.intake import PATIENCE_SECONDS, Intake
from teaqueue.core.joined import Joined
from teaqueue.errors import Refused

# Reading stops so far ahead of the work, or `yes` would fill the disk. As many finished lines are tidied away.
_AHEAD_LINES = 1_000_000
_AHEAD_BYTES = 128 * 1024 * 1024
# A Ctrl-C also kills the writer. An end that comes this close to a signal may be that, and not the list's.
_SIGNAL_SECONDS = 0.3


class Pump:
    def __init__(self, intake: Intake, queue: Queue, unique: bool, on_end: Callable[[bool], None]) -> None:
        """`on_end` is told whether the input has ended by itself."""
        self.failure: Exception | None = None
        self._intake = intake
        self._queue = queue
        self._unique = unique
        self._on_end = on_end
        self._stopped_at: float | None = None
        self._ended_at: float | None = None
        self._added = self._added_bytes = self._in_file = self._most_waiting = 0
        self._thread = threading.Thread(target=self._run, name="teaqueue pump", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopped_at = self._stopped_at or time.monotonic()

    def finish(self) -> bool:
        """Returns whether the queue has had the whole list."""
        signalled_at = self._stopped_at
        self.stop()
        self._thread.join()
        if self._ended_at is None:
            return False
        return signalled_at is None or self._ended_at < signalled_at - _SIGNAL_SECONDS

    def _run(self) -> None:
        source = self._intake.source
        try:
            while not (source.has_ended or self._stopped_at):
                self._add(self._intake.next_lines())
                self._wait_for_room()
            ended_at = time.monotonic()
            if source.has_ended and source.has_rest:
                time.sleep(_SIGNAL_SECONDS)  # Half a line must not run.
                if not self._stopped_at:
                    self._add(self._intake.last_line())
            if not self._stopped_at:
                self._ended_at = ended_at
        except Exception as error:
            self.failure = error
        finally:
            self._queue.close()
            self._on_end(self._ended_at is not None)

    def _add(self, lines: bytes) -> None:
        if lines:
            added = self._queue.add_composed(lines, front=False, unique=self._unique).added
            self._added += len(Joined(lines))
            self._added_bytes += len(lines)
            self._in_file += added
            self._most_waiting += added

    def _wait_for_room(self) -> None:
        ahead = min(_AHEAD_LINES, _AHEAD_BYTES * (self._added + 1) // (self._added_bytes + 1))
        while self._most_waiting >= ahead and not (self._stopped_at or self._intake.source.has_ended):
            status = self._queue.status()
            self._most_waiting = status.waiting
            if self._in_file - status.left >= ahead:
                self._in_file = status.left
                with contextlib.suppress(Refused):  # A table is never rewritten.
                    self._queue.tidy()
            if self._most_waiting >= ahead:
                time.sleep(PATIENCE_SECONDS)
