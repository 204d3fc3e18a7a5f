"""From the ways in which callers name lines to the choice that the engine takes."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Protocol, TypedDict, runtime_checkable

from teaqueue.api.composing import Payload, bytes_of
from teaqueue.core.joined import join_lines
from teaqueue.core.lines import make_key
from teaqueue.errors import Refused
from teaqueue.protocol.requests import Choice


@runtime_checkable
class Identified(Protocol):
    """A Line, an Item or a PastAttempt. It chooses only its own id, while a text chooses every id."""

    @property
    def line(self) -> str: ...

    @property
    def id(self) -> str | None: ...


Chosen = Payload | Identified


class Ways(TypedDict, total=False):
    """The ways to choose lines, other than by naming each."""

    id: str | Iterable[str] | None
    match: str | re.Pattern[str] | None
    all: bool


def choice_of(lines: Sequence[Chosen], ways: Ways) -> Choice:
    if unknown := ways.keys() - Ways.__annotations__.keys():
        raise Refused(f"{min(unknown)!r} is no way to choose lines. Use id, match or all.")
    ids, match = ways.get("id"), ways.get("match")
    texts = [
        make_key(os.fsencode(line.line), line.id) if isinstance(line, Identified) else bytes_of(line)
        for line in lines
    ]
    if any(b"\n" in text for text in texts):
        raise Refused("a line cannot contain a newline. Give each line by itself.")
    if isinstance(match, re.Pattern):
        match = ("(?i)" if match.flags & re.IGNORECASE else "") + match.pattern
    return Choice(
        exact=bool(lines) and not (ids or match) and all(isinstance(line, Identified) for line in lines),
        ids=(ids,) if isinstance(ids, str) else tuple(ids or ()),
        match=match,
        all=bool(ways.get("all")),
        body=join_lines(texts),
    )
