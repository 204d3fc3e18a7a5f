"""Ending another thread's wait on sockets."""

import contextlib
import os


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
