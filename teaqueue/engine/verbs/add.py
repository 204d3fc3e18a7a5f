"""add, redo and restore: the verbs that put lines in."""

from teaqueue.core.board import Board, name_of
from teaqueue.core.ledger import Sequel
from teaqueue.core.lines import (
    MARKER,
    check_encoding,
    describe,
    fresh_id,
    given_id,
    has_options,
    join_lines,
    key_of,
    keys_of,
    make_key,
    option_suffix,
    split_lines,
    split_options,
)
from teaqueue.core.sheet import RUNNING, TOO_LONG, UNFINISHED
from teaqueue.engine.edit import Edit
from teaqueue.engine.engine import Engine
from teaqueue.engine.follower import EMPTY_SECONDS
from teaqueue.engine.verbs.selection import Selection
from teaqueue.errors import Busy, Refused
from teaqueue.protocol.frames import Message, ProtocolError
from teaqueue.storage.blocks import blocks

_REPLACEABLE = tuple(mark for mark in UNFINISHED if mark != TOO_LONG)


def add(engine: Engine, request: Message) -> Message:
    lines = _lines_in(request)
    log_offset = engine.ledger.log_end.offset
    counts, lines = _put_in(engine, request, lines)
    if len(lines) != 1:
        return Message("ok", counts)
    key = key_of(split_lines(lines[0], engine.settings.trim)[0])
    return Message("ok", counts | {"log_offset": log_offset, "hint": _hint(engine, key)}, key + b"\n")


def redo(engine: Engine, request: Message) -> Message:
    selection = Selection(request).require()
    engine.books.check_log()
    chosen = (split_options(key) for batch in engine.books.whole_log() for key in selection.filter(batch))
    keys = dict.fromkeys(make_key(text, given_id(line_id)) for text, line_id, _ in chosen)
    if keys:
        _put_in(engine, request, list(keys), may_replace=False)
    return Message("ok", {"count": len(keys)})


def restore(engine: Engine, request: Message) -> Message:
    """Put lines back exactly as a backup has them, in the given state."""
    lines, state = _lines_in(request), request.need("state", str)
    _open_for_adding(engine, needs_board=True)
    if state == "done":
        engine.ledger.record("archive", keys := keys_of(lines))
        engine.books.note_done(keys)
        engine.books.commit()
        engine.books.move_checkpoint()
    elif state == "cancelled":
        engine.cancelled.append(join_lines(lines))
    elif lines:
        engine.appender.append(lines)
        if state == "failed":
            engine.ledger.record("fail", keys_of(lines))
            engine.scheduler.needs_recount = True
    return Message("ok", {"count": len(lines)})


def _lines_in(request: Message) -> list[bytes]:
    if b"\0" in request.body or request.body[-1:] not in (b"", b"\n"):
        raise ProtocolError("lines must each end with a newline, and have no NUL.")
    return request.lines()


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
    if not (needs_board or follower.is_loaded or engine.books.has_entries() or engine.ledger.leases):
        reader = disk.open(paths.queue)  # With nothing to count, adding need not read the whole queue.
        for _, _, data in blocks(reader, 0, reader.stamp().size):
            check_encoding(data or b"", paths.shown, is_start=True)
            break
        return None
    board = follower.current_board()
    if not board.settled and board.misses_lines():
        raise Busy(f"another program is refilling {paths.shown}. Try again when it ends.")
    return board


