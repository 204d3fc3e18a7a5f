"""history. It replies in pages, as `list` does."""

import itertools
from collections.abc import Iterator
from typing import Any

from stringzilla import contains

from teaqueue.core.joined import join_lines, unjoin_lines
from teaqueue.engine.attempts import Attempts, PlacedRow
from teaqueue.engine.engine import Engine
from teaqueue.engine.selection import Selection
from teaqueue.engine.verbs.listing import RUNS_PER_EMPTY_PAGE
from teaqueue.protocol.history import HistoryPage, ListHistory

_FAILURES = (b"failed", b"timeout", b"lost")
_PAGE_BYTES = 1024 * 1024


def history(engine: Engine, request: ListHistory) -> Iterator[HistoryPage]:
    """Rows of history.tsv: oldest first, or with `last` the newest so many, newest first."""
    if not engine.is_server:
        engine.follower.require_file()
    engine.flush()
    selection = Selection(request.choice)
    if engine.settings.no_history and request.output and request.last == 1 and selection.only_key:
        output = engine.outputs.latest(selection.only_key)
        return iter([HistoryPage(details=[output], body=b"")] if output else [])
    return _history_pages(engine, request, selection)


def _chosen_rows(offset: int, run: bytes, selection: Selection, only_failed: bool) -> list[PlacedRow]:
    if not selection.may_be_in(run) or (only_failed and not any(contains(run, word) for word in _FAILURES)):
        return []
    whole = unjoin_lines(run)
    starts = list(itertools.accumulate(map(len, whole), initial=offset))
    rows = [
        (starts[index] + index, fields)
        for index in selection.with_a_sign(whole)
        if len(fields := whole[index].split(b"\t", 6)) == 7 and fields[0][:1].isdigit()
    ]
    if only_failed:
        rows = [row for row in rows if row[1][2] in _FAILURES]
    return [rows[index] for index in selection.indexes([fields[6] for _, fields in rows])]


def _page(rows: list[PlacedRow], details: list[dict[str, Any]]) -> HistoryPage:
    return HistoryPage(details=details, body=join_lines([b"\t".join(fields) for _, fields in rows]))


def _history_pages(engine: Engine, request: ListHistory, selection: Selection) -> Iterator[HistoryPage]:
    log, last, attempts = engine.history.log, request.last, Attempts(engine, selection.only_key)
    for number, (offset, run) in enumerate(log.runs() if last is None else log.placed_runs_backwards(), 1):
        rows = _chosen_rows(offset, run, selection, request.failed)
        rows = rows if last is None else rows[::-1][:last]
        details, start, size = [], 0, 0
        for index, facts in enumerate(attempts.facts_of(rows) if request.facts or request.output else ()):
            details.append(attempts.details(rows[index][1], facts, request.output))
            if (
                size := size + sum(len(text) for text in details[-1].values() if type(text) is str)
            ) > _PAGE_BYTES:
                yield _page(rows[start : index + 1], details)
                details, start, size = [], index + 1, 0
        if rows or not number % RUNS_PER_EMPTY_PAGE:
            yield _page(rows[start:], details)
        if last is not None and not (last := last - len(rows)):
            return
