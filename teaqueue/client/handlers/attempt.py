"""teaqueue.current(), by which a handler learns about its line."""

import contextvars
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.handlers.calling import is_late
from teaqueue.client.jobs import Detail, Job
from teaqueue.errors import Refused


class Attempt(NamedTuple):
    """What a handler can learn about the line that it is running."""

    id: str | None
    attempt: int
    meta: Mapping[str, str]
    should_stop: Callable[[], bool]  # True after its timeout, a cancel or a stop. A thread cannot be killed.


# Set before each call: the job, its buffer and its start time. Few handlers ask, so the Attempt is made only then.
# A handler process has just the detail, since it is killed rather than asked to stop.
running: contextvars.ContextVar[Detail | tuple[Job, JobBuffer, float]] = contextvars.ContextVar("teaqueue")


def current() -> Attempt:
    """The attempt that the calling handler is running."""
    found = running.get(None)
    if found is None:
        raise Refused("teaqueue.current() works only inside a handler.")
    if isinstance(found, Detail):
        return Attempt(found.id, found.attempt, found.meta, lambda: False)
    job, buffer, began = found
    detail = job.detail
    return Attempt(
        detail.id,
        detail.attempt,
        detail.meta,
        lambda: buffer.is_stopped(job) or is_late(job, time.time() - began),
    )
