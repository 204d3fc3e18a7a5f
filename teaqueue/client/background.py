"""Threads on a host that may be short of processes or memory: none fails, or fails to start, unnoticed."""

import _thread
import contextlib
import threading
from collections.abc import Callable

from teaqueue.client.shortage import NO_THREAD
from teaqueue.errors import Refused

_START_SECONDS = 10


def start_thread(
    name: str, task: Callable[[], object], on_end: Callable[[BaseException | None], object]
) -> None:
    """Unless this raises Refused, the thread calls `on_end` last, with what the task raised."""

    def run() -> None:
        try:
            task()
        except BaseException as error:
            on_end(error)
        else:
            on_end(None)

    with contextlib.suppress(RuntimeError, MemoryError):
        if _starts(threading.Thread(target=run, name=f"teaqueue {name}", daemon=True)):
            return
    raise Refused(NO_THREAD)


def _starts(thread: threading.Thread) -> bool:
    """Thread.start waits for ever if the thread has no memory for its first call, so a bare thread calls it."""
    has_tried = threading.Event()

    def try_to_start() -> None:
        with contextlib.suppress(RuntimeError, MemoryError):
            thread.start()
        has_tried.set()

    _thread.start_new_thread(try_to_start, ())
    # In steps, so that time spent suspended does not count.
    return any(has_tried.wait(0.1) for _ in range(10 * _START_SECONDS)) and thread.ident is not None
