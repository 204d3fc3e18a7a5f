"""get: what has become of the line with an id. It needs no board, so its cost does not grow with the queue."""

import itertools
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from teaqueue.core.failures import Failure
from teaqueue.core.lease import OUT, Lease
from teaqueue.core.lines import given_id, key_of, split_lines, split_options
from teaqueue.engine.attempts import Attempts, PlacedRow
from teaqueue.engine.engine import Engine
from teaqueue.protocol.items import Found, Get
from teaqueue.storage.added import parse_added
from teaqueue.storage.history import parse_row
from teaqueue.storage.id_index import Source
from teaqueue.storage.outputs import DROPPED, NO_OUTPUT, Output

_SLICE_SECONDS = 0.1  # A server indexes for so long, and then sees to its clients.
_ENDINGS = (b"done", b"cancelled")
_ATTEMPTS = (b"done", b"failed", b"timeout", b"lost", b"postponed")


def get(engine: Engine, request: Get) -> Found:
    if engine.is_server:
        engine.follower.follow()  # So that the ledger knows of any edit.
    engine.flush()
    paths = {
        "queue": engine.paths.queue,
        "done": engine.recorder.entries.log.path,
        "history": engine.history.log.path,
        "cancelled": engine.cancelled.path,
        "added": engine.added.log.path,
    }
    files = {name: Source(path) for name, path in paths.items()}
    began, clock = engine.world.clock(), engine.world.clock

    def is_late() -> bool:
        return engine.is_server and abs(clock() - began) > _SLICE_SECONDS

    if (rows := engine.ids.find(request.id, files, is_late)) is None:
        return Found(is_ready=False)
    found = _Story(engine, request.id, rows).found(request.output)
    has_output = found.last and found.last["outcome"] == "done" and not found.last.get("is_output_dropped")
    if not request.output or found.state != "done" or has_output:
        return found
    if (output := _untraced_output(engine, request.id, key_of(found.body), is_late)) is None:
        return Found(is_ready=False)
    fields: dict[str, Any] = found._asdict()
    fields["last"] = {"outcome": "done"} | output
    return Found(**fields)


def _untraced_output(engine: Engine, line_id: str, key: bytes, is_late: Callable[[], bool]) -> Output | None:
    """For a success that the history does not lead to: there is none, or a crash took its last rows. None if late."""
    if (results := engine.recorder.results) and results.file:
        from teaqueue.core import result_rows

        if engine.ledger.unsaved:
            engine.commit()
        source = Source(results.file.path, result_rows.BEFORE_ID, result_rows.id_in)
        if (rows := engine.ids.find(line_id, {"results": source}, is_late)) is None:
            return None
        for offset, row in reversed(rows["results"]):
            if result_rows.find_value(row, key):
                return Attempts(engine).result((offset, len(row) + 1), key)
    # Without a history, a success that left nothing is the usual case, and not a loss.
    return (engine.outputs.latest(key) or NO_OUTPUT) if engine.settings.no_history else DROPPED


