"""What every kind of runner needs to call a handler: its arguments, and its setup."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from teaqueue.core.columns import Layout
from teaqueue.errors import TeaqueueError

Handler = Callable[..., Any]  # It gets the line or a list of lines, and then what `setup` has made, if any.
Setup = Callable[[], Any]


class Calling(NamedTuple):
    handler: Handler
    setup: Setup | None = None
    batch: int | None = None
    as_json: bool = False
    show: Callable[[bytes], object] | None = None  # Gets each value as JSON, where the server keeps none.


class SetupFailed(TeaqueueError):
    def __init__(self, trace: bytes) -> None:
        super().__init__(f"setup has failed, so no more lines are taken.\n{trace.decode().rstrip()}")


def reader(as_json: bool, layout: Layout) -> Callable[[bytes], Any]:
    """A row becomes a dict, by the header's names or else by the numbers from 1."""
    if as_json or layout.is_json:
        from teaqueue.client.handlers.exact_json import loads

        return loads
    if not layout.has_columns:
        return os.fsdecode
    if layout.appends and layout.width == 1:  # The values of a single `:::`.
        return lambda text: os.fsdecode(layout.split(text)[0])

    def read_row(text: bytes) -> dict[str | int, str]:
        row: dict[str | int, str] = {}
        for index, field in enumerate(layout.split(text)):
            name = layout.names[index] if layout.names else ""
            row[name if name and name not in row else index + 1] = os.fsdecode(field)
        return row

    return read_row


def with_setup(handler: Handler, made: object) -> Callable[[Any], Any]:
    return lambda argument: handler(argument, made)
