"""add, redo and restore: the verbs that put lines in."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence

from teaqueue.core.joined import Joined, join_lines
from teaqueue.core.lines import (
    filled_lines,
    given_id,
    key_of,
    keys_of,
    make_key,
    split_lines,
    split_options,
    with_options,
)
from teaqueue.core.marks import DONE
from teaqueue.core.records import HAS_FIRST, Addition
from teaqueue.engine.adder import Added
from teaqueue.engine.appender import NOBODY, Askers
from teaqueue.engine.engine import Engine
from teaqueue.engine.replacing import any_has_a_name
from teaqueue.engine.selection import Selection
from teaqueue.errors import Refused
from teaqueue.protocol.frames import ProtocolError
from teaqueue.protocol.replies import AddReply, Count
from teaqueue.protocol.requests import Add, Redo, Restore
from teaqueue.storage.blocks import blocks

_SHARED_BYTES = 64 * 1024


def add(engine: Engine, request: Add) -> AddReply:
    addition, log_offset = (
        Addition(_lines_in(request), request.front, request.unique),
        engine.ledger.log_end.offset,
    )
    engine.follower.layouts.refuse_open_rows(addition.lines)
    added = engine.add(addition, _askers([request]))
    return _reply(engine, added, log_offset, None if request.front else _length(engine) - 1)


def _askers(requests: Sequence[Add | Redo], are_local: bool = False) -> Askers:
    return Askers([request.request_id for request in requests if request.request_id], are_local)


def can_share_a_write(engine: Engine, request: Add) -> bool:
    """Whether this add only appends a few lines, and could be refused for nothing that is its own fault."""
    body, request_id = request.body, request.request_id
    return (
        not (request.front or request.unique)
        and request_id is not None
        and request_id not in engine.ledger.requests
        and not (engine.settings.unique or engine.settings.header or engine.settings.colsep)
        and len(body) <= _SHARED_BYTES
        and _is_lines(body)
        and not any_has_a_name(body, [request_id])
    )


def add_together(engine: Engine, requests: Sequence[Add], are_local: bool) -> list[AddReply]:
    """Adds that `can_share_a_write`, each with a name of its own, for the syncs of one. Call `see_added` next."""
    lines, log_offset = Joined(b"".join(request.body for request in requests)), engine.ledger.log_end.offset
    _, is_seen = engine.add_maybe_unseen(Addition(lines), _askers(requests, are_local))
    replies, position = [], _length(engine) - (len(lines) if is_seen else 0)
    for own in map(_lines_in, requests):
        replies.append(_reply(engine, Added(count := len(own), 0, 0, own), log_offset, position))
        position += count
    return replies


def _length(engine: Engine) -> int:
    return len(engine.follower.board.sheet.marks) if engine.follower.is_loaded else 0


def _reply(engine: Engine, outcome: Added, log_offset: int, position: int | None) -> AddReply:
    """`position` is where a single line most likely is, so that asking about it needs no search."""
    key, hint = None, None
    if len(outcome.lines) == 1:
        key = key_of(split_lines(outcome.lines[0] + b"\n", engine.settings.trim)[0])
        if position is not None and engine.is_server and not engine.ledger.deferred:
            hint = [engine.follower.generation, position]
    return AddReply(
        added=outcome.added,
        replaced=outcome.replaced,
        skipped=outcome.skipped,
        log_offset=0 if outcome.is_earlier else log_offset,
        hint=hint,
        body=b"" if key is None else key + b"\n",
    )


def redo(engine: Engine, request: Redo) -> Count:
    selection = Selection(request.choice).require()
    if engine.settings.header:
        raise Refused(
            f"redo would add second copies of rows to {engine.paths.shown}, which is a table. With no server "
            f"running, delete them from {engine.recorder.entries.log.path}. Or run with another --done."
        )
    engine.recorder.entries.check_log(engine.follower.board_if_any)
    chosen = (
        split_options(key) for batch in engine.recorder.entries.whole_log() for key in selection.filter(batch)
    )
    keys = dict.fromkeys(make_key(text, given_id(line_id)) for text, line_id, _ in chosen)
    if keys:
        lines = _as_first_listed(engine, keys) if request.choice.all else list(keys)
        engine.add(Addition(lines), _askers([request]))
    return Count(count=len(keys))


def _as_first_listed(engine: Engine, keys: Iterable[bytes]) -> list[bytes]:
    """In the order and with the options that they had, as far as that is still known."""
    unlisted, lines = dict.fromkeys(keys), []
    versions: list[Iterable[list[bytes]]] = []
    if first := engine.rewriter.first_version():
        runs = blocks(first, 0, first.stamp().size)
        versions.append(filled_lines(data or b"", engine.settings.trim) for _, _, data in runs)
    with contextlib.suppress(Refused):  # The file may be missing, which the add will see to.
        finished = (run for _, run in engine.follower.current_board().sheet.chunks([DONE]))
        versions.insert(len(versions) if engine.ledger.note(HAS_FIRST) else 0, finished)
    for run in itertools.chain.from_iterable(versions):
        for key, line in zip(keys_of(run), run, strict=True):
            if key in unlisted and not (options := split_options(line)[2]).cron:
                del unlisted[key]
                # It has run since, so whatever held it then was taken off.
                lines.append(
                    key if options.problem else with_options(line, hold=None) if options.hold else line
                )
    return [*lines, *unlisted]


def restore(engine: Engine, request: Restore) -> Count:
    """Put lines back exactly as a backup has them, in the given state."""
    lines, state = list(_lines_in(request)), request.state
    engine.adder.prepare_file()
    board = engine.settled_board()
    if state == "done":
        engine.ledger.archive(keys := keys_of(lines))
        engine.recorder.entries.note_done(keys)
        engine.recorder.commit(board)
        engine.recorder.entries.move_checkpoint(board)
    elif state == "cancelled":
        engine.cancelled.append(join_lines(lines))
    elif lines:
        engine.add(Addition(lines, as_is=True), NOBODY)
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
