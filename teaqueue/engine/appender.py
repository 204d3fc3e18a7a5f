"""Appending to the queue file, exactly once and never into the middle of somebody else's line."""

import contextlib
import os
from collections.abc import Sequence

from teaqueue.core.ledger import Sequel
from teaqueue.core.lines import join_lines
from teaqueue.engine.books import Books
from teaqueue.engine.settings import World
from teaqueue.engine.writers import Writers
from teaqueue.errors import Busy
from teaqueue.storage.blocks import is_terminated
from teaqueue.storage.paths import Paths


class Appender:
    def __init__(self, world: World, paths: Paths, books: Books, writers: Writers) -> None:
        self._disk = world.disk
        self._paths = paths
        self._books = books
        self._writers = writers

    def append(
        self, lines: Sequence[bytes], sequel: Sequel = (), may_close_later: bool = False
    ) -> int | None:
        """On disk when this returns. If it raises, nothing was added.

        Returns the offset of the lines, unless somebody else wrote at the same time. `may_close_later` saves a
        sync, but after a power cut and an edit the sequel may then be missing.
        """
        ledger = self._books.ledger
        start, lead = self._end()
        ledger.record("note", lines, name="append", value={"at": start + len(lead), "sequel": sequel})
        data = lead + join_lines(lines)
        try:
            self._books.sync()
            offset = self._write(data)
        except OSError:
            ledger.record("note", name="append", value=None)
            with contextlib.suppress(OSError):
                if (torn := self._read(start, len(data) + 1)) and data.startswith(torn):
                    self._disk.truncate(self._paths.queue, start)
            raise
        # Were the user to delete the last of several lines, recovery would take the append for a torn one.
        self._close(sequel, sync=not may_close_later or len(lines) > 1)
        return None if offset is None else offset + len(lead)

    def _end(self) -> tuple[int, bytes]:
        """The size, and the newline that the last line needs if it has none."""
        reader = self._disk.open(self._paths.queue)
        size = reader.stamp().size
        if is_terminated(reader, size):
            return size, b""
        if self._writers.is_writing(reader) or reader.stamp().size != size:
            raise Busy(
                f"another program is in the middle of a line of {self._paths.shown}. Try again when it ends."
            )
        return size, b"\n"

    def _read(self, offset: int, size: int) -> bytes:
        return self._disk.open(self._paths.queue).read(offset, size)

    def _write(self, data: bytes) -> int | None:
        before = self._disk.stamp(self._paths.queue)
        quiet = self._writers.quiet_for(before) if before else 0
        self._disk.append(self._paths.queue, data, sync=True)
        after = self._disk.stamp(self._paths.queue)
        if not (before and after and after.same_file(before) and after.size == before.size + len(data)):
            return None
        self._writers.wrote(after, quiet)
        return before.size

    def _close(self, sequel: Sequel, sync: bool) -> None:
        for kind, fields in sequel:
            self._books.ledger.record(kind, **fields)
        self._books.ledger.record("note", name="append", value=None)
        if sync:
            with contextlib.suppress(OSError):  # The lines are in. The next commit reports the trouble.
                self._books.sync()

    def create(self) -> None:
        self._disk.append(self._paths.queue, b"", sync=True)
        self._disk.sync_folder(os.path.dirname(self._disk.resolve(self._paths.queue)))

    def recover(self) -> None:
        """Complete an append that a crash has torn.

        One that left no trace is dropped: either it was never confirmed, or the user has deleted it since.
        """
        note = self._books.ledger.notes.get("append")
        if note is None or (stamp := self._disk.stamp(self._paths.queue)) is None:
            return
        self._books.sync()  # A killed server may not have, and the note must outlast what is done about it.
        data, start = join_lines(note.lines), note.fields["value"]["at"]
        found = self._read(start, max(0, stamp.size - start))
        written = found.rstrip(b"\0")  # A power cut can leave zeros in place of the data.
        if len(written) < len(found) and data.startswith(written):
            self._disk.truncate(self._paths.queue, start + len(written))
        is_begun = bool(written) and data.startswith(written)
        if is_there := is_begun or b"\n" + data in b"\n" + written:
            self._write(data[len(written) :] if is_begun else b"")
        self._close(note.fields["value"]["sequel"] if is_there else (), sync=True)
