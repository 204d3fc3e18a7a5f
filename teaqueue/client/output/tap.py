"""One stream that workers write to, and what is done with all that arrives on it."""

import contextlib
import errno
import os
import time
from collections.abc import Callable, Sequence

from teaqueue.client.live import LiveRun
from teaqueue.net.waker import wait_until_readable

READ_BYTES = 65536
LAST_WORDS_SECONDS = 0.05  # For those of a worker that come through a `tee`.
# Enough to empty the largest pipe or terminal, but not to chase a child that goes on writing.
_MOST_READS = 32

Write = Callable[[bytes], None]


class Tap:
    def __init__(
        self,
        writes: Sequence[Write],
        finishes: Sequence[Callable[[], None]] = (),
        kept_bytes: int = 0,
        terminal: int | None = None,
    ) -> None:
        """It is a terminal like that one if there is any to be had, and otherwise a pipe."""
        ends = None if terminal is None else _terminal_like(terminal)
        self.read_end, self.write_end = ends or os.pipe()
        os.set_blocking(self.read_end, False)
        self.size = 0  # Of this run's output.
        self.has_ended = False  # Nobody has it open for writing any more.
        self.live: LiveRun | None = None
        self._terminal = terminal if ends else None
        self._writes = writes
        self._finishes = finishes
        self._kept_bytes = kept_bytes
        self._kept = bytearray()

    def read(self) -> bytes:
        try:
            if data := os.read(self.read_end, READ_BYTES):
                return data
        except BlockingIOError:
            return b""
        except OSError as error:
            if error.errno != errno.EIO:  # That is how a terminal ends.
                raise
        self.has_ended = True
        return b""

    def pump(self, data: bytes = b"") -> int:
        """Pass on these bytes, or else what has arrived. Returns how many that was."""
        if data := data or self.read():
            self.size += len(data)
            if self._kept_bytes:
                self._kept += data
                del self._kept[: -self._kept_bytes]
            if self.live:
                self.live.write(data)
            for write in self._writes:
                write(data)
        return len(data)

    def drain(self) -> None:
        """Pass on all that the worker wrote before it exited."""
        # A pipe gives all that it has, so a further read is only worth it to learn of its end.
        enough = READ_BYTES if self._terminal is None and self.write_end >= 0 else 1
        for _ in range(_MOST_READS):
            if self.pump() < enough:
                break

    def seal(self, patience: float = 0.0) -> None:
        """No further worker gets it. Waits so long for the children of the last one to close it too."""
        if self.write_end >= 0:
            if self._terminal is not None:
                self.drain()  # macOS makes a close wait for that.
            os.close(self.write_end)
            self.write_end = -1
        if not self.has_ended:
            self.drain()
        if patience and not self.has_ended:
            deadline = time.monotonic() + patience
            while not self.has_ended and (left := deadline - time.monotonic()) > 0:
                wait_until_readable([self.read_end], left)
                self.pump()

    def follow_size(self) -> None:
        if self._terminal is not None:
            _copy_size(self._terminal, self.read_end)

    def finish(self) -> tuple[bytes, int]:
        """The run is over. Returns the end of what it wrote, and how many bytes came before that."""
        size, self.size = self.size, 0
        for finish in self._finishes:
            finish()
        if not self._kept:
            return b"", 0
        kept, self._kept = bytes(self._kept), bytearray()
        return kept, size - len(kept)

    def lead_to(self, writes: Sequence[Write], finishes: Sequence[Callable[[], None]]) -> None:
        """What arrives from now on is no part of any run."""
        self._writes, self._finishes, self._kept_bytes, self.live = writes, finishes, 0, None

    def close(self) -> None:
        os.close(self.read_end)
        if self.write_end >= 0:
            os.close(self.write_end)


def _terminal_like(model: int) -> tuple[int, int] | None:
    import termios

    try:
        ours, theirs = os.openpty()
    except OSError:
        return None
    modes = termios.tcgetattr(theirs)
    modes[1] &= ~termios.OPOST  # The real terminal makes CRLF of a newline, and once is enough.
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    _copy_size(model, theirs)
    return ours, theirs


def _copy_size(source: int, target: int) -> None:
    import termios

    with contextlib.suppress(termios.error):
        termios.tcsetwinsize(target, termios.tcgetwinsize(source))
