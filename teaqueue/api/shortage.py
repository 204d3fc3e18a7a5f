"""Running out of threads or memory, which Python reports in ways that tell a user nothing."""

import contextlib
from collections.abc import Iterator

from teaqueue.errors import TeaqueueError

NO_THREAD = "cannot start a thread. Raise the limit on processes (ulimit -u) or on memory (ulimit -v)."
NO_MEMORY = "out of memory. Raise the limit (ulimit -v), or run fewer lines at once."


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
