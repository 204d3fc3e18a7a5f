"""How teaqueue tells the user things: its exceptions, and messages. Each names the cause and the fix."""

from collections.abc import Callable
from typing import Literal

# An alert is worth showing even to somebody who only ran a verb.
Level = Literal["detail", "info", "warning", "alert"]
Say = Callable[[Level, str], None]


def say_nothing(level: Level, text: str) -> None:
    pass


class TeaqueueError(Exception):
    """The base of all the others."""


class Refused(TeaqueueError):
    """The input or the request is not acceptable. Nothing was changed."""


class Busy(Refused):
    """The queue file is being written by someone else. The same request may work later."""


class HasNul(Refused):
    """What should be lines of text has NUL bytes, which may be what ends its items."""


class Unreachable(TeaqueueError):
    """No server answered."""


class WrongToken(TeaqueueError):
    """The server has another token."""


class TimedOut(TeaqueueError, TimeoutError):
    """A wait ended before the thing waited for."""


class Failed(TeaqueueError):
    """An item of `map` has no result."""

    def __init__(self, item: object, index: int, reason: str, trace: str = "") -> None:
        super().__init__(item, index, reason, trace)
        self.item = item
        self.index = index  # Its place among the items.
        self.reason = reason  # The last line of the traceback, or what else became of it.
        self.trace = trace

    def __str__(self) -> str:
        return f"the item {self.item!r:.80} (index {self.index}) has failed: {self.reason}"


class NotKept(TeaqueueError):
    """An output was cut or dropped, or was never more than a description of the value."""


def explain(error: Exception) -> str:
    """An error in words, without Python's errno prefix."""
    if not isinstance(error, OSError):
        return str(error)
    reason = error.strerror or str(error) or type(error).__name__
    return f"{error.filename}: {reason}" if error.filename else reason
