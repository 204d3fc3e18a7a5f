"""A queue's status, drawn for a terminal. Users' text goes in only through `_text`, so it is never markup."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from teaqueue.api.naming import command_for, name_of
from teaqueue.api.wording import client_facts, limit_facts, lines_with
from teaqueue.core.text import printable
from teaqueue.core.values import explain_exit, format_duration, plural
from teaqueue.net.finding import Target
from teaqueue.protocol.status import Status

if TYPE_CHECKING:
    from teaqueue.api.watching import Sight

_LINE_BEFORE_REASON = 36  # Characters.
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


def _timed(lines: Sequence[dict[str, Any]], rounded: Callable[[float], float] = int) -> list[list[Text]]:
    return [
        [
            _text(format_duration(rounded(line["seconds"])), "dim"),
            _text(line["host"], "blue"),
            _text(line["line"]),
        ]
        for line in lines
    ]


def progress_view(status: Status) -> RenderableType:
    shown = status.running_lines[:_RUNNING_IN_BAR]
    more = min(status.running, sum(client["running"] for client in status.clients)) - len(shown)
    rest = [_text(f"  and {more:,} more running", "dim")] if more > 0 else []
    return Group(_Progress(status, status.done_this_run), _rows(_timed(shown)), *rest)


def _sparkline(status: Status, width: int) -> Text:
    bars = status.chart[-max(1, width - 25) :]
    sparks = [
        (_SPARKS[round(count / max(bars) * 7)], "green") if count else (_SPARKS[0], "dim") for count in bars
    ]
    span = f"  last {format_duration(status.chart_seconds * len(bars))}" + " of the run" * bool(
        status.last_run
    )
    return Text.assemble(*sparks, _text(span, "dim"))


def _section(title: str, rows: list[list[Text]], room: int) -> list[RenderableType]:
    count = f"{room} of {len(rows):,}" if room < len(rows) else f"{len(rows):,}"
    return [Text(), Text.assemble((title, "bold"), (f" {count}", "dim")), _rows(rows[:room])]


def top_view(target: Target, sight: "Sight", width: int, room: int, only: set[str]) -> RenderableType:
    """`room` is the most rows for each list."""
    name, status = name_of(target), sight.status
    if status is None:
        return Group(_text(name, "bold"), Text(printable(sight.problem), "red"))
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
    parts += [Text(printable(wait), "cyan") for wait in status.passing_waits]
    for title, (kind, rows) in _lists(status).items():
        if kind in only or (rows and not only):
            parts += _section(title, rows, room)
    if "failed" in only and status.failed and not status.server:
        advice = f"The failures are from an earlier run. See: {command_for(target, 'history --failed')}"
        parts += [Text(), Text(printable(advice), "dim")]
    return Group(*parts)


def _lists(status: Status) -> dict[str, tuple[str, list[list[Text]]]]:
    """By its title, the rows of each list, after the flag that keeps it."""
    clients = [
        [
            _text(f"{client['running']}/{plural(client['slots'], 'slot')}", "dim"),
            _text(client["host"], "blue"),
            _text(
                "; ".join(
                    [
                        f"{client['done']:,} done, {client['failed']:,} failed",
                        *["benched"] * client["benched"],
                        *client_facts(client),
                    ]
                )
            ),
        ]
        for client in status.clients
    ]
    failures = [
        [
            _text(explain_exit(failure["outcome"], failure["exit"]), "red"),
            _text(failure["host"], "blue"),
            _text(printable(failure["line"], _LINE_BEFORE_REASON) if failure["reason"] else failure["line"])
            + _text(f"  {failure['reason']}" if failure["reason"] else "", "dim"),
        ]
        for failure in status.recent_failures
    ]
    return {
        "Clients": ("", clients),
        "Limits and barriers": ("", [[_text(name), _text(use, "dim")] for name, use in limit_facts(status)]),
        "Running": ("running", _timed(status.running_lines)),
        "Reasons for failed lines": (
            "failed",
            [[_text(lines_with(each), "red"), _text(each["reason"])] for each in status.reasons],
        ),
        "Recent failures": ("failed", failures),
        "Slowest lines": ("", [] if status.is_at_work else _timed(status.slowest_lines, float)),
    }
