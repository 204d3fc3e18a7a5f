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

    def append(self, rows: bytes) -> None:
        with contextlib.suppress(OSError):  # The journal meets the same trouble, and reports it.
            size = self.size()
            if not size:
                rows = self._header + rows
            elif size != self._clean_size and not is_terminated(self._disk.open(self.path), size):
                rows = b"\n" + rows
            self._disk.append(self.path, rows, sync=False)
            self._clean_size = size + len(rows)

    def runs(self) -> Iterator[tuple[int, bytes]]:
        """Runs of rows, each after its offset."""
        with contextlib.suppress(FileNotFoundError):
            reader = self._disk.open(self.path)
            for offset, _, data in blocks(reader, 0, reader.stamp().size, spare=1024):
                yield offset, data or b""

    def runs_backwards(self) -> Iterator[bytes]:
        with contextlib.suppress(FileNotFoundError):
            yield from blocks_backwards(self._disk.open(self.path))

    def remove(self) -> None:
        self._disk.remove(self.path)
