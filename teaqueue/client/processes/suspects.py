"""Lines that failed together. They are tried again in halves, until those that fail alone are found."""

from collections.abc import Sequence

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.jobs import Job


class Suspects:
    """Those of one slot, in groups. They keep their order."""

    def __init__(self, buffer: JobBuffer) -> None:
        self._buffer = buffer
        self._groups: list[Sequence[Job]] = []  # The next is the last.
        self._recalls = buffer.recalls

    def __bool__(self) -> bool:
        return bool(self._groups)

    def note_fresh_start(self) -> None:
        """The slot has taken new lines, which no earlier recall was about."""
        self._recalls = self._buffer.recalls

    def split(self, jobs: Sequence[Job], first_size: int | None = None) -> None:
        cut = first_size or (len(jobs) + 1) // 2
        self._groups += filter(None, [jobs[cut:], jobs[:cut]])

    def next_group(self) -> list[Job]:
        """Empty if there is none, or if they have gone back to the queue instead, as after a pause."""
        buffer = self._buffer
        if buffer.recalls != self._recalls or buffer.is_closed:
            buffer.hand_back([job for group in reversed(self._groups) for job in group])
            self._groups.clear()
        while self._groups:
            group = self._groups.pop()
            buffer.hand_back(list(filter(buffer.is_stopped, group)))
            if wanted := [job for job in group if not buffer.is_stopped(job)]:
                return wanted
        return []

    def await_next_group(self) -> list[Job]:
        """A failure may halt the queue, and then nothing more may start."""
        if self._groups:
            self._buffer.wait_to_start()
        return self.next_group()


def shortest_timeout(jobs: Sequence[Job]) -> float | None:
    """That of a batch."""
    return min(filter(None, (job.detail.timeout for job in jobs if job.delivery.has_timeout)), default=None)
