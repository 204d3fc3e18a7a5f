"""Barriers: how far down the file lines may start."""

import re

from teaqueue.core.board import NOWHERE, Board
from teaqueue.core.marks import BACKOFF, BLANK, DONE, HELD, MALFORMED, SKIPPED

_FINISHED = bytes([BLANK, DONE, SKIPPED])
_UNFINISHED = re.compile(b"[^%b]" % re.escape(_FINISHED))


class Fence:
    """At the first barrier that is not done. On one board it only moves down."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._passed = 0  # How many barriers are done.
        self._clear_up_to = 0

    @property
    def barrier(self) -> int | None:
        sheet = self._board.sheet
        while self._passed < len(sheet.barriers):
            if sheet.marks[position := sheet.barriers[self._passed]] not in _FINISHED:
                return position
            self._passed += 1
        return None

    def first_unfinished(self, barrier: int) -> int | None:
        """The first line above it that it waits for. May raise Stale."""
        sheet = self._board.sheet
        while found := _UNFINISHED.search(sheet.marks, self._clear_up_to, barrier):
            self._clear_up_to = position = found.start()
            is_held_cron = sheet.marks[position] in (HELD, MALFORMED) and sheet.options(position).cron
            if not (position in self._board.firings or is_held_cron):
                return position
            self._clear_up_to += 1
        self._clear_up_to = barrier
        return None

    def end(self) -> int:
        """Lines before this position may start. Cron lines may anywhere."""
        if (barrier := self.barrier) is None:
            return len(self._board.sheet.marks)
        return barrier + (self.first_unfinished(barrier) is None and self._is_quiet())

    def _is_quiet(self) -> bool:
        """A line may run although an edit has moved or deleted it. And a barrier may read done.txt, or the results."""
        board = self._board
        return not board.ledger.unlogged and all(
            position in board.firings or (position != NOWHERE and board.sheet.marks[position] == BACKOFF)
            for position in board.busy.values()
        )
