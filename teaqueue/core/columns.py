"""How a queue's lines split into fields. The server knows it, and tells every client in its hello."""

import re
from collections.abc import Sequence
from typing import Any

from teaqueue.core.fields import Fields
from teaqueue.core.text import decode, encode
from teaqueue.core.values import plural

_QUOTE = b'"'
_BETWEEN_VALUES = " "
_BARE_VALUE = rb'(?!\xef\xbb\xbf)[^\s"]+'


class BadRow(Exception):
    """Why a line is no row of its table, as a clause that starts with `it`."""


class Header(Fields):
    separator: str
    names: tuple[str, ...]


class Rules(Fields):
    """How a file is to be read."""

    has_header: bool = False
    separator: str | None = None
    skips_comments: bool = False
    trims: bool = False
    known: Header | None = None  # The header under which rows have been run.
    is_fixed: bool = False  # Clients have been told the known header, so no other will do.
    allows_new_header: bool = False  # Right above the known one, which was then only the first row.


class Layout(Fields):
    separator: str | None = None  # One character. With None, the whole line is the only field.
    names: tuple[str, ...] = ()  # From the header, as it spells them. A column may have the name "".
    width: int | None = None  # The fields of every row, where a header or `:::` has settled that.
    comments: bool = False  # The server skips lines that start with `#`.
    appends: bool = False  # From `:::`: a command with no placeholder gets the fields as further arguments.
    spaced: bool = False  # Spaces after a separator belong to it, as in `a, b`.
    is_json: bool = False  # Every line is JSON, whatever a client is told.

    @property
    def has_columns(self) -> bool:
        """Whether {1} means anything."""
        return self.separator is not None or self.width is not None

    def index_of(self, name: str) -> int | None:
        """The column with this name, counted from 0. Letter case matters only between names that differ in it."""
        if name in self.names:
            return self.names.index(name)
        folded = [each.casefold() for each in self.names]
        return folded.index(name.casefold()) if name.casefold() in folded else None

    def split(self, text: bytes) -> list[bytes]:
        """The fields of a line's text, which has no options. Raises BadRow."""
        fields = [text] if self.separator is None else split_row(text, self.separator, self.spaced)
        if self.width is not None and len(fields) != self.width:
            raise BadRow(f"it has {plural(len(fields), 'field')}, and the table has {self.width}")
        return fields


PLAIN = Layout()


def layout_of_values(lists: int) -> Layout:
    """For the rows that `join_values` makes of so many `:::` lists."""
    return Layout(_BETWEEN_VALUES if lists > 1 else None, width=lists, appends=True)


def join_values(values: Sequence[bytes]) -> bytes:
    """Unlike csv.writer, this quotes whatever a line would lose or warn of at its ends."""
    if len(values) == 1:
        return values[0]
    return _BETWEEN_VALUES.encode().join(
        value if re.fullmatch(_BARE_VALUE, value) else b'"%s"' % value.replace(_QUOTE, b'""')
        for value in values
    )


def _reader(rows: list[str], separator: str, spaced: bool, strict: bool) -> Any:
    import csv

    if (size := sum(map(len, rows))) > csv.field_size_limit():
        csv.field_size_limit(size)
    return csv.reader(rows, delimiter=separator, skipinitialspace=spaced, strict=strict)


def split_row(text: bytes, separator: str, spaced: bool) -> list[bytes]:
    """Quoting is CSV's. Raises BadRow."""
    if _QUOTE not in text:
        fields = text.split(encode(separator))
        return [field.lstrip(b" ") for field in fields] if spaced else fields
    import csv

    try:
        return list(map(encode, next(_reader([decode(text)], separator, spaced, strict=True))))
    except csv.Error:
        raise BadRow(
            'it has a quoted field that does not end at its quote. Write a " inside one as ""'
        ) from None


def first_open_row(texts: Sequence[bytes], separator: str, spaced: bool) -> int | None:
    """The index of the first row that ends inside a quoted field, and so would take in the next line."""
    quoted = [index for index, text in enumerate(texts) if _QUOTE in text]
    if quoted:
        rows = [decode(texts[index]).replace("\r", " ") for index in quoted]
        reader = _reader([*rows, ""], separator, spaced, strict=False)
        for number, (index, _) in enumerate(zip(quoted, reader, strict=False), 1):
            if reader.line_num > number:
                return index
    return None
