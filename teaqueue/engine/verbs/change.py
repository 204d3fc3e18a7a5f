"""cancel, retry, front and tidy: the verbs that act on lines in the file."""

from teaqueue.core.joined import join_lines
from teaqueue.core.lease import Lease
from teaqueue.core.lines import keys_of
from teaqueue.core.marks import BACKOFF, FAILED, RUNNING, TOO_LONG, UNFINISHED
from teaqueue.engine.edit import Edit
from teaqueue.engine.engine import Engine
from teaqueue.engine.selection import Selection
from teaqueue.protocol.replies import Count
from teaqueue.protocol.requests import Cancel, Front, Retry, Tidy


def cancel(engine: Engine, request: Cancel) -> Count:
    board = engine.settled_board()
    chosen = Selection(request.choice).require().find(board.sheet, UNFINISHED)
    running = {position for position in chosen if board.sheet.mark(position) == RUNNING}
    stops_running = request.running
    # A cron line can go while its firing runs to the end.
    spared = set() if stops_running else running - board.firings.keys()
    lines = [line for position, line in chosen.items() if position not in spared]
    if lines:
        engine.rewriter.rewrite(Edit(remove=[position for position in chosen if position not in spared]))
        for lease, index in engine.ledger.lines_out() if stops_running else ():
            if board.busy[lease.keys[index]] in running:
                _stop_run(engine, lease, index)
        engine.follower.scheduler.close_lost(keys_of(lines))
        engine.cancelled.append(join_lines(lines))
        engine.history.add(engine.world.clock(), 0, "cancelled", "", "", 0, keys_of(lines))
    return Count(count=len(lines), running=len(spared))


def _stop_run(engine: Engine, lease: Lease, index: int) -> None:
    if lease.client in engine.clients.connected:
        engine.clients.tell_to_stop(lease.client, lease.id, [index])
        engine.ledger.detach([lease.keys[index]])  # Busy until the worker has really ended.
    else:
        engine.follower.scheduler.close(lease, [index])  # Its client learns of that when it comes back.


def retry(engine: Engine, request: Retry) -> Count:
    chosen = (
        Selection(request.choice).require().find(engine.follower.current_board().sheet, (FAILED, BACKOFF))
    )
    engine.follower.scheduler.revive(keys_of(list(chosen.values())), list(chosen))
    return Count(count=len(chosen))


def front(engine: Engine, request: Front) -> Count:
    movable = [mark for mark in UNFINISHED if mark not in (RUNNING, TOO_LONG)]
    if chosen := Selection(request.choice).require().find(engine.settled_board().sheet, movable):
        engine.rewriter.rewrite(Edit(to_front=list(chosen)))
    return Count(count=len(chosen))


def tidy(engine: Engine, request: Tidy) -> Count:
    return Count(count=engine.tidy())
