"""add, redo and restore: the verbs that put lines in."""

import contextlib
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from teaqueue.core.board import Board
from teaqueue.core.joined import Joined, join_lines
from teaqueue.core.lines import (
    describe,
    fresh_id,
    given_id,
    key_of,
    keys_of,
    make_key,
    option_suffix,
    split_lines,
    split_options,
)
from teaqueue.core.marks import UNFINISHED
from teaqueue.core.records import Effects, remembering_requests
from teaqueue.core.sheet import Stale
from teaqueue.core.text import check_encoding
from teaqueue.engine.edit import Edit
from teaqueue.engine.engine import Engine
from teaqueue.engine.follower import EMPTY_SECONDS
from teaqueue.engine.verbs.replacing import any_has_a_name, plan_replacements
from teaqueue.engine.verbs.selection import Selection
from teaqueue.errors import Busy, Refused
from teaqueue.protocol.frames import ProtocolError
from teaqueue.protocol.replies import AddReply, Count
from teaqueue.protocol.requests import Add, Redo, Restore
from teaqueue.storage.blocks import blocks

_SHARED_BYTES = 64 * 1024


class _Outcome(NamedTuple):
    added: int
    replaced: int
    skipped: int
    lines: Sequence[bytes]  # As they were written, or as given if they were skipped.
    is_earlier: bool = False  # They went in before this request, or were there already.


def add(engine: Engine, request: Add) -> AddReply:
    lines, log_offset = _lines_in(request), engine.ledger.log_end.offset
    outcome = _put_in(engine, [request], lines, any_has_a_name(request.body))
    return _reply(engine, outcome, log_offset, followed_by=0)


def can_share_a_write(engine: Engine, request: Add) -> bool:
    """Whether this add only appends a few lines, and could be refused for nothing that is its own fault."""
    body, request_id = request.body, request.request_id
    return (
        not (request.front or request.unique)
        and request_id is not None
        and request_id not in engine.ledger.requests
        and not engine.settings.unique
        and len(body) <= _SHARED_BYTES
        and _is_lines(body)
        and not any_has_a_name(body)
    )


def add_together(engine: Engine, requests: Sequence[Add]) -> list[AddReply]:
    """Adds that `can_share_a_write`, each with a name of its own, for the syncs of one."""
    lines, log_offset = Joined(b"".join(request.body for request in requests)), engine.ledger.log_end.offset
    _put_in(engine, requests, lines, has_names=False)
    replies, left = [], len(lines)
    for own in map(_lines_in, requests):
        left -= len(own)
        replies.append(_reply(engine, _Outcome(len(own), 0, 0, own), log_offset, followed_by=left))
    return replies


def _reply(engine: Engine, outcome: _Outcome, log_offset: int, followed_by: int) -> AddReply:
    key, hint = None, None
    if len(outcome.lines) == 1:
        key = key_of(split_lines(outcome.lines[0] + b"\n", engine.settings.trim)[0])
        hint = _hint(engine, key, followed_by)
    return AddReply(
        added=outcome.added,
        replaced=outcome.replaced,
        skipped=outcome.skipped,
        log_offset=0 if outcome.is_earlier else log_offset,
        hint=hint,
        body=b"" if key is None else key + b"\n",
    )


def _hint(engine: Engine, key: bytes, followed_by: int) -> list[str | int] | None:
    """Where the line that was just appended is, so that asking about it needs no search."""
    if not engine.is_server:
        return None
    engine.follower.follow()
    sheet = engine.follower.board.sheet
    position = len(sheet.marks) - 1 - followed_by
    with contextlib.suppress(Stale):  # The line is in, so nothing may refuse the request now.
        if engine.follower.is_current and position >= 0 and key_of(sheet.line(position)) == key:
            return [engine.follower.generation, position]
    return None


def redo(engine: Engine, request: Redo) -> Count:
    selection = Selection(request.choice).require()
    engine.recorder.check_log(engine.follower.board_if_any)
    chosen = (split_options(key) for batch in engine.recorder.whole_log() for key in selection.filter(batch))
    keys = dict.fromkeys(make_key(text, given_id(line_id)) for text, line_id, _ in chosen)
    if keys:
        _put_in(engine, [Add(body=b"", request_id=request.request_id)], list(keys), has_names=False)
    return Count(count=len(keys))


def restore(engine: Engine, request: Restore) -> Count:
    """Put lines back exactly as a backup has them, in the given state."""
    lines, state = list(_lines_in(request)), request.state
    _open_for_adding(engine, needs_board=True)
    if state == "done":
        engine.ledger.archive(keys := keys_of(lines))
        engine.recorder.note_done(keys)
        engine.recorder.commit(engine.follower.board)
        engine.recorder.move_checkpoint(engine.follower.board)
    elif state == "cancelled":
        engine.cancelled.append(join_lines(lines))
    elif lines:
        engine.appender.append(lines)
        if state == "failed":
            engine.ledger.fail(keys_of(lines))
            engine.follower.outdate()
    return Count(count=len(lines))


