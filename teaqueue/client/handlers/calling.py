"""What every kind of handler shares: its argument, its return value as output, and the end of its call."""

import json
import os
import reprlib
import time
import traceback
from collections.abc import Callable
from typing import Any

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.jobs import Job
from teaqueue.client.outcome import SUCCESS
from teaqueue.core.columns import Layout
from teaqueue.protocol.work import MAX_OUTPUT_BYTES

Handler = Callable[[Any], Any]


def reader(as_json: bool, layout: Layout) -> Callable[[bytes], Any]:
    """A row becomes a dict, by the header's names or else by the numbers from 1."""
    if as_json or not layout.has_columns:
        return json.loads if as_json else os.fsdecode

    def read_row(text: bytes) -> dict[str | int, str]:
        row: dict[str | int, str] = {}
        for index, field in enumerate(layout.split(text)):
            name = layout.names[index] if layout.names else ""
            row[name if name and name not in row else index + 1] = os.fsdecode(field)
        return row

    return read_row


def output_of(value: object) -> bytes:
    """A handler's return value, as the line's output."""
    if value is None or isinstance(value, bytes):
        return (value or b"")[-MAX_OUTPUT_BYTES:]
    try:
        text = value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
    except (TypeError, ValueError):  # The work is done, whatever it returns.
        text = reprlib.repr(value)
    return text.encode(errors="backslashreplace")[-MAX_OUTPUT_BYTES:]


def checked_output(value: object) -> bytes:
    if hasattr(value, "__await__"):  # Its work has not been done, so the line must not count as done.
        getattr(value, "close", lambda: None)()
        raise TypeError("the handler returned an awaitable. Define the handler itself with async def.")
    return output_of(value)


def traceback_of(error: BaseException) -> bytes:
    frames = error.__traceback__ and error.__traceback__.tb_next  # Without the runner's own.
    return output_of("".join(traceback.format_exception(type(error), error, frames)))


def is_late(job: Job, seconds: float) -> bool:
    return job.delivery.has_timeout and seconds > (job.detail.timeout or seconds)


def finish_call(buffer: JobBuffer, job: Job, began: float, output: bytes = b"", trace: bytes = b"") -> None:
    """The handler has returned `output`, or raised with this `trace`."""
    seconds = time.time() - began
    if is_late(job, seconds):
        buffer.finish(job, "", began, seconds, b"", trace, timed_out=True)
    else:  # The clock may have been set back meanwhile.
        buffer.finish(
            job, "exception" if trace else SUCCESS, began, seconds if seconds > 0 else 0.0, output, trace
        )
