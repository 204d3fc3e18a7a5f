"""Running out of threads, processes or memory, which Python reports in ways that tell a user nothing."""

import contextlib
import errno
from collections.abc import Iterator

from teaqueue.errors import Refused, TeaqueueError

ADVICE = "Run fewer lines at once, or raise the limit on processes (ulimit -u) or memory (ulimit -v)."
NO_THREAD = f"cannot start a thread. {ADVICE}"
NO_MEMORY = "out of memory. Run fewer lines at once, or raise the limit (ulimit -v)."


def process_shortage(error: OSError) -> Refused | None:
    """The refusal for a process that did not start, if the cause is the host's limits and not the program."""
    if error.errno in (errno.EAGAIN, errno.ENOMEM):
        return Refused(f"cannot start a process ({error.strerror}). {ADVICE}")
    return None


def shortage_behind(error: BaseException | None) -> str | None:
    """The cause and the fix, if a shortage caused this error or one in whose clean-up it was raised."""
    while error is not None:
        # The text of an import's error is the dynamic loader's.
        if isinstance(error, MemoryError) or (isinstance(error, ImportError) and "to map" in str(error)):
            return NO_MEMORY
        if isinstance(error, RuntimeError) and "start new thread" in str(error):
            return NO_THREAD
        if isinstance(error, RuntimeError) and "allocate" in str(error):  # A lock.
            return NO_MEMORY
        error = error.__context__
    return None


@contextlib.contextmanager
def explaining_shortages() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError, ImportError) as error:
        if reason := shortage_behind(error):
            raise TeaqueueError(reason) from error
        raise