def _is_lines(body: bytes) -> bool:
    return b"\0" not in body and body[-1:] in (b"", b"\n")


def _lines_in(request: Add | Restore) -> Joined:
    if not _is_lines(request.body):
        raise ProtocolError("lines must each end with a newline, and have no NUL.")
    return Joined(request.body)


def _open_for_adding(engine: Engine, needs_board: bool) -> Board | None:
    disk, paths, follower = engine.world.disk, engine.paths, engine.follower
    if disk.stamp(paths.queue) is None:
        if follower.is_loaded:
            follower.follow()
            if engine.world.clock() - (follower.missing_since or 0) < EMPTY_SECONDS:
                raise Busy(f"{paths.shown} is being saved. Try again in a moment.")
        engine.appender.create()
    if not disk.is_writable(paths.queue):
        raise Refused(f"{paths.shown} is read-only. Make it writable to add lines.")
    if not (needs_board or follower.is_loaded or engine.recorder.has_entries() or engine.ledger.leases):
        reader = disk.open(paths.queue)  # With nothing to count, adding need not read the whole queue.
        for _, _, data in blocks(reader, 0, reader.stamp().size):
            check_encoding(data or b"", paths.shown, is_start=True)
            break
        return None
    board = follower.current_board()
    if not board.is_settled and board.misses_lines():
        raise Busy(f"another program is refilling {paths.shown}. Try again when it ends.")
    return board


def _put_in(engine: Engine, requests: Sequence[Add], lines: Sequence[bytes], has_names: bool) -> _Outcome:
    unique, front = requests[0].unique, requests[0].front
    ids = [request.request_id for request in requests if request.request_id]
    if ids and ids[0] in engine.ledger.requests:  # The reply to it was lost.
        return _Outcome(len(lines), 0, 0, lines, is_earlier=True)
    effects: Effects = [remembering_requests(ids)] if ids else []
    given = lines
    board = _open_for_adding(engine, bool(unique or front or has_names or engine.settings.unique))
    edit = Edit()
    if board:
        if unique:
            lines = [
                line for line, is_new in zip(lines, _are_new(engine, board, lines), strict=True) if is_new
            ]
        if has_names:
            lines = plan_replacements(engine, board, lines, edit)
        if engine.settings.unique and not unique:
            pairs = zip(lines, _are_new(engine, board, lines), strict=True)
            lines = [line if is_new else _with_fresh_id(engine, line) for line, is_new in pairs]
            for place, line in edit.replace.items():
                if not all(engine.recorder.logged().lacks([key_of(line)])):
                    edit.replace[place] = _with_fresh_id(engine, line)
        _ensure_own_run(engine, board, lines)
    replacements = list(edit.replace.values())
    if front:
        edit.prepend, edit.remove, edit.replace = [*replacements, *lines], [*edit.remove, *edit.replace], {}
    elif board and not edit.remove and all(board.sheet.line(p) == line for p, line in edit.replace.items()):
        edit.replace = {}
    if edit:
        edit.append = [] if front else lines
        engine.rewriter.rewrite(edit, effects)
    elif lines:
        engine.appender.append(lines, effects, is_request=True)
    skipped = len(given) - len(lines) - len(replacements)
    written = [*replacements, *lines] if replacements else lines
    return _Outcome(len(lines), len(replacements), skipped, written or given, is_earlier=not written)


def _keys_as_served(engine: Engine, lines: Sequence[bytes]) -> list[bytes]:
    return keys_of(split_lines(join_lines(lines), trim=True) if engine.settings.trim else list(lines))


def _are_new(engine: Engine, board: Board, lines: Sequence[bytes]) -> list[bool]:
    """For each line, whether it is in neither file nor earlier in this list."""
    fresh = list(dict.fromkeys(keys := _keys_as_served(engine, lines)))
    for known in (engine.recorder.logged(), board.keys.current()):
        fresh = list(compress(fresh, known.lacks(fresh)))
    unclaimed = dict.fromkeys(fresh, True)
    return [unclaimed.pop(key, False) for key in keys]


def _with_fresh_id(engine: Engine, line: bytes) -> bytes:
    """So that --unique does not skip a line that the user has asked for again."""
    options = describe(line)
    if "cron" in options:  # Each firing has an id of its own already.
        return line
    del options["line"]
    options["id"] = fresh_id(options.get("id"), engine.world.token())
    return split_options(line)[0] + option_suffix(options)


def _ensure_own_run(engine: Engine, board: Board, lines: Sequence[bytes]) -> None:
    """A run that began before the line was added must not count for it."""
    ledger = engine.ledger
    if board.unplaced or ledger.lost:
        keys = set(_keys_as_served(engine, lines))
        board.detach(board.unplaced & keys)
        lost = keys & ledger.lost.keys()
        for _, chunk in board.sheet.chunks(UNFINISHED if lost else ()):
            lost.difference_update(keys_of(chunk))  # A late result will count for that copy.
        engine.follower.scheduler.close_lost(lost)
