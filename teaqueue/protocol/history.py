"""Asking for past attempts, and the pages in which they come."""

from typing import Any

from teaqueue.protocol.requests import Choice
from teaqueue.protocol.typed import Typed


class ListHistory(Typed):
    """Gets a HistoryPage, or Ok if there is none."""

    _kind = "history"
    failed: bool = False
    output: bool = False
    last: int | None = None
    choice: Choice = Choice()
    facts: bool = False


class HistoryPage(Typed):
    _kind = "page"
    details: list[dict[str, Any]]  # For each row its output and its facts, as far as they were asked for.
    body: bytes  # Rows of history.tsv.
