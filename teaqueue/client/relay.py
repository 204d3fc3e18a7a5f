"""Passing workers' output on so that lines never mix and memory stays flat."""

import contextlib
import os
import select
import threading
from typing import IO

from teaqueue.errors import Refused, explain
from teaqueue.protocol.work import MAX_OUTPUT_BYTES

READ_BYTES = 65536
_HELD_BYTES = 256 * 1024  # A longer line keeps the output to itself until it ends.
_output_lock = threading.RLock()  # One for stdout and stderr, which are often the same file.


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    try:
        with _output_lock:
            while rest:
                try:
                    rest = rest[os.write(descriptor, rest) :]
                except BlockingIOError:  # Whoever shares the descriptor has made it non-blocking.
                    select.select([], [descriptor], [])
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refused(
            f"cannot write the workers' output ({explain(error)}). Make room and start again."
        ) from None


class Relay:
    """A pipe that one slot's workers write to, and the stream of ours that it leads to."""

    def __init__(self, target: int, is_shared: bool, groups: bool = False, captures: bool = False) -> None:
        self.read_end, self.write_end = os.pipe()
        os.set_blocking(self.read_end, False)
        self._target = target
        self._is_shared = is_shared
        self._groups = groups
        self._captures = captures
        self._ends = (b"\n", b"\r") if os.isatty(target) else (b"\n",)  # Progress lines end in CR.
        self._held = b""
        self._has_lock = False
        self._group: IO[bytes] | None = None
        self._captured = bytearray()

    def pump(self) -> bool:
        """Pass on what is in the pipe. Returns whether there was anything."""
        try:
            data = os.read(self.read_end, READ_BYTES)
        except BlockingIOError:
            return False
        self.feed(data)
        return bool(data)

    def feed(self, data: bytes) -> None:
        if self._captures:
            self._captured += data
            del self._captured[:-MAX_OUTPUT_BYTES]
        if self._groups:
            self._gather(data)
        elif self._is_shared:
            self._pass_lines(data)
        else:
            write_all(self._target, data)

    def _gather(self, data: bytes) -> None:
        import tempfile

        try:
            self._group = self._group or tempfile.SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115
            self._group.write(data)
        except OSError as error:
            raise Refused(
                f"--group cannot hold the output ({explain(error)}). Point TMPDIR at more room."
            ) from None

    def _pass_lines(self, data: bytes) -> None:
        end = max(map(data.rfind, self._ends)) + 1
        if end:
            whole, self._held = self._held + data[:end], data[end:]
            write_all(self._target, whole)
            self._release()
        else:
            self._held += data
        if self._held and (self._has_lock or len(self._held) > _HELD_BYTES):
            self._has_lock = self._has_lock or _output_lock.acquire()
            start, self._held = self._held, b""
            write_all(self._target, start)

    def _release(self) -> None:
        if self._has_lock:
            self._has_lock = False
            _output_lock.release()

    @property
    def is_pending(self) -> bool:
        return bool(self._held or self._has_lock or self._group or self._captured)

    def finish(self) -> bytes:
        """The run is over. Returns the end of what it wrote, if that is captured."""
        if group := self._group:
            self._group = None
            with group:
                group.seek(0)
                while data := group.read(READ_BYTES):
                    self._pass_lines(data)
        if self._held or self._has_lock:
            self._pass_lines(b"\n" if self._is_shared else b"")
            rest, self._held = self._held, b""
            write_all(self._target, rest)
            self._release()
        captured, self._captured = bytes(self._captured), bytearray()
        return captured

    def close(self) -> None:
        os.close(self.write_end)
        try:
            # What a worker has left behind, such as a tee, may still have its last words to say.
            with contextlib.suppress(Refused, BrokenPipeError):
                for _ in range(16):
                    poller = select.poll()
                    poller.register(self.read_end, select.POLLIN)
                    if not (poller.poll(100) and self.pump()):
                        break
                self.finish()
        finally:
            self._release()
            os.close(self.read_end)


def finish_together(relays: list[Relay]) -> list[bytes]:
    if not any(relay.is_pending for relay in relays):
        return []
    with _output_lock:
        return [relay.finish() for relay in relays]
