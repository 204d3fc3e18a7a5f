"""A stream worker's stdin."""

import contextlib
import os
from collections.abc import Sequence

from teaqueue import system
from teaqueue.client.jobs import Job

_PIPE_BYTES = 1 << 20  # No pipe holds more, so one read empties it.


class Inlet:
    """A pipe of which we keep the read end too, to see what is unread and to take it back."""

    def __init__(self) -> None:
        self.read_end, self.write_end = os.pipe()
        os.set_blocking(self.write_end, False)
        self.is_open = True
        self.unsent = memoryview(b"")
        self._jobs: Sequence[Job] = ()  # The last batch. None is sent until the one before has been read.
        self._data = b""  # Its bytes.
        self._own_reader = system.second_reader(self.read_end)

    def _unread_bytes(self) -> int:
        return len(self.unsent) + system.unread_bytes(self.read_end)

    def is_read(self) -> bool:
        return not self._unread_bytes()

    def unread(self) -> Sequence[Job]:
        """The lines that the worker has not read to their end. It may answer without the newline."""
        count = self._data.count(b"\n", len(self._data) - self._unread_bytes() + 1)
        return self._jobs[len(self._jobs) - count :]

    def has_begun(self, unanswered: int) -> bool:
        """Whether the worker has read a byte of the lines that it has not answered, which are the last sent."""
        return unanswered > len(self._jobs) or self._unread_bytes() < sum(
            len(job.text) + 1 for job in self._jobs[-unanswered:]
        )

    def send(self, jobs: Sequence[Job]) -> None:
        self._jobs, self._data = jobs, b"\n".join([job.text for job in jobs]) + b"\n"
        self.unsent = memoryview(self._data)
        self.flush()

    def flush(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if self.unsent:
                self.unsent = self.unsent[os.write(self.write_end, self.unsent) :]

    def take_back(self, keep_one: bool) -> Sequence[Job]:
        """Withdraw the lines that the worker has not begun to read. `keep_one` leaves it something to read.

        We empty the pipe, and write back what stays. Nobody else writes to it, so the order holds.
        """
        reader = self._own_reader if self.is_open else self.read_end
        if reader is None:
            return ()
        rest = bytes(self.unsent)
        with contextlib.suppress(BlockingIOError):
            rest = os.read(reader, _PIPE_BYTES) + rest
        kept, size = len(self._jobs), 0
        while kept and size + len(self._jobs[kept - 1].text) + 1 <= len(rest):
            kept -= 1
            size += len(self._jobs[kept].text) + 1
        if keep_one and size and size == len(rest):
            size -= len(self._jobs[kept].text) + 1
            kept += 1
        self._jobs, withdrawn = self._jobs[:kept], self._jobs[kept:]
        self._data = self._data[: len(self._data) - size]
        self.unsent = memoryview(rest[: len(rest) - size] if self.is_open else b"")
        self.flush()
        return withdrawn

    def end(self) -> None:
        if self.is_open:
            self.is_open = False
            os.close(self.write_end)

    def close(self) -> None:
        self.end()
        os.close(self.read_end)
        if self._own_reader is not None:
            os.close(self._own_reader)
