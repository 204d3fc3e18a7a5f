"""list. It replies in pages, each little work, so that a long one stalls nothing."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from teaqueue.core.board import Board
from teaqueue.core.joined import join_lines, unjoin_lines
from teaqueue.core.lines import key_of, split_options
from teaqueue.core.marks import MARKS_OF
from teaqueue.core.sheet import Sheet
from teaqueue.core.values import check_states, format_time
from teaqueue.engine.engine import Engine
from teaqueue.engine.selection import Selection
from teaqueue.engine.verbs.status import board_to_report
from teaqueue.protocol.replies import ListPage
from teaqueue.protocol.requests import Choice, ListLines

_LISTING_ORDER = (*MARKS_OF, "cancelled")
_PAGE_ROWS = 10_000
RUNS_PER_EMPTY_PAGE = 16  # A search that finds nothing must still let other work in.

Run = tuple[list[bytes], Callable[[int], dict[str, Any]] | None]  # Lines, and what more is known of each.


def list_lines(engine: Engine, request: ListLines) -> Iterator[ListPage]:
    states = request.states or _LISTING_ORDER[:-2]
    check_states(states)
    engine.follower.current_board()
    board = board_to_report(engine)
    sheet = board.sheet.frozen()
    runs = {state: _runs(engine, board, sheet, state) for state in _LISTING_ORDER if state in states}
    return _pages(runs, Selection(Choice(), request.meta, request.search), request.offset, request.limit)


def _runs(engine: Engine, board: Board, sheet: Sheet, state: str) -> Iterator[Run]:
    if state == "done":
        return ((batch, None) for batch in engine.recorder.entries.whole_log())
    if state == "cancelled":
        return ((unjoin_lines(run), None) for _, run in engine.cancelled.runs())
    if state == "delayed":
        return _delayed(board, sheet)
    deferred = [(list(addition.lines), None) for addition in engine.ledger.deferred if state == "waiting"]
    problems = board.sheet.problems if state in ("held", "failed") else {}

    def notes(positions: Any) -> Callable[[int], dict[str, Any]]:
        return lambda index: {"problem": problems[positions[index]]} if positions[index] in problems else {}

    chunks = sheet.chunks(MARKS_OF[state])
    return itertools.chain(
        ((lines, notes(positions) if problems else None) for positions, lines in chunks), deferred
    )


def _delayed(board: Board, sheet: Sheet) -> Iterator[Run]:
    tries, firings, rows = dict(board.ledger.tries), dict(board.firings), list[tuple[float, int, bytes]]()
    for positions, lines in sheet.chunks(MARKS_OF["delayed"]):
        for position, line in zip(positions, lines, strict=True):
            firing = firings.get(position)
            retry = tries.get(firing.key if firing else key_of(line)) if tries else None
            rows.append(
                (
                    retry[1] if retry else firing.at if firing else split_options(line)[2].at or 0,
                    position,
                    line,
                )
            )
        yield [], None
    rows.sort()
    for start in range(0, len(rows), _PAGE_ROWS):
        page = rows[start : start + _PAGE_ROWS]
        yield [row[2] for row in page], lambda index, page=page: {"due": format_time(page[index][0])}  # type: ignore[misc]


def _pages(
    runs: dict[str, Iterator[Run]], selection: Selection, offset: int, limit: int | None
) -> Iterator[ListPage]:
    for state, state_runs in runs.items():
        for number, (lines, notes) in enumerate(state_runs, 1):
            chosen = range(len(lines)) if selection.is_everything else selection.indexes(lines)
            shown = chosen[offset : None if limit is None else offset + limit]
            offset = max(0, offset - len(chosen))
            if shown or not number % RUNS_PER_EMPTY_PAGE:
                extra = (
                    {str(row): note for row, index in enumerate(shown) if (note := notes(index))}
                    if notes
                    else {}
                )
                body = join_lines(lines if len(shown) == len(lines) else [lines[index] for index in shown])
                yield ListPage(state=state, notes=extra, body=body)
            if limit is not None and not (limit := limit - len(shown)):
                return
