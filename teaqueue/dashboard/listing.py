"""One page of a queue's lines."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from teaqueue.api.caller import Caller
from teaqueue.core.values import STATES
from teaqueue.dashboard.addresses import query
from teaqueue.dashboard.rows import Row, rows_of
from teaqueue.protocol.status import Status

PAGE_LINES = 50


class Wanted(NamedTuple):
    """Which lines an address asks for."""

    state: str  # Or "all".
    search: str
    reason: str
    offset: int

    @classmethod
    def read(cls, fields: Mapping[str, str], status: Status | None) -> "Wanted":
        search, offset = fields.get("search", "").strip(), fields.get("offset", "")
        state = fields["state"] if fields.get("state") in STATES else "all" if search else _first_tab(status)
        reason = fields.get("reason", "") if state == "failed" else ""
        return cls(state, search, reason, int(offset) if offset.isdecimal() and len(offset) < 15 else 0)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.search or self.reason)

    def link(self, **changes: Any) -> str:
        wanted = self._replace(offset=0)._replace(**changes)
        return "?" + query(**wanted._asdict() | {"offset": wanted.offset or None})


def _first_tab(status: Status | None) -> str:
    """A run that is over has nothing waiting to show."""
    if status is None or status.left:
        return "waiting"
    return "failed" if status.failed else "done" if status.done else "waiting"


class Listing(NamedTuple):
    offset: int
    rows: list[Row]
    has_more: bool
    last_offset: int | None  # None if that would take a search of all lines.


def listing(caller: Caller, wanted: Wanted, status: Status) -> Listing:
    """Where the list has shrunk from under the page that was asked for, an earlier page that has lines."""
    last = (
        None if wanted.is_narrowed else max(0, getattr(status, wanted.state) - 1) // PAGE_LINES * PAGE_LINES
    )
    for offset in dict.fromkeys([wanted.offset, min(wanted.offset, last or 0), 0]):
        rows = list(
            rows_of(
                caller,
                states=STATES if wanted.state == "all" else (wanted.state,),
                search=wanted.search,
                reason=wanted.reason or None,
                offset=offset,
                limit=PAGE_LINES + 1,
            )
        )
        if rows:
            break
    return Listing(offset, rows[:PAGE_LINES], len(rows) > PAGE_LINES, last)
