"""list. It replies in pages, each little work, so that a long one stalls nothing."""

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from teaqueue.core.board import Board
from teaqueue.core.joined import join_lines, unjoin_lines
from teaqueue.core.lease import Lease
from teaqueue.core.lines import filled_lines, key_of, keys_of, split_options
from teaqueue.core.marks import BACKOFF, FAILED, MARKS_OF, RUNNING
from teaqueue.core.values import check_states, format_time
from teaqueue.engine.copies import Aimer
from teaqueue.engine.engine import Engine
from teaqueue.engine.reasons import failure_of, group_of
from teaqueue.engine.selection import Selection, Skimmed
from teaqueue.engine.verbs.status import board_to_report
from teaqueue.protocol.replies import ListPage
from teaqueue.protocol.requests import Choice, ListLines
from teaqueue.storage.blocks import blocks

if TYPE_CHECKING:
    from teaqueue.engine.waits import Waits

_LISTING_ORDER = (*MARKS_OF, "cancelled")
_PAGE_ROWS = 10_000
RUNS_PER_EMPTY_PAGE = 16  # A search that finds nothing must still let other work in.


class _Run(NamedTuple):
    """Lines in one state."""

    lines: list[bytes]
    positions: Sequence[int] = ()  # Empty for lines that are not in the file.
    due: Sequence[float] = ()
    first_row: int | None = None  # In the log of cancelled lines.


def list_lines(engine: Engine, request: ListLines) -> Iterator[ListPage]:
    states = request.states or _LISTING_ORDER[:-2]
    check_states(states)
    engine.follower.current_board()
    listing = _Listing(engine, board_to_report(engine), request)
    return listing.pages([state for state in _LISTING_ORDER if state in states])


