"""Finding the rows that have an id in files of lines, without reading the files.

The index is only a cache. It is made when somebody first asks, and again when it does not fit the files.
"""

import contextlib
import json
import re
import sqlite3
from collections.abc import Callable, Iterator
from itertools import accumulate, repeat
from typing import NamedTuple

from stringzilla import contains
from xxhash import xxh3_64_intdigest

from teaqueue.core.lines import MARKER, MAX_LINE_BYTES, given_id, has_only_ids, split_options
from teaqueue.core.text import encode
from teaqueue.storage.blocks import blocks, digest_before
from teaqueue.storage.disk import Disk, Reader
from teaqueue.storage.paths import Paths

_UNINDEXED_BYTES = 32 * 1024  # So much at a file's end is searched directly, so that few lookups write.
_ROWS_AT_ONCE = 50_000
_SPARE_BYTES = 2048  # For the columns before a line.
Row = tuple[int, bytes]  # An offset, and what is there up to the newline.


class _Outdated(Exception):
    """A file no longer has what the index says."""


def _digest(line_id: str) -> int:
    return _digest_of_bytes(encode(line_id))


def _digest_of_bytes(line_id: bytes) -> int:
    return xxh3_64_intdigest(line_id) >> 16


class Source(NamedTuple):
    """A file, and how its rows have their ids."""

    path: str
    sign: bytes = MARKER  # Every row that has an id has this.
    id_in: Callable[[bytes], str | None] = lambda row: split_options(row)[1]

    def ids_in(self, row: bytes) -> tuple[str, ...]:
        """The id, and the one that the user chose if that differs."""
        if (line_id := self.id_in(row)) is None:
            return ()
        return (line_id, given) if (given := given_id(line_id)) and given != line_id else (line_id,)


def _rows_with(sign: bytes, offset: int, data: bytes | None) -> Iterator[Row]:
    stop = 0
    while data and (found := data.find(sign, stop)) >= 0:
        start, stop = data.rfind(b"\n", 0, found) + 1, data.find(b"\n", found) + 1 or len(data) + 1
        yield offset + start, data[start : stop - 1]


def _is_split_by_quotes(part: bytes, data: bytes) -> bool:
    """As in id=run"7", which a person may type."""
    return data.translate(None, b"'\"\\").count(part) != data.count(part)


def _entries_in(source: Source, offset: int, data: bytes | None) -> list[tuple[int, int]]:
    """The digest of each id, and the offset of its row."""
    # An id that `redo` has made is also found by the one that the user chose.
    if (
        data
        and source.sign == MARKER
        and contains(data, MARKER)
        and has_only_ids(data)
        and b"again-" not in data
    ):
        rows = data.split(b"\n")  # The usual case.
        parts = map(bytes.rpartition, rows, repeat(MARKER + b" id="))
        starts = accumulate([len(row) + 1 for row in rows], initial=offset)
        return [
            (_digest_of_bytes(rest), at) for (_, sign, rest), at in zip(parts, starts, strict=False) if sign
        ]
    return [
        (_digest(each), at)
        for at, row in _rows_with(source.sign, offset, data)
        for each in source.ids_in(row)
    ]


def _row_at(reader: Reader, offset: int) -> bytes:
    size = 1024
    while b"\n" not in (data := reader.read(offset, size)) and len(data) == size <= MAX_LINE_BYTES:
        size *= 32
    return data.partition(b"\n")[0]


