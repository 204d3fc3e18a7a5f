"""Passing workers' output on so that lines never mix and memory stays flat."""

import contextlib
import os
import threading
from typing import IO

from teaqueue.errors import Refused, explain
from teaqueue.net.waker import wait_until_readable
from teaqueue.protocol.work import MAX_OUTPUT_BYTES
from teaqueue.storage.disk import write_all

READ_BYTES = 65536
_HELD_IN_MEMORY = 256 * 1024
_LONGEST_HELD_LINE = 64 * 1024 * 1024  # A longer one keeps the output to itself until it ends.
_output_lock = threading.RLock()  # One for stdout and stderr, which are often the same file.


def _pass_on(descriptor: int, data: bytes) -> None:
    try:
        with _output_lock:
            write_all(descriptor, data)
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
        self._held: IO[bytes] | None = None  # An unfinished line, or under --group all of a run's output.
        self._has_lock = self._is_mid_line = False
        self._captured = bytearray()

    def pump(self) -> int:
        """Pass on what is in the pipe. Returns how many bytes that was."""
        try:
            data = os.read(self.read_end, READ_BYTES)
        except BlockingIOError:
            return 0
        self.feed(data)
        return len(data)

    def feed(self, data: bytes) -> None:
        if self._captures:
            self._captured += data
            del self._captured[:-MAX_OUTPUT_BYTES]
        if not (self._groups or self._is_shared):
            return _pass_on(self._target, data)
        end = 0 if self._groups else max(map(data.rfind, self._ends)) + 1
        self._is_mid_line = not data.endswith(self._ends) if data else self._is_mid_line
        if end:
            self._flush(data[:end])
            self._release()
        if rest := data[end:]:
            self._hold(rest)

    def _hold(self, data: bytes) -> None:
        import tempfile

        if self._has_lock or (self._held and not self._groups and self._held.tell() > _LONGEST_HELD_LINE):
            self._has_lock = self._has_lock or _output_lock.acquire()
            return self._flush(data)
        try:
            self._held = self._held or tempfile.SpooledTemporaryFile(_HELD_IN_MEMORY)  # noqa: SIM115
            self._held.write(data)
        except OSError as error:
            raise Refused(
                f"cannot hold a worker's output ({explain(error)}). Point TMPDIR at more room."
            ) from None

    def _flush(self, ending: bytes) -> None:
        """What is held and then `ending`, with nobody else's output in between."""
        rest = b""
        with _output_lock:
            if held := self._held:
                self._held = None
                with held:
                    held.seek(0)
                    while len(rest := held.read(_HELD_IN_MEMORY)) == _HELD_IN_MEMORY:
                        _pass_on(self._target, rest)
            # In one write, since our own messages and other clients do not take the lock.
            _pass_on(self._target, rest + ending)

    def _release(self) -> None:
        if self._has_lock:
            self._has_lock = False
            _output_lock.release()

    @property
    def is_pending(self) -> bool:
        return bool(self._held or self._has_lock or self._captured)

    def discard(self) -> None:
        """Forget the output of a run that has been held whole."""
        if self._held:
            self._held.close()
        self._held, self._captured = None, bytearray()

    def finish(self) -> bytes:
        """The run is over. Returns the end of what it wrote, if that is captured."""
        if self._held or self._has_lock:
            self._flush(b"\n" if self._is_shared and self._is_mid_line else b"")
            self._release()
        captured, self._captured = bytes(self._captured), bytearray()
        return captured

    def close(self) -> None:
        os.close(self.write_end)
        try:
            # What a worker has left behind, such as a tee, may still have its last words to say.
            with contextlib.suppress(Refused, BrokenPipeError):
                for _ in range(16):
                    if not (wait_until_readable([self.read_end], 0.1) and self.pump()):
                        break
                self.finish()
        finally:
            self._release()
            os.close(self.read_end)


def finish_together(relays: list[Relay]) -> tuple[bytes, bytes]:
    """Those of stdout and stderr, as far as there are any. Returns what they have captured."""
    if not any(relay.is_pending for relay in relays):
        return b"", b""
    with _output_lock:
        return relays[0].finish(), relays[1].finish() if relays[1:] else b""
