"""What the API returns."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from teaqueue.core.options import DEFAULT_PRIORITY
from teaqueue.core.text import encode
from teaqueue.core.values import STATES, format_duration, format_rate


class Status(NamedTuple):
    queue: str
    server: bool
    paused: bool
    settings: dict[str, Any]  # The flags of the running server.
    waiting: int
    delayed: int
    held: int
    running: int
    done: int  # All of done.txt.
    failed: int
    cancelled: int
    done_this_run: int
    rate: float  # Lines a second.
    seconds_left: float | None
    advice: list[str]
    clients: list[dict[str, Any]]
    running_lines: list[dict[str, Any]]
    recent_failures: list[dict[str, Any]]
    chart_seconds: int
    chart: list[int]  # The lines finished in each `chart_seconds`, oldest first.

    def __repr__(self) -> str:
        return f"Status({', '.join(f'{name}={getattr(self, name)!r}' for name in (*STATES, 'advice'))}, ...)"

    @property
    def healthy(self) -> bool:
        return not self.advice

    @property
    def left(self) -> int:
        return self.waiting + self.delayed + self.held + self.running

    @property
    def pace(self) -> str:
        """In a few words, how it is going."""
        if self.paused or not self.server:
            return "paused" if self.paused else "stopped"
        if self.seconds_left is not None and self.clients:
            return f"{format_rate(self.rate)}, {format_duration(max(1, self.seconds_left))} left"
        return "working" if self.running else "no client" if self.waiting and not self.clients else "idle"


class Line(NamedTuple):
    line: str
    state: str
    id: str | None = None
    priority: int = DEFAULT_PRIORITY
    at: str | None = None
    timeout: float | None = None
    retries: int | None = None
    hold: bool = False
    cron: str | None = None
    meta: Mapping[str, str] = {}
    due: str | None = None  # When a delayed line may start.
    problem: str | None = None  # Why a line cannot run as it is written.


class PastAttempt(NamedTuple):
    line: str
    start: str
    seconds: float
    outcome: str
    exit: int | str | None
    host: str
    attempt: int
    id: str | None = None
    stdout: str | None = None
    stderr: str | None = None


class Added(NamedTuple):
    added: int
    replaced: int
    skipped: int


class Counts(NamedTuple):
    """What one call of `work` did."""

    done: int
    failed: int


def for_python(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON is always UTF-8, but a program gets a line as it would get a file's name."""
    return fields | {"line": os.fsdecode(encode(fields["line"]))}
