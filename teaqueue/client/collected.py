"""One run's stdout on its way to the results file, in little memory whatever its size."""

import codecs
import contextlib
import os
import weakref
from collections.abc import Iterator

from teaqueue.client.values import PIECE_BYTES, LargeValue, Value
from teaqueue.core import result_rows
from teaqueue.protocol.work import MAX_RESULT_BYTES


class Collector:
    def __init__(self) -> None:
        self._size = self._spilled = 0
        self._descriptor: int | None = None
        self._unspilled = bytearray()
        self._decoder: codecs.IncrementalDecoder | None = codecs.getincrementaldecoder("utf-8")()

    @property
    def is_too_large(self) -> bool:
        return self._size > MAX_RESULT_BYTES

    def write(self, data: bytes) -> None:
        self._size += len(data)
        if not self.is_too_large:
            self._check_text(data, is_last=False)
            self._unspilled += data
            if len(self._unspilled) > PIECE_BYTES:
                self._spill()

    def _check_text(self, data: bytes, is_last: bool) -> None:
        try:
            if self._decoder:
                self._decoder.decode(data, is_last)
        except UnicodeDecodeError:
            self._decoder = None

    def _spill(self) -> None:
        with contextlib.suppress(OSError):  # While the disk is full, it stays in memory.
            if self._descriptor is None:
                import tempfile

                with tempfile.TemporaryFile() as file:
                    self._descriptor = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._descriptor)
            written = os.write(self._descriptor, self._unspilled)
            self._spilled += written
            del self._unspilled[:written]

    def _pieces(self) -> Iterator[bytes]:
        for start in range(0, self._spilled, PIECE_BYTES):
            assert self._descriptor is not None
            yield os.pread(self._descriptor, PIECE_BYTES, start)
        for start in range(0, len(self._unspilled), PIECE_BYTES):
            yield bytes(self._unspilled[start : start + PIECE_BYTES])

    def value(self) -> Value:
        """For `JobBuffer.finish`, which fails the line if it is too large."""
        self._check_text(b"", is_last=True)
        large = LargeValue(
            self._size, lambda: result_rows.of_long_output(self._pieces(), self._decoder is not None)
        )
        return large if self._size > PIECE_BYTES else b"".join(large.pieces())
