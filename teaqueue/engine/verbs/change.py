"""cancel, put_back, retry, front and tidy: the verbs that act on lines in the file."""

import contextlib
from collections.abc import Collection

from teaqueue.core.board import Board, name_of
from teaqueue.core.joined import join_lines, unjoin_lines
from teaqueue.core.lease import Lease
from teaqueue.core.lines import key_of, keys_of
from teaqueue.core.marks import BACKOFF, BLANK, FAILED, RUNNING, STATE_OF, TOO_LONG, UNFINISHED, Mark, mask_of
from teaqueue.core.records import Addition, Effects, remembering_requests
from teaqueue.engine.appender import Askers
from teaqueue.engine.copies import find_copies, former_place
from teaqueue.engine.edit import Edit
from teaqueue.engine.engine import Engine
from teaqueue.engine.reasons import group_of
from teaqueue.engine.selection import Selection
from teaqueue.errors import Refused
from teaqueue.protocol.replies import Count
from teaqueue.protocol.requests import Cancel, Choice, Front, PutBack, Retry, Tidy

_REPEATED = Count(count=0, repeated=True)


def _choose(
    engine: Engine, board: Board, choice: Choice, marks: Collection[Mark]
) -> tuple[dict[int, bytes], list[str] | None]:
    """The chosen lines that have one of these marks, by position, and what has become of any other aimed at."""
    sheet, file = board.sheet, engine.follower.file
    if choice.aims is None:
        return Selection(choice).require().find(file, marks), None
    chosen, missed = {}, []
    for position in find_copies(engine.ledger, file, unjoin_lines(choice.body), choice.aims):
        if position is not None and sheet.mark(position) in marks:
            chosen[position] = sheet.line(position)
        else:
            missed.append("gone" if position is None else STATE_OF[sheet.mark(position)])
    return chosen, missed


def _remembering(request_id: str | None) -> Effects:
    return [remembering_requests([request_id])] if request_id else []


def cancel(engine: Engine, request: Cancel) -> Count:
    if request.request_id in engine.ledger.requests:
        return _REPEATED
    board = engine.settled_board()
    chosen, missed = _choose(engine, board, request.choice, UNFINISHED)
    running = {position for position in chosen if board.sheet.mark(position) == RUNNING}
    stops_running = request.running
    # A cron line can go while its firing runs to the end.
    spared = set() if stops_running else running - board.firings.keys()
    lines = [line for position, line in chosen.items() if position not in spared]
    if lines:
        edit = Edit(remove=[position for position in chosen if position not in spared])
        engine.rewriter.rewrite(edit, _remembering(request.request_id))
        for lease, index in engine.ledger.lines_out() if stops_running else ():
            if board.busy[lease.runs[index]] in running:
                _stop_run(engine, lease, index)
        _forget_failures(engine, board, chosen)
        engine.follower.scheduler.close_lost(keys_of(lines))
        engine.cancelled.append(join_lines(lines))
        engine.history.add(engine.world.clock(), 0, "cancelled", "", "", 0, keys_of(lines))
        if running and stops_running:
            # On the old board, a run that succeeds before it is stopped would pay for a twin.
            with contextlib.suppress(OSError):
                engine.follower.follow()
    return Count(count=len(lines), running=len(spared), missed=missed)


def _forget_failures(engine: Engine, board: Board, removed: dict[int, bytes]) -> None:
    """Or the next board would lay them on the twins that are left."""
    marks = {position: board.sheet.mark(position) for position in removed}
    if failed := [removed[position] for position, mark in marks.items() if mark == FAILED]:
        engine.ledger.unfail(keys_of(failed))
    if retrying := [board.retrying_as(position) for position, mark in marks.items() if mark == BACKOFF]:
        engine.ledger.forget(retrying)


def _stop_run(engine: Engine, lease: Lease, index: int) -> None:
    if lease.client in engine.clients.connected:
        engine.clients.tell_to_stop(lease.client, lease.id, [index])
        engine.ledger.detach([lease.runs[index]])  # Busy until the worker has really ended.
    else:
        engine.follower.scheduler.close(lease, [index])  # Its client learns of that when it comes back.


def put_back(engine: Engine, request: PutBack) -> Count:
    """A cancelled line returns with its options, to its place if that is known, or else to the end."""
    if request.request_id in engine.ledger.requests:
        return _REPEATED
    board = engine.settled_board()
    cancelled = [line for _, run in engine.cancelled.runs() for line in unjoin_lines(run)]
    if not (indexes := Selection(Choice(exact=True, body=request.body)).require().indexes(cancelled)):
        return Count(count=0)
    # Rows only move up, as others are put back.
    index = max((row for row in indexes if request.row is None or row <= request.row), default=indexes[0])
    line = cancelled.pop(index)
    if (name := name_of(line)) and _is_taken(board, name):
        raise Refused("another line has taken its id or its schedule since. Cancel that one first.")
    place = former_place(engine.ledger, line, cancelled[index:].count(line))
    staying = board.sheet.marks.translate(mask_of(BLANK, *(mark for mark in UNFINISHED if mark != TOO_LONG)))
    # Under --unique it may need a fresh id, which only an add gives it.
    if place is None or engine.settings.unique:
        engine.add(Addition([line]), Askers([request.request_id] if request.request_id else []))
    else:
        place = (staying + b"\1").find(1, min(place, len(staying)))
        engine.rewriter.rewrite(Edit(insert={place: line}), _remembering(request.request_id))
    _replace_cancelled(engine, cancelled)
    return Count(count=1)


def _is_taken(board: Board, name: bytes) -> bool:
    """The catalog also has the names of lines that have finished since it was made."""
    return not all(board.names.current().lacks([name])) and any(
        name in map(name_of, lines) for _, lines in board.sheet.chunks(UNFINISHED)
    )


def _replace_cancelled(engine: Engine, lines: list[bytes]) -> None:
    disk, log = engine.world.disk, engine.cancelled
    try:
        disk.remove(new := log.path + ".new")
        disk.create(new, [join_lines(lines)])
        disk.rename(new, log.path)
    except OSError:  # The line is back, so nothing may refuse the request now.
        return
    log.count()  # While it is still shorter, which is how the count learns that it must start afresh.


def retry(engine: Engine, request: Retry) -> Count:
    if request.request_id in engine.ledger.requests:
        return _REPEATED
    marks = (FAILED,) if request.only_failed else (FAILED, BACKOFF)
    chosen, missed = _choose(engine, engine.follower.current_board(), request.choice, marks)
    if request.reason is not None:
        chosen = {
            p: line for p, line in chosen.items() if group_of(engine.ledger, key_of(line)) == request.reason
        }
    engine.follower.scheduler.revive(keys_of(list(chosen.values())), list(chosen))
    engine.ledger.take_effect(_remembering(request.request_id) if chosen else [])
    return Count(count=len(chosen), missed=missed)


def front(engine: Engine, request: Front) -> Count:
    if request.request_id in engine.ledger.requests:
        return _REPEATED
    movable = [mark for mark in UNFINISHED if mark not in (RUNNING, TOO_LONG)]
    chosen, missed = _choose(engine, engine.settled_board(), request.choice, movable)
    if chosen:
        engine.rewriter.rewrite(Edit(to_front=list(chosen)), _remembering(request.request_id))
    return Count(count=len(chosen), missed=missed)


def tidy(engine: Engine, request: Tidy) -> Count:
    return Count(count=engine.tidy())
