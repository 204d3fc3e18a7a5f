"""Asking where a queue's results are."""

from teaqueue.protocol.typed import Typed


class GetResults(Typed):
    """Gets ResultsReply, once the file has a row for every line that is done."""

    _kind = "results"


class ResultsReply(Typed):
    path: str | None  # On the server's host. None if the queue has never kept any.
    host: str
    is_written: bool
    unfinished: int  # The lines that have no row yet.
