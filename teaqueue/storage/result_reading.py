"""Reading a results file in the order of `n`, in memory that grows neither with the file nor with a row."""

import contextlib
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from stringzilla import count

from teaqueue.core import result_rows
from teaqueue.core.joined import unjoin_lines
from teaqueue.core.lines import BOM, MAX_LINE_BYTES
from teaqueue.core.values import plural
from teaqueue.errors import Refused
from teaqueue.storage.blocks import BLOCK_BYTES, blocks, pieces
from teaqueue.storage.disk import Reader

_AROUND_A_ROW = b"\0 \t\r\n"  # A power cut can leave NULs.
_LONG_ROW_BYTES = 1024 * 1024  # One over this is never read whole.
_NUMBERS = re.compile(rb'\n\{"n":([0-9]{1,18}),"line":"')
_PLAIN_LINES = re.compile(rb',"result":"([^"\\\n]+)"\}\n')


class Stretch(NamedTuple):
    """Neighbouring rows whose numbers follow one another."""

    first: int
    last: int
    offset: int
    size: int
    is_as_written: bool  # False for a row that another program has laid out anew.


class ResultReader:
    def __init__(self, reader: Reader, name: str, warn: Callable[[str], None] = lambda _: None) -> None:
        """`warn` is told of rows that are missing, or not finished."""
        self._reader = reader
        self._name = name
        self._warn = warn

    def highest_number(self) -> int:
        """Refuses a file that has anything but rows."""
        return max((number for numbers, *_ in self._scan() for number in numbers), default=0)

    def rows(self) -> Iterator[bytes]:
        """The file's rows by `n`, in pieces."""
        for stretch in self._sorted():
            yield from self._pieces(stretch) if stretch.is_as_written else [self._laid_out_anew(stretch)]

    def printed(self) -> Iterator[bytes]:
        """What one slot would have printed, in pieces."""
        for stretch in self._sorted():
            try:
                if not stretch.is_as_written:
                    yield _printed_rows(self._laid_out_anew(stretch))
                elif stretch.size > _LONG_ROW_BYTES:
                    yield from self._printed_long_row(stretch)
                else:
                    yield _printed_rows(self._reader.read(stretch.offset, stretch.size))
            except (ValueError, RecursionError) as error:
                raise Refused(
                    f"{self._name} has a result that is not whole, at or after n={stretch.first}: {error}."
                ) from None

    def _pieces(self, stretch: Stretch) -> Iterator[bytes]:
        return pieces(self._reader, stretch.offset, stretch.offset + stretch.size)

    def _printed_long_row(self, stretch: Stretch) -> Iterator[bytes]:
        start, stop = stretch.offset, stretch.offset + stretch.size - len(result_rows.AFTER_VALUE)
        while (found := self._reader.read(start, BLOCK_BYTES + 16).find(result_rows.BEFORE_VALUE)) < 0:
            if (start := start + BLOCK_BYTES) > stop:
                raise ValueError("it has no `result`")
        value = pieces(self._reader, start := start + found + len(result_rows.BEFORE_VALUE), stop)
        if self._reader.read(start, 1) != b'"':
            return itertools.chain(value, [b"\n"])
        return result_rows.printed_in_pieces(
            value, self._reader.read(stop - result_rows.ENDING_BYTES, result_rows.ENDING_BYTES)
        )

    def _laid_out_anew(self, stretch: Stretch) -> bytes:
        row = self._reader.read(stretch.offset, stretch.size)
        return result_rows.as_written(row.removeprefix(BOM).strip(_AROUND_A_ROW))

    def _sorted(self) -> Iterator[Stretch]:
        import sqlite3  # It sorts on disk what does not fit in its cache.

        with contextlib.closing(sqlite3.connect("")) as scratch:
            try:
                scratch.execute("create table stretches (first, last, offset, size, is_as_written)")
                scratch.executemany("insert into stretches values (?, ?, ?, ?, ?)", self._stretches())
                yield from self._noting_gaps(
                    scratch.execute("select * from stretches order by first, offset")
                )
            except sqlite3.OperationalError as error:
                raise Refused(
                    f"cannot sort {self._name} ({error}). Set TMPDIR to a folder with room."
                ) from None

    def _noting_gaps(self, rows: Iterable[Iterable[Any]]) -> Iterator[Stretch]:
        highest = missing = first_missing = 0
        for stretch in map(Stretch._make, rows):
            if stretch.first > highest + 1:
                missing, first_missing = missing + stretch.first - highest - 1, first_missing or highest + 1
            highest = max(highest, stretch.last)
            yield stretch
        if missing:
            self._warn(
                f"{self._name} has no row for {plural(missing)} that had started, from n={first_missing} on. "
                "Such a line is unfinished, has failed or was cancelled, or its row is in another file."
            )

    def _stretches(self) -> Iterator[Stretch]:
        for numbers, offset, sizes, is_as_written in self._scan():
            first, size = numbers[0], 0
            for expected, number, length in zip([first - 1, *numbers], numbers, sizes, strict=False):
                if number != expected + 1:
                    yield Stretch(first, expected, offset, size, is_as_written)
                    first, offset, size = number, offset + size, 0
                size += length
            yield Stretch(first, numbers[-1], offset, size, is_as_written)

    def _scan(self) -> Iterator[tuple[list[int], int, list[int], bool]]:
        """For some rows at a time: their numbers, their offset, their sizes, and whether they are as we write them."""
        reader = self._reader
        for offset, size, data in blocks(reader, 0, reader.stamp().size, _LONG_ROW_BYTES - MAX_LINE_BYTES):
            sample = data or reader.read(offset, 64) + reader.read(offset + size - 2, 2)
            numbers = list(map(int, _NUMBERS.findall(b"\n" + sample)))
            if len(numbers) == count(sample, b"}\n") == count(sample, b"\n") > 0:
                yield numbers, offset, [len(row) + 1 for row in unjoin_lines(data)] if data else [size], True
                continue
            for row in (data or reader.read(offset, size)).splitlines(keepends=True):
                if (number := self._number_of(row.removeprefix(BOM), offset)) is not None:
                    yield [number], offset, [len(row)], False
                offset += len(row)

    def _number_of(self, row: bytes, offset: int) -> int | None:
        """None for a row to leave out."""
        try:
            fields = json.loads(text := row.strip(_AROUND_A_ROW))
        except (ValueError, RecursionError):
            if b'{"n":'.startswith(text[:5]):
                if text:
                    self._warn(f"{self._name} has a row that is cut off, at byte {offset:,}. It is left out.")
                return None
            fields = None
        match fields:
            case {"n": int() | float() as number, "result": _} if 0 <= number < 1 << 62 and number == int(
                number
            ):
                return int(number)
        line = 1 + sum(piece.count(b"\n") for piece in pieces(self._reader, 0, offset))
        raise Refused(
            f"line {line:,} of {self._name} is not a row of results, which is JSON with a number `n` and a `result`."
        )


def _printed_rows(rows: bytes) -> bytes:
    if len(lines := _PLAIN_LINES.findall(rows)) == rows.count(b"\n"):
        return b"\n".join([*lines, b""])
    return b"".join(map(_printed_row, unjoin_lines(rows)))


def _printed_row(row: bytes) -> bytes:
    try:
        return result_rows.printed(result_rows.value_in(row))
    except ValueError:  # Another program may have added a field.
        return result_rows.printed(result_rows.value_in(result_rows.as_written(row)[:-1]))