class _Story:
    """All that the files and the ledger have about one id."""

    def __init__(self, engine: Engine, line_id: str, rows: dict[str, list[tuple[int, bytes]]]) -> None:
        self._engine, self._ledger, self._id = engine, engine.ledger, line_id
        rules = engine.settings.rules()
        listed = [row for _, row in rows["queue"] if not (rules.skips_comments and row.startswith(b"#"))]
        deferred = (line for addition in engine.ledger.deferred for line in addition.lines)
        self._listed = split_lines(b"\n".join([*listed, *filter(self._has_id, deferred)]), rules.trims)
        self._entries = [(offset, key_of(row)) for offset, row in rows["done"]]
        self._cancelled = [row for _, row in rows["cancelled"]]
        self._added = list(filter(None, (parse_added(row) for _, row in rows["added"])))
        self._history = [(offset, row.split(b"\t", 6)) for offset, row in rows["history"] if _is_row(row)]

    def _has_id(self, line: bytes) -> bool:
        return self._id in (line_id := split_options(line)[1], given_id(line_id))

    def _is_unfinished(self, key: bytes) -> bool:
        """As a board would count the copies of this one key."""
        ledger = self._ledger
        offsets = [offset for offset, entry in self._entries if entry == key]
        entries = sum(offset >= ledger.checkpoint.offset for offset in offsets) - ledger.spent.get(key, 0)
        entries += ledger.carried.count(key) + ledger.unlogged.count(key) + ledger.dropped.get(key, 0)
        return list(map(key_of, self._listed)).count(key) > entries and not (
            self._engine.settings.unique and offsets
        )

    def _lease_of(self, key: bytes) -> Lease | None:
        world, is_server = self._engine.world, self._engine.is_server
        for lease in self._ledger.leases.values():
            is_out = key in lease.keys and any(
                lease.keys[index] == key and lease.runs[index] not in self._ledger.detached
                for index in lease.indexes(OUT)
            )
            if is_out and (is_server or not world.is_gone(lease.client.partition("/")[0])):
                return lease
        return None

    def _state_in_file(self, line: bytes) -> str:
        key, options, now = key_of(line), split_options(line)[2], self._engine.world.clock()
        if key in self._ledger.failed:
            return "failed"
        if options.hold or options.problem:
            return "held"
        due = max(options.at or 0, self._ledger.tries.get(key, (0, 0.0))[1])
        return "delayed" if options.cron or due > now else "waiting"

    def _line_and_state(self) -> tuple[bytes, str] | None:
        if unfinished := [line for line in self._listed if self._is_unfinished(key_of(line))]:
            return unfinished[-1], self._state_in_file(unfinished[-1])
        known = [*self._listed, *(line for _, line in self._added)]
        if self._history:
            *_, outcome, _, _, _, key = self._history[-1][1]
            # Unless a line that was added later has gone without a trace. `redo` adds one under a fresh id.
            if outcome in _ENDINGS and (not self._added or key == key_of(self._added[-1][1])):
                return self._with_options(key), "done" if outcome == b"done" else "cancelled"
        entries = [*(key for _, key in self._entries), *filter(self._has_id, self._ledger.unlogged)]
        if not (line := (known or entries or self._cancelled or [b""])[-1]):
            return None
        if key_of(line) in entries or self._listed:
            return self._with_options(key_of(line)), "done"
        # Deleted in an editor, unless the log has forgotten it.
        return line, "done" if self._engine.settings.forget and not self._cancelled else "cancelled"

    def _with_options(self, key: bytes) -> bytes:
        lines = itertools.chain(
            reversed(self._listed), (line for _, line in reversed(self._added)), reversed(self._cancelled)
        )
        return next((line for line in lines if key_of(line) == key), key)

    def _own_rows(self, key: bytes, state: str, added_at: float | None) -> list[PlacedRow]:
        """The history of this line, and not of an earlier one with the same key."""
        rows = [row for row in self._history if row[1][6] == key]
        has_own_end = state in ("done", "cancelled", "failed")
        ends = [
            index
            for index, (_, fields) in enumerate(rows[:-1] if has_own_end else rows, 1)
            if fields[2] in _ENDINGS
        ]
        rows = rows[max(ends, default=0) :]
        # The last is its own whatever the client's clock says.
        return [
            row
            for row in rows
            if (has_own_end and row is rows[-1]) or _times_of(row)[1] >= (added_at or 0) - 0.002
        ]

    def found(self, with_output: bool) -> Found:
        if (known := self._line_and_state()) is None:
            return Found()
        (line, state), key = known, key_of(known[0])
        if lease := self._lease_of(key):
            state = "running"
        added_at = next((time for time, added in reversed(self._added) if key_of(added) == key), None)
        rows = self._own_rows(key, state, added_at)
        attempts = [row for row in rows if row[1][2] in _ATTEMPTS]
        started_at = lease.at if lease else _times_of(attempts[-1])[0] if attempts else None
        ended_at = _times_of(rows[-1])[1] if rows and state in ("done", "cancelled", "failed") else None
        last = self._details(attempts[-1], with_output) if attempts else None
        if last is None and with_output and self._engine.settings.no_history and state == "failed":
            failure = self._ledger.failures.get(key, Failure())
            last = failure._asdict() | (self._engine.outputs.latest(key) or NO_OUTPUT)
        return Found(True, state, line, added_at, started_at, ended_at, len(attempts) + bool(lease), last)

    def _details(self, row: PlacedRow, with_output: bool) -> dict[str, Any]:
        attempts, columns = Attempts(self._engine, row[1][6]), parse_row(b"\t".join(row[1])) or {}
        details = attempts.details(row[1], facts := attempts.facts_of([row])[0], with_output)
        if with_output and self._engine.recorder.results and not facts and columns["outcome"] == "done":
            details |= DROPPED  # A power cut took the facts, which say where its result is.
        return {name: columns[name] for name in ("outcome", "exit", "host")} | details


def _is_row(row: bytes) -> bool:
    return bool(re.match(rb"[0-9]{4}-[0-9-]{5}T[0-9:.]{12}Z\t", row) and parse_row(row))


def _times_of(row: PlacedRow) -> tuple[float, float]:
    start = datetime.fromisoformat(row[1][0].decode()).timestamp()
    return start, start + float(row[1][1])
