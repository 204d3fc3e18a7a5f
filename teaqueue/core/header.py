"""Finding a table's header and separator among its first rows, as spreadsheets and people write them."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from teaqueue.core.columns import BadRow, Header, split_row
from teaqueue.core.text import decode, encode

_SEPARATORS = ("\t", ",", ";")
_DECLARATION = re.compile(rb'"?sep=(.)"?[\t,;]*', re.IGNORECASE)  # Excel's way to name the separator.
_ROWS_COMPARED = 200
_MOST_TITLES = 10


class Found(NamedTuple):
    header: Header
    at: int  # Its index among the lines.
    titles: int  # Rows above it that say something.
    fitting: int  # Of the rows compared below it, those with as many fields,
    misfits: int  # and the others.
    is_spaced: bool  # It has a space after each separator, as people type it.


def cells_of(line: bytes, separator: str) -> tuple[str, ...]:
    try:
        return tuple(decode(field).strip() for field in split_row(line, separator, separator != " "))
    except BadRow:
        return (decode(line),)


def declared_separator(line: bytes) -> str | None:
    match = _DECLARATION.fullmatch(line)
    return decode(match[1]) if match else None


def find_header(lines: Sequence[bytes], separator: str | None, known: Header | None) -> Found | None:
    """None if no row says anything. The `known` header of an earlier look wins over any new reading."""
    if separator is None:  # Then `;;` would be a name under any other separator.
        lines = [line if line.strip(b'\t,;" ') else b"" for line in lines]
    if known and separator in (None, known.separator):
        for same in _candidates(lines, known.separator):
            if same.header == known and (len(known.names) > 1 or not same.titles):
                return same
    readings = [found for each in separator or _SEPARATORS if (found := _reading(lines, each))]
    if wide := [found for found in readings if len(found.header.names) > 1]:
        return max(wide, key=lambda found: (found.fitting, -found.at, len(found.header.names)))
    return next(iter(readings), None)  # With one column, that a tab ends it leaves commas as they are.


def _candidates(lines: Sequence[bytes], separator: str) -> Iterator[Found]:
    """Each row that has nothing but titles above it."""
    every = ((at, cells_of(line, separator)) for at, line in enumerate(lines))
    rows = list(itertools.islice(((at, cells) for at, cells in every if any(cells)), _ROWS_COMPARED))
    for titles, (at, cells) in enumerate(rows[: _MOST_TITLES + 1]):
        fits = [len(below) == len(cells) for _, below in rows[titles + 1 :]]
        is_spaced = separator != " " and 0 < len(cells) - 1 <= lines[at].count(encode(f"{separator} "))
        yield Found(Header(separator, cells), at, titles, fits.count(True), fits.count(False), is_spaced)
        if not _may_be_title(cells):
            return


def _may_be_title(cells: tuple[str, ...]) -> bool:
    """One filled cell. But `,name` is the header of a table whose first column is an index."""
    return sum(map(bool, cells)) == 1 and (len(cells) != 2 or bool(cells[0]))


def _reading(lines: Sequence[bytes], separator: str) -> Found | None:
    if not (candidates := list(_candidates(lines, separator))):
        return None
    first, last = candidates[0], candidates[-1]
    # A table of one column also starts with rows of one cell, and may have a stray separator further down.
    is_set_apart = len(first.header.names) > 1 or last.at - first.at > last.titles
    is_table = last.fitting >= last.misfits and (is_set_apart or last.fitting >= last.titles)
    return last if is_table and not _may_be_title(last.header.names) else first
