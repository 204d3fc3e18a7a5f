"""What the history has about one line. Without an id to go by, that is a search."""

import os
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from teaqueue.api.caller import Caller
from teaqueue.api.listing import failures_in
from teaqueue.api.outputs import Output, Result, results_in
from teaqueue.api.results import locate, open_results
from teaqueue.api.snapshot import Progress, Snapshot, Times
from teaqueue.api.tailing import peek
from teaqueue.core.joined import unjoin_lines
from teaqueue.core.lines import split_options
from teaqueue.core.values import format_time, parse_time
from teaqueue.errors import Refused, say_nothing
from teaqueue.protocol.history import HistoryPage, ListHistory
from teaqueue.protocol.requests import Choice
from teaqueue.storage.history import parse_row

_MOST_LOOKED_AT = 100


class Past(NamedTuple):
    row: dict[str, Any]  # Of history.tsv. Empty where none is kept.
    details: dict[str, Any]

    @property
    def is_success(self) -> bool:
        return self.row["outcome"] == "done" if self.row else not self.details.get("stderr")


def _newest_first(caller: Caller, key: bytes, count: int) -> Iterator[Past]:
    request = ListHistory(output=True, last=count, choice=Choice(exact=True, body=key + b"\n"))
    for page in map(HistoryPage.read, caller.all_pages(request.frame())):
        for row, details in zip(unjoin_lines(page.body) or [b""], page.details, strict=False):
            yield Past(parse_row(row) or {}, details)


def last_attempt(caller: Caller, key: bytes, state: str) -> Past | None:
    """Of the copy that has this state. A success is another copy's, unless this one is done."""
    if (past := next(_newest_first(caller, key, 1), None)) is None:
        return None
    if state == "done" and not past.is_success:
        return next((each for each in _newest_first(caller, key, _MOST_LOOKED_AT) if each.is_success), None)
    is_ours = state == "done" or not (past.is_success or past.row.get("outcome") == "cancelled")
    return past if is_ours else None


def kept_result(caller: Caller, line: str, line_id: str | None) -> Result | None:
    """The line's last row in the results file, if there is one that can be read from here."""
    try:
        path = str(locate(caller).path)
    except Refused:
        return None
    rows = results_in(open_results(path, say_nothing).rows(), only=(line, line_id))
    return next(iter(deque(rows, maxlen=1)), None)


def untraced(caller: Caller, key: bytes, state: str) -> Output | None:
    """For a line of which neither the history nor the kept output has anything, as a kill can leave it."""
    if state == "failed":
        return Output({"stderr": "".join(failures_in(caller, key).values())})
    if state != "done":
        return None
    text, line_id, _ = split_options(key)
    line = os.fsdecode(text)
    if result := kept_result(caller, line, line_id):
        return Output({"stdout_cut": 1}, lambda: result)
    has_history = any(page.body for page in caller.all_pages(ListHistory(last=1).frame()))
    return Output({"is_output_dropped": has_history})  # With none, it would have been found if it had any.


def progress_of(caller: Caller, text: bytes, line_id: str | None) -> Progress | None:
    for run in peek(caller, [] if line_id else [text], filter(None, [line_id]), most_bytes=0).runs:
        if run.id == line_id and (run.progress is not None or run.progress_text):
            return Progress(run.progress, run.progress_text)
    return None


def search_for(
    caller: Caller, key: bytes, state: str, meta: Mapping[str, str], added_at: float | None
) -> Snapshot:
    text, line_id, _ = split_options(key)
    line, past = os.fsdecode(text), last_attempt(caller, key, state)
    attempts, started, ended, progress, kept = 0, None, None, None, None
    if past:
        kept = Output(past.details, lambda: kept_result(caller, line, line_id))
        attempts, started = past.row.get("attempt", 1), past.row.get("start")
        ended = started and format_time(parse_time(started) + past.row["seconds"])
    elif kept := untraced(caller, key, state):
        attempts = 1
    if state == "running":
        attempts, started, ended = attempts + 1, None, None
        progress = progress_of(caller, text, line_id)
    times = Times(format_time(added_at) if added_at else None, started, ended)
    return Snapshot(line, line_id, state, meta, attempts, times, progress, kept)
