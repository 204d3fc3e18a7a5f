"""What the page of one line shows."""

from typing import NamedTuple

from teaqueue.api.caller import Caller
from teaqueue.api.history import PastAttempt, past_attempts
from teaqueue.api.tailing import peek
from teaqueue.core.lines import split_options
from teaqueue.core.marks import MARKS_OF
from teaqueue.core.text import decode
from teaqueue.core.values import parse_time
from teaqueue.dashboard.addresses import LineName
from teaqueue.dashboard.rows import Row, copies_of, rows_of
from teaqueue.errors import Refused
from teaqueue.protocol.history import ListHistory
from teaqueue.protocol.peeking import Glimpses
from teaqueue.protocol.requests import Choice
from teaqueue.protocol.status import Status

ATTEMPTS_SHOWN = 10
_COPIES_SHOWN = 10


class Past(NamedTuple):
    key: bytes
    copies: list[Row]
    more_copies: int
    attempts: list[PastAttempt]  # The newest first.


def _is_firing(line_id: str | None) -> bool:
    """A cron line runs under the time of each firing as its id."""
    try:
        return line_id is not None and "T" in line_id and bool(parse_time(line_id))
    except Refused:
        return False


def _cron_lines(caller: Caller, text: bytes) -> list[Row]:
    states = tuple(state for state in MARKS_OF if state != "done")
    rows = rows_of(caller, states=states, search=decode(text), limit=1000)
    return [row for row in rows if row.is_cron and row.text == text]


def past(caller: Caller, name: LineName) -> Past:
    rows = copies_of(caller, name)
    key = rows[0].key if rows else name.key
    text, line_id, _ = split_options(key)
    if _is_firing(line_id):
        rows = _cron_lines(caller, text) + rows
    has_firings = any(row.is_cron for row in rows)
    choice = Choice(exact=not has_firings, body=(text if has_firings else key) + b"\n")
    attempts = past_attempts(caller, ListHistory(output=True, last=ATTEMPTS_SHOWN, choice=choice, facts=True))
    # Entries of a log are all alike, so one stands for them.
    copies = list({row.aim or row.state: row for row in rows}.values())
    return Past(key, copies[:_COPIES_SHOWN], len(copies[_COPIES_SHOWN:]), list(attempts)[::-1])


def why_it_waits(row: Row, status: Status) -> str:
    """What the line's own notes do not say."""
    if row.state == "held":
        return (
            ""
            if "problem" in row.notes
            else "It has the option hold. Take that off in the file to let it run."
        )
    if row.state not in ("waiting", "delayed"):
        return ""
    if not status.server or status.paused:
        return "The queue is paused." if status.server else "No server is running."
    if row.state == "delayed" or "waits" in row.notes:
        return ""
    return "Lines ahead of it have the slots." if status.clients else "No client is connected."


def glimpses(caller: Caller, name: LineName, status: Status | None) -> Glimpses:
    """Of the runs of this line that have not ended."""
    if not (status and status.server):
        return Glimpses()
    if name.digest:
        running = rows_of(caller, states=("running",), body=name.key + b"\n", digest=name.digest, limit=1)
        if (row := next(running, None)) is None:
            return Glimpses()
        name = LineName(row.key)
    text, line_id, _ = split_options(name.key)
    seen = peek(caller, [text])
    own = [run for run in seen.runs if not run.has_ended and (run.id == line_id or _is_firing(run.id))]
    return Glimpses(own, seen.silent_hosts)
