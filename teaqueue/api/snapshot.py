"""All that is known of one item, at one moment."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from teaqueue.api.outputs import Output
from teaqueue.core.fields import Fields


class Progress(NamedTuple):
    fraction: float | None
    text: str


class Times(NamedTuple):
    """In ISO 8601. The start and the end are those of the last attempt."""

    added: str | None = None
    started: str | None = None
    ended: str | None = None


class Snapshot(Fields):
    line: str
    id: str | None
    state: str
    meta: Mapping[str, str]
    attempts: int = 0  # With one that is running.
    times: Times = Times()
    progress: Progress | None = None  # While it runs, and has told of any.
    kept: Output | None = None  # Of the last attempt that has ended.

    @property
    def result(self) -> Any:
        """The handler's value, as JSON has it, or what the worker printed. None until done. May raise NotKept."""
        return self.kept.value() if self.kept and self.state == "done" else None

    @property
    def output(self) -> str | None:
        """The same as text, for the last attempt. None before any has ended. May raise NotKept."""
        return self.kept.text() if self.kept else None

    @property
    def error(self) -> str | None:
        """The last attempt's traceback, or the end of its stderr. None before any has ended."""
        return self.kept.error() if self.kept else None
