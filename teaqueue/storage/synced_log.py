"""A user's file that we only append to, and whose end the journal knows: done.txt, and the results."""

import contextlib
import os
from collections.abc import Iterable

from xxhash import xxh3_64_hexdigest

from teaqueue.core.records import Place
from teaqueue.errors import Refused
from teaqueue.storage.blocks import DIGESTED_BYTES, is_terminated
from teaqueue.storage.disk import Disk


class SyncedLog:
    def __init__(self, disk: Disk, path: str) -> None:
        self.path = path
        self._disk = disk
        self._name_is_synced = False

    def check_writable(self, flag: str) -> None:
        """Better to find out now than when the first line has finished."""
        folder = os.path.dirname(self.path)
        if self._disk.stamp(self.path):
            self.read(0, 1)
            is_writable = self._disk.is_writable(self.path)
        else:
            is_writable = self._disk.stamp(folder) is not None and self._disk.is_writable(folder)
        if not is_writable:
            raise Refused(
                f"cannot write {self.path}. Make it and its folder writable, or name another with {flag}."
            )

    def size(self) -> int:
        stamp = self._disk.stamp(self.path)
        return stamp.size if stamp else 0

    def read(self, offset: int, size: int) -> bytes:
        try:
            return self._disk.open(self.path).read(offset, size)
        except FileNotFoundError:
            return b""

    def _before(self, offset: int) -> bytes:
        return self.read(max(0, offset - DIGESTED_BYTES), min(offset, DIGESTED_BYTES))

    def end(self) -> Place:
        """The end as it is now, with the entries not yet counted."""
        return self.place(self.size())

    def place(self, offset: int) -> Place:
        return Place(offset, xxh3_64_hexdigest(self._before(offset)), None) if offset else Place()

    def has(self, mark: Place) -> bool:
        return not mark.offset or xxh3_64_hexdigest(self._before(mark.offset)) == mark.digest

    def separator(self, mark: Place) -> bytes:
        """What must come first at `mark`, if the user has saved the file without a final newline."""
        with contextlib.suppress(FileNotFoundError):
            if not is_terminated(self._disk.open(self.path), mark.offset):
                return b"\n"
        return b""

    def present(self, mark: Place, pieces: Iterable[bytes]) -> int | None:
        """How much of these an append that was cut off has written at `mark`. None if something else is there."""
        count, size = 0, self.size()
        for piece in pieces if size > mark.offset else ():
            # A power cut can leave zeros.
            found = self.read(mark.offset + count, len(piece)).partition(b"\0")[0]
            if not piece.startswith(found):
                return None
            count += len(found)
            if len(found) < len(piece):
                break
        return count

    def append(self, mark: Place, pieces: Iterable[bytes], present: int) -> Place:
        """Make these follow `mark` durably, and return the new end. Their first `present` bytes are there already."""
        last, offset, start = self._before(mark.offset), mark.offset, mark.offset + present
        if self.size() > start and self.read(start, 1) == b"\0":
            self._disk.truncate(self.path, start)
        try:
            unwritten = b""
            for piece in pieces:
                if unwritten:
                    self._disk.append(self.path, unwritten, sync=False)
                unwritten, offset = piece[max(0, start - offset) :], offset + len(piece)
                last = (last + piece[-DIGESTED_BYTES:])[-DIGESTED_BYTES:]
            self._disk.append(self.path, unwritten, sync=True)
            if not (self._name_is_synced and mark.offset):
                self._disk.sync_folder(os.path.dirname(self._disk.resolve(self.path)))
                self._name_is_synced = True
        except OSError:
            with contextlib.suppress(OSError):  # Leave no torn row while the disk is full.
                if self.size() > start:
                    self._disk.truncate(self.path, start)
            raise
        return Place(offset, xxh3_64_hexdigest(last), None)
