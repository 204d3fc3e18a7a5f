"""A work queue that is a text file. docs/python.md is the manual for this API."""

import importlib

TYPE_CHECKING = False  # Type checkers know the name. The commands import typing later, and faster.

if TYPE_CHECKING:
    from teaqueue.api.async_queue import AsyncQueue
    from teaqueue.api.history import PastAttempt
    from teaqueue.api.item import Item
    from teaqueue.api.outputs import Result
    from teaqueue.api.queue import Queue
    from teaqueue.api.rows import Line
    from teaqueue.api.several_queues import start, work
    from teaqueue.api.snapshot import Progress, Snapshot, Times
    from teaqueue.api.totals import Counts
    from teaqueue.api.working import Work
    from teaqueue.client.handlers.attempt import current
    from teaqueue.client.handlers.verdicts import Fail, Retry
    from teaqueue.errors import (
        Busy,
        Failed,
        NotKept,
        Refused,
        TeaqueueError,
        TimedOut,
        Unreachable,
        WrongToken,
    )
    from teaqueue.protocol.peeking import Glimpse
    from teaqueue.protocol.status import Status

__version__ = "0.2.0"
__all__ = [
    "AsyncQueue",
    "Busy",
    "Counts",
    "Fail",
    "Failed",
    "Glimpse",
    "Item",
    "Line",
    "NotKept",
    "PastAttempt",
    "Progress",
    "Queue",
    "Refused",
    "Result",
    "Retry",
    "Snapshot",
    "Status",
    "TeaqueueError",
    "TimedOut",
    "Times",
    "Unreachable",
    "Work",
    "WrongToken",
    "current",
    "start",
    "work",
]

# Imported on first use, so that each command loads only what it needs.
_HOMES = {
    **dict.fromkeys(["Busy", "Failed", "NotKept", "Refused", "TeaqueueError"], "errors"),
    **dict.fromkeys(["TimedOut", "Unreachable", "WrongToken"], "errors"),
    "AsyncQueue": "api.async_queue",
    "Item": "api.item",
    "Result": "api.outputs",
    "Glimpse": "protocol.peeking",
    **dict.fromkeys(["Progress", "Snapshot", "Times"], "api.snapshot"),
    "Queue": "api.queue",
    "Counts": "api.totals",
    "Line": "api.rows",
    "PastAttempt": "api.history",
    "Status": "protocol.status",
    "Work": "api.working",
    **dict.fromkeys(["start", "work"], "api.several_queues"),
    **dict.fromkeys(["Fail", "Retry"], "client.handlers.verdicts"),
    "current": "client.handlers.attempt",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'teaqueue' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"teaqueue.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
