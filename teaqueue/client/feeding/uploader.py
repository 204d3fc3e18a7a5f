"""Sending large values ahead of their results, a piece at a time, so that neither side holds one whole."""

from collections import deque
from collections.abc import Callable, Iterator

from teaqueue.client.values import Upload, size_of
from teaqueue.protocol.work import Piece, Result

_PIECES_IN_FLIGHT = 24


class Uploader:
    def __init__(self, next_number: Callable[[], int]) -> None:
        self._next_number = next_number
        self._uploads: deque[Upload] = deque()
        self._pieces: Iterator[Piece] | None = None  # Of the first upload.
        self._is_all_sent = False
        self._unacknowledged: deque[int] = deque()

    def __bool__(self) -> bool:
        return bool(self._uploads)

    @property
    def size(self) -> int:
        return sum(size_of(list(upload.values.values())) for upload in self._uploads)

    def add(self, uploads: list[Upload]) -> None:
        self._uploads.extend(uploads)

    def restart(self) -> None:
        """Pieces may have been lost with a connection."""
        self._pieces, self._is_all_sent = None, False
        self._unacknowledged.clear()

    def next_piece(self) -> Piece | None:
        if not self._uploads or len(self._unacknowledged) >= _PIECES_IN_FLIGHT:
            return None
        self._pieces = self._pieces or self._pieces_of(self._uploads[0])
        if piece := next(self._pieces, None):
            self._unacknowledged.append(piece.number)
        self._is_all_sent = piece is None
        return piece

    def _pieces_of(self, upload: Upload) -> Iterator[Piece]:
        for index, value in upload.values.items():
            result, offset = upload.results[index], 0
            for data in filter(None, value.pieces()):
                yield Piece(self._next_number(), result.lease, result.start, offset, data)
                offset += len(data)
            upload.results[index] = result._replace(facts=result.facts._replace(uploaded_bytes=offset))

    def acknowledge(self, last: int) -> None:
        while self._unacknowledged and self._unacknowledged[0] <= last:
            self._unacknowledged.popleft()

    def take_arrived(self) -> list[Result]:
        """The results whose values are on the server's disk."""
        if not self._is_all_sent or self._unacknowledged:
            return []
        self.restart()
        return self._uploads.popleft().results

    def give_up(self) -> list[Result]:
        """Their lines go back to the queue, since a line is never done without its value."""
        results = [
            Result(*result[:3], "interrupted", *result[4:7])
            for upload in self._uploads
            for result in upload.results
        ]
        self._uploads.clear()
        self.restart()
        return results
