"""done.txt."""

import contextlib
import os
from collections.abc import Iterator

from xxhash import xxh3_64_hexdigest

from teaqueue.core.records import Place
from teaqueue.errors import Refused
from teaqueue.storage.blocks import DIGESTED_BYTES, is_terminated, key_batches
from teaqueue.storage.disk import Disk


class DoneLog:
    def __init__(self, disk: Disk, path: str, trim: bool) -> None:
        self.path = path
        self._disk = disk
        self._trim = trim
        self._name_is_synced = False

    def check_writable(self) -> None:
        """Better to find out now than when the first line has finished."""
        folder = os.path.dirname(self.path)
        if self._disk.stamp(self.path):
            self.read(0, 1)
            is_writable = self._disk.is_writable(self.path)
        else:
            is_writable = self._disk.stamp(folder) is not None and self._disk.is_writable(folder)
        if not is_writable:
            raise Refused(
                f"cannot write {self.path}. Make it and its folder writable, or name another with --done."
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

    def append(self, mark: Place, data: bytes, present: int, entries: int) -> Place:
        """Make `data` follow `mark` durably. Its first `present` bytes are there already."""
        before, size = self._before(mark.offset), self.size()
        if (
            present < len(data)
            and size > mark.offset + present
            and not self.read(mark.offset + present, 1).strip(b"\0")
        ):
            self._disk.truncate(self.path, mark.offset + present)  # Zeros that a power cut left.
        try:
            self._disk.append(self.path, data[present:], sync=True)
            if not (self._name_is_synced and mark.offset):
                self._disk.sync_folder(os.path.dirname(self._disk.resolve(self.path)))
                self._name_is_synced = True
        except OSError:
            with contextlib.suppress(OSError):  # Leave no torn entry while the disk is full.
                if self.size() > mark.offset + present:
                    self._disk.truncate(self.path, mark.offset + present)
            raise
        digest = xxh3_64_hexdigest((before + data[-DIGESTED_BYTES:])[-DIGESTED_BYTES:])
        return Place(
            mark.offset + len(data), digest, None if mark.entries is None else mark.entries + entries
        )

    def entries(self, start: int, stop: int) -> Iterator[list[bytes]]:
        with contextlib.suppress(FileNotFoundError):
            yield from key_batches(self._disk.open(self.path), start, stop, self._trim)

    def empty(self) -> None:
        self._disk.truncate(self.path, 0)
