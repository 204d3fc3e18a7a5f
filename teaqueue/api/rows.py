"""What `list` returns."""

import os
from collections import namedtuple
from typing import TYPE_CHECKING, Any

from teaqueue.core.options import LineOptions
from teaqueue.core.text import encode

if TYPE_CHECKING:  # A type checker cannot follow fields that are computed.

    class Line(LineOptions):
        """A named tuple of a line's text, its state, its options, and then `due` and `problem`."""

        line: str = ""
        state: str = ""
        at: str | None = None  # type: ignore[assignment]
        due: str | None = None  # When a delayed line may start.
        problem: str | None = None  # Why a line cannot run as it is written.
        is_listed: bool = False
        aim: str | None = None

else:
    _DEFAULTS = {name: option.default for name, option in LineOptions.declared().items()}
    _Fields = namedtuple(
        "Line", ["line", "state", *_DEFAULTS, "due", "problem"], defaults=[*_DEFAULTS.values(), None, None]
    )

    class Line(_Fields):
        # Not fields, so they take no part in comparing. They tell a verb which copy of the line is meant.
        is_listed = False
        aim = None  # The engine's name for that copy. None if the line has left the file.


def for_python(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON is always UTF-8, but a program gets a line as it would get a file's name."""
    return fields | {"line": os.fsdecode(encode(fields["line"]))}
