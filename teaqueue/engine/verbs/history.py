"""history. It replies in pages, as `list` does."""

from collections.abc import Iterator

from stringzilla import contains

from teaqueue.core.joined import join_lines, unjoin_lines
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
    return _history_pages(engine, request, Selection(request.choice))


def _chosen_rows(run: bytes, selection: Selection, only_failed: bool) -> list[list[bytes]]:
    if not selection.may_be_in(run) or (only_failed and not any(contains(run, word) for word in _FAILURES)):
        return []
    whole = unjoin_lines(run)
    likely = map(whole.__getitem__, selection.with_a_sign(whole))
    rows = [fields for row in likely if len(fields := row.split(b"\t", 6)) == 7 and row[:1].isdigit()]
    if only_failed:
        rows = [fields for fields in rows if fields[2] in _FAILURES]
    return [rows[index] for index in selection.indexes([fields[6] for fields in rows])]


def _history_pages(engine: Engine, request: ListHistory, selection: Selection) -> Iterator[HistoryPage]:
    log, last = engine.history.log, request.last
    find_output = engine.outputs.finder(selection.only_key) if request.output else None
    runs = (run for _, run in log.runs()) if last is None else log.runs_backwards()
    for number, run in enumerate(runs, 1):
        rows = _chosen_rows(run, selection, request.failed)
        rows = rows if last is None else rows[::-1][:last]
        outputs, start, size = [], 0, 0
        for stop, fields in enumerate(rows if find_output else (), 1):
            assert find_output
            outputs.append(output := find_output(fields[6], fields[0].decode(errors="replace")))
            if (size := size + sum(map(len, output.values()))) > _PAGE_BYTES:
                yield HistoryPage(details=outputs, body=join_lines(map(b"\t".join, rows[start:stop])))
                outputs, start, size = [], stop, 0
        if rows or not number % RUNS_PER_EMPTY_PAGE:
            yield HistoryPage(details=outputs, body=join_lines(map(b"\t".join, rows[start:])))
        if last is not None and not (last := last - len(rows)):
            return
