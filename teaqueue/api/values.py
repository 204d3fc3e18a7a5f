"""What the API returns."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from teaqueue.core.options import DEFAULT_PRIORITY
from teaqueue.core.text import encode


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
