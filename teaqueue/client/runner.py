"""What the feeder needs from each kind of worker."""

from collections.abc import Callable, Sequence
from typing import Protocol

from teaqueue.client.buffer import JobBuffer
from teaqueue.core.columns import Layout
from teaqueue.core.fields import Fields
from teaqueue.errors import Refused


class UntrustedWorker(Refused):
    """What the worker says cannot be believed. Raised on one of a runner's threads, it ends every slot's run."""


class JoinedQueue(Fields):
    """What a runner may know about the queue."""

    layout: Layout
    variable: Callable[[], tuple[str, str]]  # The name and value by which a worker finds it now.


class Runner(Protocol):
    def threads(self, buffer: JobBuffer, queue: JoinedQueue) -> Sequence[Callable[[], None]]:
        """What to run, each on a thread of its own, until the buffer closes. May raise Refused."""

    def more_threads(self, numbers: range) -> Sequence[Callable[[], None]]:
        """Like `threads`, for slots that `teaqueue jobs` has added."""

    def interrupt(self) -> None:
        """End every run of a job for which `JobBuffer.is_stopped`. Must not block."""

    def close(self) -> None: ...