class IdIndex:
    def __init__(self, disk: Disk, paths: Paths) -> None:
        self._disk = disk
        self._paths = paths
        self._database: sqlite3.Connection | None = None
        self._may_keep = True

    def find(
        self, line_id: str, files: dict[str, Source], is_late: Callable[[], bool]
    ) -> dict[str, list[Row]] | None:
        """For each of these named paths, its rows with this id. None if indexing is to go on in another call."""
        try:
            return self._find(line_id, files, is_late)
        except (_Outdated, sqlite3.Error) as error:
            self._start_afresh(error)
        try:
            return self._find(line_id, files, is_late)
        except (_Outdated, sqlite3.Error) as error:
            self._start_afresh(error)
            raise OSError(
                0, f"it cannot be made ({error or 'a file keeps changing'})", "the index of ids"
            ) from None

    def _start_afresh(self, error: Exception) -> None:
        if self._database:
            self._database.close()
        self._database = None
        # Read-only, locked or full. A temporary one does too.
        if isinstance(error, sqlite3.OperationalError):
            self._may_keep = False
        elif self._may_keep:
            with contextlib.suppress(OSError):
                Disk(self._paths).remove(self._paths.in_state("ids.db"))

    def _find(
        self, line_id: str, files: dict[str, Source], is_late: Callable[[], bool]
    ) -> dict[str, list[Row]] | None:
        found: dict[str, list[Row]] = {name: [] for name in files}
        part = max(re.findall(rb"[\w.-]*", encode(line_id)), key=len)  # It needs no quoting.
        for name, source in files.items():
            with contextlib.suppress(FileNotFoundError):
                reader, indexed = self._disk.open(source.path), 0
                if (size := reader.stamp().size) > _UNINDEXED_BYTES:
                    if (indexed := self._catch_up(name, source, reader, is_late)) < 0:
                        return None
                    found[name] = self._look_up(name, source, reader, line_id)
                for offset, _, data in blocks(reader, indexed, size, _SPARE_BYTES):
                    sign = part if part and not _is_split_by_quotes(part, data or b"") else source.sign
                    found[name] += (
                        row for row in _rows_with(sign, offset, data) if line_id in source.ids_in(row[1])
                    )
        return found

    def _open(self) -> sqlite3.Connection:
        if self._database is None:
            path = self._paths.in_state("ids.db")
            try:
                if self._may_keep:
                    Disk(self._paths).append(path, b"", sync=False)  # With the modes that our files have.
            except OSError:
                self._may_keep = False
            self._database = sqlite3.connect(
                self._disk.current(path) if self._may_keep else "", 60, check_same_thread=False
            )
            self._database.execute("pragma cache_size = -32000")
            self._database.execute("create table if not exists files (name primary key, state)")
        return self._database

    def _indexed_part(self, name: str, reader: Reader) -> int:
        row = self._open().execute("select state from files where name = ?", [name]).fetchone()
        try:
            stamp, (end, digest, inode, size, modified) = (
                reader.stamp(),
                json.loads(row[0]) if row else [0] * 5,
            )
        except (ValueError, TypeError):
            raise _Outdated from None
        was_edited = inode != stamp.inode or (size == stamp.size and modified != stamp.modified_ns)
        return 0 if was_edited or digest_before(reader, end) != digest else int(end)

    def _catch_up(self, name: str, source: Source, reader: Reader, is_late: Callable[[], bool]) -> int:
        """Returns how much of the file is indexed, or -1 if time is up first."""
        database, stamp = self._open(), reader.stamp()
        if (end := self._indexed_part(name, reader)) and stamp.size - end <= _UNINDEXED_BYTES:
            return end
        if not database.in_transaction:
            database.execute("begin immediate")
        # Asked again, since another process may have done it.
        if not (end := self._indexed_part(name, reader)):
            database.execute(f"drop table if exists {name}")
            database.execute(f"create table {name} (id, offset, primary key (id, offset)) without rowid")
        entries, is_whole = list[tuple[int, int]](), True
        for offset, size, data in blocks(reader, end, stamp.size, _SPARE_BYTES):
            if data and not data.endswith(b"\n"):
                break
            entries += _entries_in(source, offset, data)
            end = offset + size
            if len(entries) > _ROWS_AT_ONCE:
                database.executemany(f"insert or ignore into {name} values (?, ?)", sorted(entries))
                entries.clear()
            if stamp.size - end > _UNINDEXED_BYTES and is_late():
                is_whole = False
                break
        database.executemany(f"insert or ignore into {name} values (?, ?)", sorted(entries))
        state = [end, digest_before(reader, end), stamp.inode, *stamp.version]
        database.execute("insert or replace into files values (?, ?)", [name, json.dumps(state)])
        if is_whole:  # Not sooner, since each commit writes much of the table.
            database.commit()
        return end if is_whole else -1

    def _look_up(self, name: str, source: Source, reader: Reader, line_id: str) -> list[Row]:
        offsets = (
            self._open().execute(f"select offset from {name} where id = ?", [_digest(line_id)]).fetchall()
        )
        rows = [(offset, _row_at(reader, offset)) for (offset,) in offsets]
        if not all(_digest(line_id) in map(_digest, source.ids_in(row)) for _, row in rows):
            raise _Outdated
        return [(offset, row) for offset, row in rows if line_id in source.ids_in(row)]