def _put_in(
    engine: Engine, request: Message, lines: list[bytes], may_replace: bool = True
) -> tuple[dict[str, object], list[bytes]]:
    """Returns the counts, and the lines as they were written, or as given if they were skipped."""
    unique, front = request.maybe("unique", bool), request.maybe("front", bool)
    request_id = request.maybe("request", str)
    if request_id in engine.ledger.requests:  # The reply to it was lost.
        return {"added": len(lines), "replaced": 0, "skipped": 0}, lines
    sequel: Sequel = [("requests", {"ids": [request_id]})] if request_id else []
    given = lines
    names = list(map(name_of, lines)) if may_replace and has_options(request.body) else []
    board = _open_for_adding(engine, bool(unique or front or any(names) or engine.settings.unique))
    edit = Edit()
    if board:
        if unique:
            lines = [
                line for line, is_new in zip(lines, _are_new(engine, board, lines), strict=True) if is_new
            ]
        if any(names):
            lines = _plan_replacements(engine, board, lines, edit)
        if engine.settings.unique and not unique:
            pairs = zip(lines, _are_new(engine, board, lines), strict=True)
            lines = [line if is_new else _with_fresh_id(engine, line) for line, is_new in pairs]
            for position, line in edit.replace.items():
                if key_of(line) in engine.books.logged():
                    edit.replace[position] = _with_fresh_id(engine, line)
        _ensure_own_run(engine, board, lines)
    replacements = list(edit.replace.values())
    if front:
        edit.prepend, edit.remove, edit.replace = [*replacements, *lines], [*edit.remove, *edit.replace], {}
    elif board and not edit.remove and all(board.sheet.line(p) == line for p, line in edit.replace.items()):
        edit.replace = {}
    if edit:
        edit.append = [] if front else lines
        engine.rewriter.rewrite(edit, sequel)
    elif lines:
        engine.appender.append(lines, sequel)
    counts = {
        "added": len(lines),
        "replaced": len(replacements),
        "skipped": len(given) - len(lines) - len(replacements),
    }
    return dict(counts), [*replacements, *lines] or given


def _keys_as_served(engine: Engine, lines: list[bytes]) -> list[bytes]:
    return keys_of(split_lines(join_lines(lines), trim=True) if engine.settings.trim else lines)


def _are_new(engine: Engine, board: Board, lines: list[bytes]) -> list[bool]:
    """For each line, whether it is in neither file nor earlier in this list."""
    logged, listed, keys = engine.books.logged(), board.keys.current(), _keys_as_served(engine, lines)
    first = {key: index for index, key in reversed(list(enumerate(keys)))}
    return [first[key] == index and key not in logged and key not in listed for index, key in enumerate(keys)]


def _with_fresh_id(engine: Engine, line: bytes) -> bytes:
    """So that --unique does not skip a line that the user has asked for again."""
    options = describe(line)
    if "cron" in options:  # Each firing has an id of its own already.
        return line
    del options["line"]
    options["id"] = fresh_id(options.get("id"), engine.world.token())
    return split_options(line)[0] + option_suffix(options)


def _plan_replacements(engine: Engine, board: Board, lines: list[bytes], edit: Edit) -> list[bytes]:
    """Returns the lines that replace none."""
    named = {name: line for line in lines if (name := name_of(line))}  # Of two with one name, the last wins.
    known, replaced = board.names.current(), set()
    if any(name in known for name in named):
        removed = []
        for positions, chunk in board.sheet.chunks(_REPLACEABLE):
            for position, old in zip(positions, chunk, strict=True):
                is_free = board.sheet.marks[position] != RUNNING or position in board.firings
                if MARKER in old and (name := name_of(old)) in named and is_free:
                    if name in replaced:
                        removed.append(position)
                    else:
                        edit.replace[position] = named[name]
                        replaced.add(name)
        edit.remove = removed
        old_keys = [key_of(board.sheet.line(position)) for position in edit.replace]
        engine.scheduler.revive(old_keys, list(edit.replace))
    kept = []
    for line in lines:
        if not (name := name_of(line)):
            kept.append(line)
        elif name not in replaced:
            kept.append(named[name])
            replaced.add(name)
    return kept


def _ensure_own_run(engine: Engine, board: Board, lines: list[bytes]) -> None:
    """A run that began before the line was added must not count for it."""
    ledger = engine.ledger
    if board.orphans or ledger.lost:
        keys = set(_keys_as_served(engine, lines))
        if disowned := board.orphans & keys:
            ledger.record("disown", list(disowned))
            board.orphans -= disowned
        lost = keys & ledger.lost.keys()
        for _, chunk in board.sheet.chunks(UNFINISHED if lost else ()):
            lost.difference_update(keys_of(chunk))  # A late result will count for that copy.
        engine.scheduler.close_lost(lost)


def _hint(engine: Engine, key: bytes) -> list[str | int] | None:
    """Where the line that was just appended is, so that asking about it needs no search."""
    if not engine.is_server:
        return None
    engine.follower.follow()
    sheet = engine.scheduler.board.sheet
    last = len(sheet.marks) - 1
    is_last = engine.follower.is_current and last >= 0 and key_of(sheet.line(last)) == key
    return [engine.follower.generation, last] if is_last else None
