"""Threads on a host that may be short of processes or memory: none fails, or fails to start, unnoticed."""

import errno
import threading
from collections.abc import Callable

from teaqueue.errors import Refused

_ADVICE = "Lower -j, or raise the limit on processes (ulimit -u) or memory (ulimit -v)."
_START_SECONDS = 10


class _Started(threading.Event):
    """Thread.start waits on such an event, for ever if the thread has no memory for its first call."""

    def wait(self, timeout: float | None = None) -> bool:
        for _ in range(10 * _START_SECONDS):  # In steps, so that time spent suspended does not count.
            if super().wait(0.1):
                return True
        raise MemoryError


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

    try:
        thread = threading.Thread(target=run, name=f"teaqueue {name}", daemon=True)
        vars(thread)["_started"] = _Started()
        thread.start()
    except (RuntimeError, MemoryError):
        raise Refused(f"cannot start a thread on this host. {_ADVICE}") from None


def shortage(error: OSError) -> Refused | None:
    """The refusal for a process that did not start, if the cause is the host's limits and not the program."""
    if error.errno in (errno.EAGAIN, errno.ENOMEM):
        return Refused(f"cannot start a process on this host ({error.strerror}). {_ADVICE}")
    return None
