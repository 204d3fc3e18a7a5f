"""Checking a large file against its digests, a little at a time, for edits that its size and times do not show."""

from teaqueue.core.clock import is_within
from teaqueue.storage.queue_file import QueueFile

_BLOCKS = 64
_SECONDS = 0.009  # The least time from one part to the next, however busy the server is.


class Audit:
    """For one version of the file."""

    def __init__(self, file: QueueFile) -> None:
        self._file = file
        self._left = self._next = 0
        self._checked_at = 0.0

    @property
    def is_due(self) -> bool:
        return bool(self._left)

    def begin(self) -> None:
        self._left = len(self._file.blocks)

    def has_only_grown(self) -> bool:
        """Reading all of a large file would delay each append, so its middle is left to the audit."""
        blocks = self._file.blocks
        is_small = len(blocks) <= _BLOCKS // 4
        self._left = 0 if is_small else len(blocks)
        return self._file.is_intact(blocks if is_small else [blocks[0], *blocks[-2:]])

    def finds_an_edit(self, now: float) -> bool:
        if not self._left or is_within(_SECONDS, self._checked_at, now):
            return False
        start = self._next if self._next < len(self._file.blocks) else 0
        blocks = self._file.blocks[start : start + _BLOCKS]
        self._checked_at, self._next, self._left = now, start + len(blocks), max(0, self._left - len(blocks))
        return not self._file.is_intact(blocks)
