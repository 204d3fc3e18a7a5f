"""Asking for past attempts."""

from collections.abc import Iterator
from typing import NamedTuple

from teaqueue.api.caller import Caller
from teaqueue.api.rows import for_python
from teaqueue.core.joined import unjoin_lines
from teaqueue.protocol.history import HistoryPage, ListHistory
from teaqueue.storage.history import parse_row


class PastAttempt(NamedTuple):
    line: str
    start: str
    seconds: float
    outcome: str
    exit: int | str | None
    host: str
    attempt: int
    id: str | None = None
    stdout: str | None = None
    stderr: str | None = None
    stdout_cut: int | None = None  # How many bytes came before `stdout`, and were not kept.
    stderr_cut: int | None = None
    value: str | None = None  # What its row of the results file has after `"result":`.
    form: str | None = None  # "json" if `stdout` is a handler's value, and "sketch" if that was no JSON.
    is_output_dropped: bool | None = None  # It was kept, and has since made way for newer output.
    reason: str | None = None  # The last line of a failure's stderr.
    command: str | None = None
    cpu_seconds: float | None = None
    peak_bytes: int | None = None


def past_attempts(caller: Caller, request: ListHistory) -> Iterator[PastAttempt]:
    """Oldest first. A refusal is raised at once."""
    attempts = (
        attempt for page in caller.pages(request.frame()) for attempt in _attempts_in(HistoryPage.read(page))
    )
    return attempts if request.last is None else reversed(list(attempts))


def _attempts_in(page: HistoryPage) -> Iterator[PastAttempt]:
    for index, row in enumerate(unjoin_lines(page.body)):
        if fields := parse_row(row):
            fields = for_python(fields) | (page.details[index] if page.details else {})
            yield PastAttempt(
                **{name: value for name, value in fields.items() if name in PastAttempt._fields}
            )