class _Listing:
    """It takes what it needs of the engine at once, since pages are asked for while the queue moves on."""

    def __init__(self, engine: Engine, board: Board, request: ListLines) -> None:
        self._engine = engine
        self._request = request
        self._board = board
        self._sheet = board.sheet.frozen()
        choice = Choice(exact=bool(request.body), body=request.body)
        self._selection = Selection(choice, request.meta, request.search, request.digest)
        self._file = Skimmed(engine.follower.file, self._sheet, self._selection)
        self._aimer = Aimer(engine.ledger, engine.follower.file, self._sheet)
        self._deferred = [list(addition.lines) for addition in engine.ledger.deferred]
        self._log_end = engine.ledger.log_end.offset
        self._unlogged = list(engine.ledger.unlogged)

    def pages(self, states: Sequence[str]) -> Iterator[ListPage]:
        selection, offset, limit = self._selection, self._request.offset, self._request.limit
        for state in states:
            for number, run in enumerate(self._runs(state), 1):
                chosen = range(len(run.lines)) if selection.is_everything else selection.indexes(run.lines)
                if (reason := self._request.reason) is not None:
                    chosen = [
                        i for i in chosen if group_of(self._engine.ledger, key_of(run.lines[i])) == reason
                    ]
                shown = chosen[offset : None if limit is None else offset + limit]
                offset = max(0, offset - len(chosen))
                if shown or not number % RUNS_PER_EMPTY_PAGE:
                    yield self._page(state, run, shown)
                if limit is not None and not (limit := limit - len(shown)):
                    return

    def _runs(self, state: str) -> Iterator[_Run]:
        if state == "done":
            yield from map(_Run, self._entries())
        elif state == "cancelled":
            row = 0
            for _, run in self._engine.cancelled.runs():
                yield _Run(lines := unjoin_lines(run), first_row=row)
                row += len(lines)
        elif state == "delayed":
            yield from self._delayed()
        else:
            yield from (_Run(lines, positions) for positions, lines in self._file.chunks(MARKS_OF[state]))
            yield from map(_Run, self._deferred if state == "waiting" else ())

    def _entries(self) -> Iterator[list[bytes]]:
        engine = self._engine
        if self._log_end and engine.recorder.entries.log.size():
            reader = engine.world.disk.open(engine.recorder.entries.log.path)
            for _, _, data in blocks(reader, 0, self._log_end, spare=1024):
                is_likely = data and self._selection.may_be_in(data, engine.settings.trim)
                yield keys_of(filled_lines(data, engine.settings.trim)) if data and is_likely else []
        yield self._unlogged

    def _delayed(self) -> Iterator[_Run]:
        firings = dict(self._board.firings)
        rows: list[tuple[float, int, bytes]] = []
        for positions, lines in self._file.chunks(MARKS_OF["delayed"]):
            for position, line in zip(positions, lines, strict=True):
                firing = firings.get(position)
                retry = self._retry_of(position)
                due = retry[1] if retry else firing.at if firing else split_options(line)[2].at or 0
                rows.append((due, position, line))
            yield _Run([])
        rows.sort()
        for start in range(0, len(rows), _PAGE_ROWS):
            times, positions, sorted_lines = zip(*rows[start : start + _PAGE_ROWS], strict=True)
            yield _Run(list(sorted_lines), positions, times)

    def _retry_of(self, position: int) -> tuple[int, float] | None:
        """The failed attempts and the time of the next, if the line still waits for that."""
        board = self._board
        if board.sheet.mark(position) == BACKOFF:
            return board.ledger.tries.get(board.retrying_as(position))
        return board.ledger.tries.get(board.firings[position].key) if position in board.firings else None

    def _page(self, state: str, run: _Run, shown: Sequence[int]) -> ListPage:
        lines = run.lines if len(shown) == len(run.lines) else [run.lines[index] for index in shown]
        notes, aims = {}, None
        has_problems = self._board.sheet.problems and state in ("held", "failed")
        if run.positions and (run.due or has_problems or self._request.explains):
            notes = {str(row): note for row, index in enumerate(shown) if (note := self._note(run, index))}
        elif run.first_row is not None and self._request.explains:
            notes = {str(row): {"row": run.first_row + index} for row, index in enumerate(shown)}
        if self._request.aims and run.positions:
            aims = self._aimer.aims(state, [run.positions[index] for index in shown], lines)
        return ListPage(state=state, notes=notes, body=join_lines(lines), aims=aims)

    def _note(self, run: _Run, index: int) -> dict[str, Any]:
        position = run.positions[index]
        note = self._explanation(position, key_of(run.lines[index])) if self._request.explains else {}
        if run.due:
            note["due"] = format_time(run.due[index])
        if problem := self._board.sheet.problems.get(position):
            note["problem"] = problem
        return note

    def _explanation(self, position: int, key: bytes) -> dict[str, Any]:
        engine, mark = self._engine, self._sheet.mark(position)
        if mark == FAILED:
            return {"reason": failure_of(engine.ledger, key).summary}
        if mark == BACKOFF:
            return {"attempts": retry[0]} if (retry := self._retry_of(position)) else {}
        if mark == RUNNING:
            lease = self._leases.get(position)
            return {"host": lease.host, "seconds": max(0.0, engine.world.clock() - lease.at)} if lease else {}
        # A later page may be asked for after the file has changed, when positions mean other lines.
        if mark not in MARKS_OF["waiting"] or self._board is not engine.follower.board:
            return {}
        if why := self._waits.why(position):
            return {"waits": why}
        if self._board.is_busy(key) and not engine.settings.overlap:
            return {"waits": "another copy of it is running, or waits to retry"}
        return {}

    @functools.cached_property
    def _waits(self) -> "Waits":
        return self._engine.waits()

    @functools.cached_property
    def _leases(self) -> dict[int | None, Lease]:
        """By the position of each line that is out."""
        return {
            self._board.busy.get(lease.runs[index]): lease for lease, index in self._engine.ledger.lines_out()
        }
