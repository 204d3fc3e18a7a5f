"""The stdin of one run."""

import os
import select

from teaqueue.system import unread_bytes


class Feed:
    """A pipe of which we can keep the read end too, to see afterwards whether the worker has read it."""

    def __init__(self, data: bytes) -> None:
        self.read_end, write_end = os.pipe()
        self.write_end: int | None = write_end  # None once all is sent.
        self._data = data
        self._sent = 0
        if len(data) <= select.PIPE_BUF:
            self._sent = os.write(write_end, data)
            self._end()
        else:
            os.set_blocking(write_end, False)
            self.send()

    def send(self) -> bool:
        """Returns whether all is sent."""
        assert self.write_end is not None
        try:
            self._sent += os.write(self.write_end, memoryview(self._data)[self._sent :])
        except BlockingIOError:
            pass
        except BrokenPipeError:  # A worker need not read its input.
            self._sent = len(self._data)
        if self._sent == len(self._data):
            self._end()
        return self.write_end is None

    def is_unread(self) -> bool:
        return unread_bytes(self.read_end) == self._sent

    def let_go(self) -> None:
        """Leave the read end to the worker."""
        if self.read_end >= 0:
            os.close(self.read_end)
            self.read_end = -1

    def _end(self) -> None:
        if self.write_end is not None:
            os.close(self.write_end)
            self.write_end = None

    def close(self) -> None:
        self._end()
        self.let_go()
