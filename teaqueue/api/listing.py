"""Asking for lines and past attempts, and reading the pages in which they come."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from json.encoder import encode_basestring_ascii as _quote
from typing import Any

from teaqueue.api.caller import Caller
from teaqueue.api.rows import Line, for_python
from teaqueue.core.joined import unjoin_lines
from teaqueue.core.lines import MARKER, describe, has_options, split_options, text_of
from teaqueue.core.options import LineOptions, Options
from teaqueue.core.text import decode
from teaqueue.errors import Refused
from teaqueue.protocol.frames import Message
from teaqueue.protocol.replies import ListPage
from teaqueue.protocol.requests import ListLines


def check_count(value: object, name: str) -> None:
    if value is not None and (type(value) is not int or value < 0):
        raise Refused(f"{name} must be a whole number, 0 or more, not {value!r:.40}.")


def list_request(
    state: str | Iterable[str],
    meta: Mapping[str, object] | None = None,
    search: str | None = None,
    offset: int = 0,
    limit: int | None = None,
    aims: bool | None = None,
) -> Message:
    check_count(offset, "offset")
    check_count(limit, "limit")
    if not isinstance(search, str | None):
        raise Refused(f"search must be text, not {search!r:.40}.")
    states = tuple(state) if isinstance(state, Iterable) and not isinstance(state, str) else (state,)
    labels = LineOptions.read_each({"meta": meta}).get("meta", {})  # As `add` has read them.
    return ListLines(tuple(map(str, states)), labels, search, offset, limit, aims).frame()


def texts_in(caller: Caller, limit: int | None = None) -> Iterator[str]:
    """Of the unfinished lines."""
    for page in caller.all_pages(list_request((), limit=limit)):
        lines = page.lines()
        yield from map(decode, map(text_of, lines) if has_options(page.body) else lines)


def failures_in(caller: Caller, key: bytes | None = None) -> dict[str, str]:
    """Why each failed line has failed, by its text. Unlike the history, this is always kept."""
    request = ListLines(("failed",), explains=True, body=key + b"\n" if key else b"")
    lines = (
        fields for page in caller.all_pages(request.frame()) for fields in described(ListPage.read(page))
    )
    return {fields["line"]: fields.get("reason", "").removeprefix("exception: ") for fields in lines}


def described(page: ListPage) -> Iterator[dict[str, Any]]:
    """The lines of a page, with only the fields that are set."""
    state, notes = {"state": page.state}, page.notes
    for index, line in enumerate(unjoin_lines(page.body)):
        yield describe(line) | state | notes.get(str(index), {}) if notes else describe(line) | state


def json_lines(page: ListPage, with_words: bool = False, **first: str) -> str:
    """What `described` gives, after the fields `first`, as JSON Lines. `with_words` adds the options as written."""
    before, _, after = json.dumps({**first, "line": None, "state": page.state}).rpartition("null")
    if not (page.notes or has_options(page.body)):
        return "".join([f"{before}{_quote(text)}{after}\n" for text in decode(page.body).split("\n")[:-1]])
    rows, shared = (
        [],
        dict[int, tuple[Options, str]](),
    )  # By the identity of the options, which it keeps alive.
    for index, line in enumerate(unjoin_lines(page.body)):
        text, line_id, options = split_options(line)
        if (known := shared.get(id(options))) is None:
            fields = {name: value for name, value in describe(line).items() if name not in ("line", "id")}
            known = shared[id(options)] = options, json.dumps(fields | {"state": page.state})[1:-1]
        rest = known[1]
        if page.notes and (note := page.notes.get(str(index))):
            rest = json.dumps(json.loads(f"{{{rest}}}") | note)[1:-1]
        if line_id is not None:
            rest = f'"id": {_quote(line_id)}, {rest}'
        if with_words and len(text) < len(line):
            rest += f', "options": {_quote(decode(line[len(text) + len(MARKER) :]))}'
        rows.append(f"{before}{_quote(decode(text))}, {rest}}}\n")
    return "".join(rows)


def lines_in(pages: Iterator[Message]) -> Iterator[Line]:
    """Of pages that have aims."""
    for page in map(ListPage.read, pages):
        # A line that waits in the journal will be its key's last copy, which is what the empty aim means.
        aims = page.aims or itertools.repeat("" if page.state == "waiting" else None)
        for fields, aim in zip(described(page), aims, strict=False):
            line = Line(**for_python(fields))
            line.is_listed, line.aim = True, aim
            yield line
