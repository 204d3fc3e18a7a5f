"""The CPU time and peak memory of a worker, with all that it has waited for."""

import contextlib
import resource
import sys

_UNIT = 1 if sys.platform == "darwin" else 1024  # Of ru_maxrss.
_MARGIN = 1.05  # Linux's counts of pages lag by a little for each core.
_own_peak = 0


def usage_of(usage: resource.struct_rusage | None) -> tuple[float | None, int | None]:
    """A child starts out in our memory, so its peak is never below ours, and only a higher one is its own."""
    global _own_peak
    if usage is None:
        return None, None
    peak = usage.ru_maxrss * _UNIT
    if peak > _own_peak * _MARGIN:
        _own_peak = _read_own_peak()
    return round(usage.ru_utime + usage.ru_stime, 6), peak if peak > _own_peak * _MARGIN else None


def _read_own_peak() -> int:
    with contextlib.suppress(OSError, IndexError), open("/proc/self/status", "rb") as status:
        return int(status.read().split(b"VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _UNIT  # This may be our own parent's.
