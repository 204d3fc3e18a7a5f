"""From the ways in which callers name lines to the choice that the engine takes."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Protocol, TypedDict, runtime_checkable

from teaqueue.api.composing import Payload, bytes_of
from teaqueue.api.rows import Line
from teaqueue.core.joined import join_lines
from teaqueue.core.lines import BOM, make_key
from teaqueue.core.options import LineOptions
from teaqueue.errors import Refused
from teaqueue.protocol.requests import Choice

Id = str | int
_FLAGS = {re.ASCII: "a", re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}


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

    id: Id | Iterable[Id] | None
    match: str | re.Pattern[str] | None
    all: bool


def read_id(given: object) -> str:
    """As `add` reads it."""
    if given is None:
        raise Refused("an id must be a number or text, not None.")
    line_id: str = LineOptions.declared()["id"].read(given, "id")
    return line_id


def _pattern_of(match: object) -> str | None:
    if isinstance(match, re.Pattern) and isinstance(match.pattern, str):
        flags = "".join(letter for flag, letter in _FLAGS.items() if match.flags & flag)
        return f"(?{flags}){match.pattern}" if flags else match.pattern
    if not isinstance(match, str | None):
        raise Refused(f"match must be a regular expression, as text or compiled, not {match!r:.40}.")
    return match


def _key_of(line: Identified) -> bytes:
    return make_key(os.fsencode(line.line), line.id)


def choice_of(lines: Sequence[Chosen], ways: Ways) -> Choice:
    if unknown := ways.keys() - Ways.__annotations__.keys():
        raise Refused(f"{min(unknown)!r} is no way to choose lines. Use id, match or all.")
    if not isinstance(is_all := ways.get("all") or False, bool):
        raise Refused(f"all must be true or false, not {is_all!r:.40}.")
    given, match = ways.get("id"), _pattern_of(ways.get("match"))
    is_several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    ids = () if given is None else tuple(map(read_id, given if is_several else [given]))  # type: ignore[arg-type]
    texts = [
        _key_of(line) if isinstance(line, Identified) else bytes_of(line).removeprefix(BOM) for line in lines
    ]
    if any(b"\n" in text for text in texts):
        raise Refused("a line cannot contain a newline. Give each line by itself.")
    return Choice(
        exact=bool(lines) and not (ids or match) and all(isinstance(line, Identified) for line in lines),
        ids=ids,
        match=match,
        all=is_all,
        body=join_lines(texts),
    )


def choices_of_copies(lines: Sequence[Chosen], ways: Ways) -> list[Choice]:
    """For a verb that acts on the file. What `list` has returned is chosen apart, to mean that copy alone."""
    listed = [line for line in lines if isinstance(line, Line) and line.is_listed]
    others = [line for line in lines if not (isinstance(line, Line) and line.is_listed)]
    choices = (
        [choice_of(others, ways)] if others or not listed or any(ways.values()) or ways.get("id") == 0 else []
    )
    # A done or cancelled line has no copy, and must not stand for a twin that waits.
    if aims := {(_key_of(line), line.aim): None for line in listed if line.aim is not None}:
        choices.insert(
            0, Choice(exact=True, body=join_lines(key for key, _ in aims), aims=tuple(aim for _, aim in aims))
        )
    return choices
