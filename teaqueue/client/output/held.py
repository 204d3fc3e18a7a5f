"""Output that has to wait, in little memory whatever its size."""

import os
from collections.abc import Iterator

from teaqueue.client.output.outlet import FLOOR, Outlet
from teaqueue.errors import Refused, explain
from teaqueue.storage.disk import write_all

_PIECE_BYTES = 256 * 1024


class Scratch:
    """A temporary file with no name, which gives its room back when it is dropped."""

    _descriptor = -1

    def __init__(self) -> None:
        self.size = 0

    def __del__(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

    def append(self, data: bytes) -> None:
        import tempfile

        try:
            if self._descriptor < 0:
                with tempfile.TemporaryFile(buffering=0) as file:
                    self._descriptor = os.dup(file.fileno())
            write_all(self._descriptor, data)
        except OSError as error:
            raise Refused(
                f"cannot hold a worker's output ({explain(error)}). Point TMPDIR at more room."
            ) from None
        self.size += len(data)

    def pieces(self, start: int, stop: int) -> Iterator[bytes]:
        for offset in range(start, stop, _PIECE_BYTES):
            yield os.pread(self._descriptor, min(_PIECE_BYTES, stop - offset), offset)


class Held:
    """Its start is in a scratch file, and its end in memory."""

    __slots__ = ("_scratch", "_start", "in_memory", "size")

    def __init__(self) -> None:
        self.size = self._start = 0
        self.in_memory = b""
        self._scratch: Scratch | None = None

    def write(self, data: bytes) -> None:
        self.size += len(data)
        self.in_memory += data
        if len(self.in_memory) > _PIECE_BYTES // 4:
            self._scratch = self._scratch or Scratch()
            self._scratch.append(self.in_memory)
            self.in_memory = b""

    @property
    def has_own_file(self) -> bool:
        return self._scratch is not None

    def _on_disk(self) -> Iterator[bytes]:
        stop = self._start + self.size - len(self.in_memory)
        return self._scratch.pieces(self._start, stop) if self._scratch else iter(())

    def move_to(self, shared: Scratch) -> None:
        """For a long wait, in which it takes neither memory nor a descriptor. Nothing more may be written."""
        start = shared.size
        for piece in self._on_disk():
            shared.append(piece)
        shared.append(self.in_memory)
        self._scratch, self._start, self.in_memory = shared, start, b""

    def pass_on(self, outlet: Outlet, ending: bytes = b"", writer: object = None) -> None:
        """With nobody else's output in between."""
        with FLOOR:
            for piece in self._on_disk():
                outlet.write(piece, writer)
            # In one write, since our own messages and other clients do not wait for the floor.
            if rest := self.in_memory + ending:
                outlet.write(rest, writer)
