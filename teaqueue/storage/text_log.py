"""A file of rows that is only a record: losing its last rows in a crash harms no line."""

import contextlib
from collections.abc import Iterator

from teaqueue.storage.blocks import blocks, blocks_backwards, is_terminated, pieces
from teaqueue.storage.disk import Disk


class TextLog:
    def __init__(self, disk: Disk, path: str, header: bytes = b"") -> None:
        self.path = path
        self._disk = disk
        self._header = header
        self._clean_size: int | None = None
        self._counted = (0, 0)

    def size(self) -> int:
        stamp = self._disk.stamp(self.path)
        return stamp.size if stamp else 0

    def count(self) -> int:
        """The number of rows. Only what was added since the last call is read."""
        size = self.size()
        counted, count = self._counted if self._counted[0] <= size else (0, 0)
        if counted < size:
            count += sum(piece.count(b"\n") for piece in pieces(self._disk.open(self.path), counted, size))
        self._counted = (size, count)
        return count

    def end(self) -> int:
        """The offset that the next row will have."""
        return self._end_at(self.size())

    def _end_at(self, size: int) -> int:
        if not size:
            return len(self._header)
        return size + (size != self._clean_size and not is_terminated(self._disk.open(self.path), size))

    def append(self, rows: bytes) -> int | None:
        """Returns their offset, or None if they could not be written."""
        try:
            offset = self._end_at(size := self.size())
            self._disk.append(
                self.path, (b"\n" * (offset - size) if size else self._header) + rows, sync=False
            )
        except OSError:  # The journal meets the same trouble, and reports it.
            return None
        self._clean_size = offset + len(rows)
        return offset

    def read(self, offset: int, size: int) -> bytes:
        try:
            return self._disk.open(self.path).read(offset, size)
        except FileNotFoundError:
            return b""

    def runs(self, start: int = 0) -> Iterator[tuple[int, bytes]]:
        """Runs of rows, each after its offset."""
        with contextlib.suppress(FileNotFoundError):
            reader = self._disk.open(self.path)
            for offset, _, data in blocks(reader, start, reader.stamp().size, spare=1024):
                yield offset, data or b""

    def runs_backwards(self) -> Iterator[bytes]:
        return (run for _, run in self.placed_runs_backwards())

    def placed_runs_backwards(self) -> Iterator[tuple[int, bytes]]:
        with contextlib.suppress(FileNotFoundError):
            yield from blocks_backwards(self._disk.open(self.path))

    def remove(self) -> None:
        self._disk.remove(self.path)
