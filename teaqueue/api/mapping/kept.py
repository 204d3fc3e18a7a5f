"""The results that the file has so far, by line. Only small ones stay in memory."""

import contextlib
import os
from typing import Any, BinaryIO

from teaqueue.api.mapping.items import Items
from teaqueue.client.handlers import exact_json
from teaqueue.core.result_rows import BEFORE_VALUE, LOST
from teaqueue.errors import Refused

_READ_BYTES = 1024 * 1024
_SMALL_ROW_BYTES = 256
_LOST_ENDING = BEFORE_VALUE + LOST + b"}"


class Kept:
    def __init__(self, path: str, items: Items) -> None:
        self.path = path
        self.rows: dict[str, bytes | tuple[int, int]] = {}  # The row itself, or its offset and size.
        self._items = items
        self._file: BinaryIO | None = None
        self._offset = 0

    def catch_up(self) -> None:
        """Take in the rows that have been appended. A half-written one waits for the next call."""
        if self._file is None:
            with contextlib.suppress(FileNotFoundError):
                self._file = open(self.path, "rb")  # noqa: SIM115 (it must follow a rename of its folder)
        while self._file:
            self._file.seek(self._offset)
            data = self._file.read(_READ_BYTES)
            if len(data) == _READ_BYTES:
                data += self._file.readline()
            rows = data.split(b"\n")[:-1]
            self._take_in(rows)
            if len(data) < _READ_BYTES or not rows:
                return

    def _take_in(self, rows: list[bytes]) -> None:
        heads = [row[: row.find(BEFORE_VALUE)] for row in rows]
        try:
            texts = [head["line"] for head in exact_json.loads(b"[%b}]" % b"},".join(heads))] if rows else []
        except (ValueError, LookupError, TypeError):  # Another program has written or changed some.
            texts = list(map(self._line_in, rows))
        known, distinct, offset = self.rows, self._items.distinct, self._offset
        for row, text in zip(rows, texts, strict=True):
            line = text if text in distinct else self._items.line_like(text)
            if line is not None and line not in known and not row.endswith(_LOST_ENDING):
                known[line] = row if len(row) <= _SMALL_ROW_BYTES else (offset, len(row))
            offset += len(row) + 1
        self._offset = offset

    def _line_in(self, row: bytes) -> str:
        """Empty for a row that has no result, whose item then runs again."""
        with contextlib.suppress(ValueError, LookupError, TypeError):
            if isinstance(line := (fields := exact_json.loads(row))["line"], str) and "result" in fields:
                return "" if fields.get("lost") else line
        return ""

    def values(self, lines: list[str]) -> list[Any]:
        """Of as many from the start of these as are known, within reason. Each is a new object."""
        rows, size = [], 0
        for row in map(self.rows.get, lines):
            if row is None or size > _READ_BYTES:
                break
            if not isinstance(row, bytes):
                assert self._file
                row, size = os.pread(self._file.fileno(), row[1], row[0]), size + row[1]
            rows.append(row)
        try:
            return [fields["result"] for fields in exact_json.loads(b"[%b]" % b",".join(rows))]
        except (ValueError, LookupError, TypeError):
            raise Refused(
                f"{self.path} has a row that is not whole. Delete it, and its item runs again."
            ) from None

    def close(self) -> None:
        if self._file:
            self._file.close()
