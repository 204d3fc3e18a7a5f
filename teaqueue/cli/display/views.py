"""A queue's status, drawn for a terminal. Users' text goes in only through `_text`, so it is never markup."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from teaqueue.api.naming import command_for, name_of
from teaqueue.core.text import printable
from teaqueue.core.values import explain_exit, format_duration, plural
from teaqueue.net.finding import Target
from teaqueue.protocol.status import Status

_RUNNING_IN_BAR = 4
_SPARKS = "▁▂▃▄▅▆▇█"


def _text(content: object, style: str = "") -> Text:
    return Text(printable(str(content)), style, no_wrap=True, overflow="ellipsis")


def _rows(rows: Iterable[Sequence[Text]]) -> RenderableType:
    """Aligned columns, the first to the right. Only the last gives way on a narrow terminal."""
    table = [list(row) for row in rows]
    for column in range(len(table[0]) - 1 if table else 0):
        width = min(24, max(row[column].cell_len for row in table))
        for row in table:
            row[column].align("left" if column else "right", width)
    return Group(*(Text("  ", no_wrap=True, overflow="ellipsis").join([Text(), *row]) for row in table))


class _Progress:
    def __init__(self, status: Status, done: int) -> None:
        self._status = status
        self._done = done

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        status, finished = self._status, self._done + self._status.failed
        parts = [
            _text(f"{self._done:,} done", "green"),
            _text(f"{status.failed:,} failed", "red" if status.failed else ""),
            _text(f"{status.left:,} left"),
        ]
        words, pace = Text(", ", no_wrap=True, overflow="ellipsis").join(parts), _text(status.pace, "cyan")
        room = options.max_width - words.cell_len - pace.cell_len - 4
        bar = ProgressBar(
            finished + status.left or 1, finished, complete_style="green", finished_style="green"
        )
        grid = Table.grid(padding=(0, 2))
        if room >= 8:
            grid.add_column(width=min(room, 40))
            grid.add_row(bar, words, pace)
            yield grid
        else:
            grid.add_column(width=max(1, options.max_width - pace.cell_len - 2))
            grid.add_row(bar, pace)
            yield from (grid, words)


def _running(lines: Sequence[dict[str, Any]]) -> RenderableType:
    return _rows(
        [
            _text(format_duration(int(line["seconds"])), "dim"),
            _text(line["host"], "blue"),
            _text(line["line"]),
        ]
        for line in lines
    )


def progress_view(status: Status) -> RenderableType:
    shown = status.running_lines[:_RUNNING_IN_BAR]
    more = min(status.running, sum(client["running"] for client in status.clients)) - len(shown)
    rest = [_text(f"  and {more:,} more running", "dim")] if more > 0 else []
    return Group(_Progress(status, status.done_this_run), _running(shown), *rest)


def _sparkline(status: Status, width: int) -> Text:
    bars = status.chart[-max(1, width - 14) :]
    sparks = [
        (_SPARKS[round(count / max(bars) * 7)], "green") if count else (_SPARKS[0], "dim") for count in bars
    ]
    return Text.assemble(*sparks, _text(f"  last {format_duration(status.chart_seconds * len(bars))}", "dim"))


def _section(title: str, rows: RenderableType, shown: int, total: int) -> list[RenderableType]:
    count = f"{shown} of {total:,}" if shown < total else f"{total:,}"
    return [Text(), Text.assemble((title, "bold"), (f" {count}", "dim")), rows]


def top_view(target: Target, status: Status | str, width: int, room: int, only: set[str]) -> RenderableType:
    """`status` is text when it could not be had. `room` is the most rows for each list."""
    name = name_of(target)
    if isinstance(status, str):
        return Group(_text(name, "bold"), Text(printable(status), "red"))
    others = [
        f"{getattr(status, state):,} {state}"
        for state in ("waiting", "running", "delayed", "held", "cancelled")
        if getattr(status, state)
    ]
    heading = Text("  ", no_wrap=True, overflow="ellipsis").join(
        [_text(name, "bold"), _text(", ".join(others), "dim")]
    )
    parts: list[RenderableType] = [heading, _Progress(status, status.done)]
    if any(status.chart):
        parts.append(_sparkline(status, width))
    parts += [Text(printable(advice), "yellow") for advice in status.advice]
    if status.clients and not only:
        clients = [
            [
                _text(f"{client['running']}/{plural(client['slots'], 'slot')}", "dim"),
                _text(client["host"], "blue"),
                _text(
                    f"{client['done']:,} done, {client['failed']:,} failed"
                    + (", benched" if client["benched"] else "")
                ),
            ]
            for client in status.clients[:room]
        ]
        parts += _section("Clients", _rows(clients), len(clients), len(status.clients))
    if "running" in only or (status.running_lines and not only):
        lines = status.running_lines
        parts += _section("Running", _running(lines[:room]), len(lines[:room]), len(lines))
    if "failed" in only and status.failed and not status.recent_failures:
        advice = f"The failures are from an earlier run. See: {command_for(target, 'history --failed')}"
        parts.append(Text(printable(advice), "dim"))
    elif "failed" in only or (status.recent_failures and not only):
        failures = [
            [
                _text(explain_exit(failure["outcome"], failure["exit"]), "red"),
                _text(failure["host"], "blue"),
                _text(failure["line"]),
            ]
            for failure in status.recent_failures[:room]
        ]
        parts += _section("Recent failures", _rows(failures), len(failures), len(status.recent_failures))
    return Group(*parts)
