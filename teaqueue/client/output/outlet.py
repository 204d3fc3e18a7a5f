"""Our own stdout and stderr, as all slots share them."""

import contextlib
import errno
import os
import threading
import time

from teaqueue.client.buffer import JobBuffer
from teaqueue.errors import Refused, explain
from teaqueue.storage.disk import write_all

# Whoever holds it has the output to itself. One for stdout and stderr, which are often the same file.
FLOOR = threading.RLock()
_COURTESY_SECONDS = 1.0
_SIGNAL_SECONDS = 0.25  # Ctrl-C may end our reader before our own handler has run.


class Outlet:
    def __init__(self, descriptor: int, buffer: JobBuffer, may_drop: bool = True) -> None:
        """Without `may_drop`, a write that reaches nobody raises BrokenPipeError even after Ctrl-C."""
        self.descriptor = descriptor
        self.is_terminal = os.isatty(descriptor)
        self.is_watched = self.is_terminal or descriptor == 2  # By a person, so it is no data.
        self.last_writer: object = None
        self._buffer = buffer
        self._may_drop = may_drop
        self._is_broken = False
        self.unbroken: threading.Event | None = None  # While the last writer has binary data still to come.

    def make_way(self, writer: object) -> None:
        """Call it without the floor. It waits only a moment, since a stray NUL in a long log must stall nobody."""
        if (unbroken := self.unbroken) and self.last_writer is not writer:
            unbroken.wait(_COURTESY_SECONDS)
            unbroken.set()

    def write(self, data: bytes, writer: object = None) -> None:
        with FLOOR:
            self.last_writer = writer
            try:
                write_all(self.descriptor, data)
            except BrokenPipeError:
                if not self._are_last_lines_finishing():
                    raise
                self._write_elsewhere(data)
            except OSError as error:
                # It was closed, and we were disowned.
                if not (self.is_terminal and error.errno == errno.EIO):
                    raise Refused(
                        f"cannot write the workers' output ({explain(error)}). Make room and start again."
                    ) from None

    def _are_last_lines_finishing(self) -> bool:
        """As after a Ctrl-C, which also ends the `tee` that we write to."""
        deadline = time.monotonic() + (0 if self._is_broken else _SIGNAL_SECONDS)
        self._is_broken = True
        while not self._buffer.is_closed and time.monotonic() < deadline:
            time.sleep(0.005)
        return self._buffer.is_closed and not self._buffer.is_aborted

    def _write_elsewhere(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            return write_all(2, data)
        try:
            with open(os.open("/dev/tty", os.O_WRONLY), "wb") as terminal:  # After 2>&1, stderr has gone too.
                terminal.write(data)
        except OSError:
            if not self._may_drop:
                raise BrokenPipeError from None
