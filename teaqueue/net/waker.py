"""Waiting on descriptors, and ending another thread's wait."""

import contextlib
import os
import select
from collections.abc import Iterable


def wait_until_readable(descriptors: Iterable[int], seconds: float | None = None) -> list[int]:
    """Those that are. Unlike select, this takes descriptors over 1023."""
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poller.poll(None if seconds is None else seconds * 1000)]


class Waker:
    def __init__(self) -> None:
        self._read, self.write_end = os.pipe()
        os.set_blocking(self._read, False)
        os.set_blocking(self.write_end, False)
        self._is_pending = False

    def fileno(self) -> int:
        return self._read

    def wake(self) -> None:
        """Safe from any thread, and from a signal handler."""
        if not self._is_pending:
            self._is_pending = True
            with contextlib.suppress(BlockingIOError):
                os.write(self.write_end, b"!")

    def clear(self) -> None:
        """Call this first, then look for what there is to do."""
        with contextlib.suppress(BlockingIOError):
            os.read(self._read, 4096)
        self._is_pending = False

    def __del__(self) -> None:
        os.close(self._read)
        os.close(self.write_end)
