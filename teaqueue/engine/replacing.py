"""Which lines an add replaces: those with the same id, or the same text and schedule."""

from collections.abc import Iterable, Sequence

from teaqueue.core.board import Board, name_of
from teaqueue.core.joined import join_lines, runs_of, unjoin_lines
from teaqueue.core.lines import MARKER, given_id, has_options, key_of, split_options
from teaqueue.core.marks import RUNNING, TOO_LONG, UNFINISHED
from teaqueue.core.scheduler import Scheduler
from teaqueue.core.text import encode
from teaqueue.engine.edit import Edit
from teaqueue.engine.selection import Selection
from teaqueue.protocol.requests import Choice

_REPLACEABLE = tuple(mark for mark in UNFINISHED if mark != TOO_LONG)


def any_has_a_name(body: bytes, request_ids: Iterable[str] = ()) -> bool:
    """An id that is the name of its request is fresh, and so names no other line."""
    for request_id in request_ids if has_options(body) else ():
        own = b"%b id=%b" % (MARKER, encode(request_id))
        body = body.replace(own + b"\n", b"\n").replace(own + b" ", MARKER + b" ")
    return has_options(body) and any(name_of(line) for run in runs_of(body) for line in unjoin_lines(run))


def _lines_named(board: Board, named: dict[bytes, bytes]) -> dict[int, bytes]:
    ids = [given_id(split_options(line)[1]) for line in named.values()]
    selection = Selection(Choice(ids=tuple(ids) if all(ids) else ()))
    if (not selection.is_quick or board.names.pays_off()) and all(board.names.current().lacks(list(named))):
        return {}
    found = (selection if selection.is_quick else Selection(Choice())).each(board.sheet, _REPLACEABLE)
    return {position: line for position, line in found if MARKER in line and name_of(line) in named}


def namesakes(board: Board, lines: Sequence[bytes]) -> dict[bytes, bytes]:
    """The unfinished lines that have the name of one of these, by that name."""
    named = (
        {name: line for line in lines if (name := name_of(line))} if has_options(join_lines(lines)) else {}
    )
    return {name_of(line): line for line in _lines_named(board, named).values()} if named else {}


def plan_replacements(scheduler: Scheduler, lines: Sequence[bytes], edit: Edit) -> list[bytes]:
    """Returns the lines that replace none."""
    board = scheduler.board
    named = {name: line for line in lines if (name := name_of(line))}  # Of two with one name, the last wins.
    replaced, removed = set(), []
    for position, old in _lines_named(board, named).items():
        if board.sheet.mark(position) == RUNNING and position not in board.firings:
            continue
        if (name := name_of(old)) in replaced:
            removed.append(position)
        else:
            edit.replace[position] = named[name]
            replaced.add(name)
    edit.remove = removed
    old_keys = [key_of(board.sheet.line(position)) for position in edit.replace]
    scheduler.revive(old_keys, list(edit.replace))
    kept = []
    for line in lines:
        if not (name := name_of(line)):
            kept.append(line)
        elif name not in replaced:
            kept.append(named[name])
            replaced.add(name)
    return kept
