"""Asking for lines and past attempts, and reading the pages in which they come."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from teaqueue.api.rows import Line, for_python
from teaqueue.core.joined import unjoin_lines
from teaqueue.core.lines import describe, has_options
from teaqueue.core.text import decode
from teaqueue.errors import Refused
from teaqueue.protocol.frames import Message
from teaqueue.protocol.replies import ListPage
from teaqueue.protocol.requests import ListLines


def list_request(
    state: str | Iterable[str],
    meta: Mapping[str, str] | None = None,
    search: str | None = None,
    offset: int = 0,
    limit: int | None = None,
) -> Message:
    if offset < 0 or (limit or 0) < 0:
        raise Refused("offset and limit cannot be negative.")
    states = (state,) if isinstance(state, str) else tuple(state)
    return ListLines(states, dict(meta or {}), search, offset, limit).frame()


def described(page: ListPage) -> Iterator[dict[str, Any]]:
    """The lines of a page, with only the fields that are set."""
    state, notes = {"state": page.state}, page.notes
    for index, line in enumerate(unjoin_lines(page.body)):
        yield describe(line) | state | notes.get(str(index), {}) if notes else describe(line) | state


def json_lines(page: ListPage, **first: str) -> str | None:
    """What `described` gives, after the fields `first`, as JSON Lines. None unless the lines are plain."""
    if page.notes or has_options(page.body):
        return None
    before, _, after = json.dumps({**first, "line": None, "state": page.state}).rpartition("null")
    quote = json.JSONEncoder().encode
    return "".join([f"{before}{quote(text)}{after}\n" for text in decode(page.body).split("\n")[:-1]])


def lines_in(pages: Iterator[Message]) -> Iterator[Line]:
    return (Line(**for_python(fields)) for page in map(ListPage.read, pages) for fields in described(page))
