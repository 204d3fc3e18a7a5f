"""Asking about the line that has an id."""

from typing import Any

from teaqueue.protocol.typed import Typed


class Get(Typed):
    """Gets Found."""

    _kind = "get"
    id: str
    output: bool = True


class Found(Typed):
    """About the newest line with that id. Times are seconds since the epoch, or None where they are not known."""

    is_ready: bool = True  # If not, the server is still indexing, and goes on when it is asked again.
    state: str | None = None  # None if no line has had that id.
    body: bytes = b""  # The line, with its options.
    added_at: float | None = None
    started_at: float | None = None  # Of the latest attempt.
    ended_at: float | None = None
    attempts: int = 0  # With the one that is running.
    # Of the last attempt that has ended: its `outcome`, `exit` and `host`, and what a HistoryPage has as details.
    last: dict[str, Any] | None = None
