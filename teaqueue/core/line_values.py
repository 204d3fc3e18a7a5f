"""What each placeholder stands for, in each line."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from teaqueue.core.columns import BadRow, Layout
from teaqueue.core.placeholders import OUT, SLOT, Placeholder
from teaqueue.core.text import decode, encode, printable
from teaqueue.core.values import plural
from teaqueue.errors import Refused

Columns = dict[Placeholder, Sequence[bytes]]  # A value for each line.


class BadLine(Exception):
    """This line cannot be run. Others may be."""


def _name(path: bytes) -> bytes:
    return path.rpartition(b"/")[2]


def _stem(path: bytes) -> bytes:
    stem, dot, extension = path.rpartition(b".")
    return stem if dot and b"/" not in extension else path


def _folder(path: bytes) -> bytes:
    """As dirname has it."""
    folder = path.rstrip(b"/").rpartition(b"/")[0].rstrip(b"/")
    return folder or (b"/" if path.startswith(b"/") else b".")


_PARTS: dict[str, Callable[[bytes], bytes]] = {
    ".": _stem,
    "/": _name,
    "/.": lambda path: _stem(_name(path)),
    "//": _folder,
}


class Values:
    def __init__(self, placeholders: Iterable[Placeholder], layout: Layout, as_json: bool) -> None:
        self.placeholders = list(dict.fromkeys(placeholders))
        self._layout = layout
        self._has_columns = layout.has_columns
        self.has_out = any(each.field == OUT for each in self.placeholders)
        self._reads_json = as_json and any(
            isinstance(each.field, str) and each.passes_line for each in self.placeholders
        )

    def of(self, lines: Sequence[bytes], slot: int, out: bytes = b"") -> Columns:
        """Raises BadLine, also for a broken row of which no field is asked for."""
        rows: Sequence[list[bytes]] = ()
        if self._has_columns:
            try:
                rows = list(map(self._layout.split, lines))
            except BadRow as error:
                raise BadLine(str(error)) from None
            if self._layout.appends:
                lines = list(map(b" ".join, rows))
        objects = list(map(_JsonObject, lines)) if self._reads_json else ()
        columns: Columns = {}
        for placeholder in self.placeholders:
            field, suffix = placeholder
            if field is None:
                values = [b"%d" % (slot + 1)] * len(lines) if suffix == SLOT else lines
            elif field == OUT:
                values = [out]
            elif isinstance(field, str):
                values = [each.text_of(field) for each in objects]
            else:
                values = [_field(row, field) for row in rows]
            columns[placeholder] = list(map(_PARTS[suffix], values)) if suffix in _PARTS else values
        return columns


def _field(row: list[bytes], index: int) -> bytes:
    try:
        return row[index]
    except IndexError:
        wanted = index + 1 if index >= 0 else index
        raise BadLine(f"it has {plural(len(row), 'field')}, and the command uses {{{wanted}}}") from None


class _JsonObject:
    def __init__(self, line: bytes) -> None:
        self._text = decode(line)
        try:
            # Numbers stay as they are written, so that 1e-5 and 0.10 name the files that the user expects.
            self._fields: dict[str, Any] = json.loads(self._text, parse_float=str, parse_int=str)
        except (ValueError, RecursionError):
            raise BadLine("it is not JSON") from None
        if not isinstance(self._fields, dict):
            raise BadLine('it is not a JSON object, such as {"name": "value"}')

    def text_of(self, key: str) -> bytes:
        if key not in self._fields:
            raise BadLine(f"it has no key {printable(key, 80)}")
        try:
            if not isinstance(value := self._fields[key], str):
                value = json.dumps(json.loads(self._text)[key], ensure_ascii=False)
            if "\0" not in value:
                return encode(value)
        except (Refused, ValueError, RecursionError):
            pass
        raise BadLine(
            f"its {printable(key, 80)} cannot be an argument. Have the worker read the line from stdin"
        )
