"""The runner for Python functions, on threads, and what all three kinds of handler share."""

import contextvars
import functools
import json
import os
import reprlib
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from teaqueue.client.tray import Detail, Job, Tray
from teaqueue.errors import Refused
from teaqueue.protocol.work import MAX_OUTPUT_BYTES

Handler = Callable[[Any], Any]


class Attempt(NamedTuple):
    """What a handler can learn about the line that it is running."""

    id: str | None
    attempt: int
    meta: Mapping[str, str]
    should_stop: Callable[[], bool]  # True after its timeout, a cancel or a stop. A thread cannot be killed.


# The detail, or for speed the job that has it, with the tray and the start time.
running: contextvars.ContextVar[Detail | tuple[Job, Tray, float]] = contextvars.ContextVar("teaqueue")


def current() -> Attempt:
    """The attempt that the calling handler is running."""
    found = running.get(None)
    if found is None:
        raise Refused("teaqueue.current() works only inside a handler.")
    if isinstance(found, Detail):
        return Attempt(found.id, found.attempt, found.meta, lambda: False)
    job, tray, began = found
    detail = job[0].detail(job[1])
    return Attempt(
        detail.id,
        detail.attempt,
        detail.meta,
        lambda: tray.is_stopped(job) or _is_late(job, time.time() - began),
    )


def _is_late(job: Job, seconds: float) -> bool:
    return job[0].has_timeout and seconds > (job[0].detail(job[1]).timeout or seconds)


def reader(as_json: bool) -> Callable[[bytes], Any]:
    return json.loads if as_json else os.fsdecode


def output_of(value: object) -> bytes:
    """A handler's return value, as the line's output."""
    if value is None or isinstance(value, bytes):
        return (value or b"")[-MAX_OUTPUT_BYTES:]
    try:
        text = value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
    except (TypeError, ValueError):  # The work is done, whatever it returns.
        text = reprlib.repr(value)
    return text.encode(errors="backslashreplace")[-MAX_OUTPUT_BYTES:]


def traceback_of(error: BaseException) -> bytes:
    frames = error.__traceback__ and error.__traceback__.tb_next  # Without the runner's own.
    return output_of("".join(traceback.format_exception(type(error), error, frames)))


def report(tray: Tray, job: Job, began: float, output: bytes = b"", trace: bytes = b"") -> None:
    ended = time.time()
    seconds = max(0.0, ended - began)
    if _is_late(job, seconds):
        tray.finish(job, "timeout", "", began, seconds, b"", trace)
    elif trace or output or tray.is_stopped(job):
        tray.finish(
            job, "failed" if trace else "done", "exception" if trace else "0", began, seconds, output, trace
        )
    else:
        tray.quick.append((job, began, ended))


class ThreadRunner:
    def __init__(self, handler: Handler, as_json: bool) -> None:
        self._handler = handler
        self._read = reader(as_json)

    def threads(self, tray: Tray, variables: dict[str, str]) -> Sequence[Callable[[], None]]:
        return [functools.partial(self._work, tray, slot) for slot in range(tray.most_slots)]

    def _work(self, tray: Tray, slot: int) -> None:
        handler, read = self._handler, self._read
        while job := tray.take(slot):
            running.set((job, tray, began := time.time()))
            try:
                value = handler(read(job[2]))
                output = b"" if value is None else checked_output(value)
            except BaseException as error:  # sys.exit() in a handler fails its line, like any exception.
                report(tray, job, began, trace=traceback_of(error))
            else:
                report(tray, job, began, output)

    def interrupt(self) -> None:
        """A thread cannot be ended. Its line stays with us, and no retry starts, until the handler returns."""

    def close(self) -> None:
        pass


def checked_output(value: object) -> bytes:
    if hasattr(value, "__await__"):  # Its work has not been done, so the line must not count as done.
        getattr(value, "close", lambda: None)()
        raise TypeError("the handler returned an awaitable. Define the handler itself with async def.")
    return output_of(value)
