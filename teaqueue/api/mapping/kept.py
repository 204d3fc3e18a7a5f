"""The results that the file has so far. Only small ones stay in memory."""

import contextlib
import itertools
import os
from collections import deque
from typing import Any, BinaryIO

from teaqueue.api.mapping.items import Items
from teaqueue.client.handlers import exact_json
from teaqueue.core.result_rows import BEFORE_VALUE, LOST, NOTHING
from teaqueue.errors import Refused

_READ_BYTES = 256 * 1024
_SMALL_ROW_BYTES = 256
_MOST_GIVEN_BYTES = 1024 * 1024
_IN_MEMORY, _ON_DISK = 1, 2


class Kept:
    """By the place of each distinct item."""

    def __init__(self, path: str, items: Items) -> None:
        self.path = path
        self.count = 0
        self._items = items
        self._where = bytearray(len(items.places))
        self._held: list[Any] = [None] * len(items.places)  # The value, or the offset and size of its row.
        self._file: BinaryIO | None = None
        self._offset = 0

    @property
    def is_complete(self) -> bool:
        return self.count == len(self._held)

    def has(self, line: str) -> bool:
        return bool(self._where[self._items.places[line]])

    def lacking(self) -> list[str]:
        return list(itertools.compress(self._items.places, self._where.translate(b"\1".ljust(256, b"\0"))))

    def catch_up(self) -> None:
        """Take in the rows that have been appended. A half-written one waits for the next call."""
        if self._file is None:
            with contextlib.suppress(FileNotFoundError):
                self._file = open(self.path, "rb")  # noqa: SIM115 (it must follow a rename of its folder)
        while self._file:
            self._file.seek(self._offset)
            if len(data := self._file.read(_READ_BYTES)) == _READ_BYTES:
                data += self._file.readline()
            if not (rows := data[: data.rfind(b"\n") + 1]):
                return
            if not self._take_in_bulk(rows):
                self._take_in_each(rows)
            self._offset += len(rows)

    def _take_in_bulk(self, rows: bytes) -> bool:
        """Small rows, each the first of an item, would take longer one by one than a quick function does."""
        count = rows.count(b"\n")
        if self._items.has_equals or len(rows) > _SMALL_ROW_BYTES * count:
            return False
        try:
            if len(flat := exact_json.loads(_as_flat_list(rows))) != 3 * count:
                return False
            lines, values = flat[1::3], flat[2::3]
            start = self._items.places[lines[0]]
            if tuple(lines) == self._items.lines[start : start + count]:
                return self._take_in_order(start, values)
            places = list(map(self._items.places.__getitem__, lines))
        except (ValueError, LookupError, TypeError, RecursionError):
            return False  # Some are for other items, or are not as we wrote them.
        if len(set(places)) < len(places) or any(map(self._where.__getitem__, places)):
            return False
        deque(map(self._held.__setitem__, places, values), maxlen=0)
        deque(map(self._where.__setitem__, places, itertools.repeat(_IN_MEMORY)), maxlen=0)
        self.count += len(places)
        return True

    def _take_in_order(self, start: int, values: list[Any]) -> bool:
        stop = start + len(values)
        if self._where.count(0, start, stop) < len(values):
            return False
        self._held[start:stop], self._where[start:stop] = values, bytes([_IN_MEMORY]) * len(values)
        self.count += len(values)
        return True

    def _take_in_each(self, rows: bytes) -> None:
        offset = self._offset
        for row in rows.split(b"\n")[:-1]:
            if (line := self._items.line_like(_line_in(row))) is not None and not self.has(line):
                place = self._items.places[line]
                self._where[place], self._held[place] = _ON_DISK, (offset, len(row))
                self.count += 1
            offset += len(row) + 1

    def give(self, start: int, stop: int) -> list[Any]:
        """The values of the items from `start` on, as far as they are known. Each item's is given only once."""
        if not self._items.has_equals and (where := self._where[start:stop]).startswith(b"\1"):
            stop = start + len(where) - len(where.lstrip(b"\1"))
            values, self._held[start:stop] = self._held[start:stop], [None] * (stop - start)
            return values
        rows, size = [], 0
        for place in map(self._items.places.__getitem__, self._items.lines[start:stop]):
            if self._where[place] != _ON_DISK or size > _MOST_GIVEN_BYTES:
                break
            assert self._file
            offset, length = self._held[place]
            rows.append(os.pread(self._file.fileno(), length, offset))
            size += length
        try:
            return [fields["result"] for fields in exact_json.loads(b"[%b]" % b",".join(rows))]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise Refused(
                f"{self.path} has a row that is not whole. Delete it, and its item runs again."
            ) from None

    def close(self) -> None:
        if self._file:
            self._file.close()


def _as_flat_list(rows: bytes) -> bytes:
    """The number, line and value of each row in turn, which is read in half the time of an object for each.

    If a row has any other field, or a value has one of these names, that is no JSON.
    """
    for name in (b'}\n{"n":', b',"line":', BEFORE_VALUE):
        rows = rows.replace(name, b",".ljust(len(name)))  # As long, so that it takes one pass.
    return b"[%b]" % rows.removeprefix(b'{"n":').removesuffix(b"}\n")


def _line_in(row: bytes) -> str:
    """Empty for a row that has no result, whose item then runs again. A long value is not read."""
    if len(row) > _SMALL_ROW_BYTES and row.endswith(b"}") and (end := row.find(BEFORE_VALUE)) > 0:
        if row[(start := end + len(BEFORE_VALUE)) :].startswith(LOST):
            return ""
        row = row[:start] + NOTHING + b"}"
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        if isinstance(line := (fields := exact_json.loads(row))["line"], str) and "result" in fields:
            return "" if fields.get("lost") else line
    return ""
