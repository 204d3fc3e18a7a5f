"""What the feeder needs from each kind of worker."""

from collections.abc import Callable, Sequence
from typing import Protocol

from teaqueue.client.buffer import JobBuffer
from teaqueue.errors import Refused


class UntrustedWorker(Refused):
    """What the worker says cannot be believed. Raised on one of a runner's threads, it ends every slot's run."""


class Runner(Protocol):
    def threads(self, buffer: JobBuffer, variables: dict[str, str]) -> Sequence[Callable[[], None]]:
        """What to run, each on a thread of its own, until the buffer closes. Workers get the `variables`."""

    def interrupt(self) -> None:
        """End every run of a job for which `JobBuffer.is_stopped`. Must not block."""

    def close(self) -> None: ...
