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


class Unreachable(TeaqueueError):
    """No server answered."""


class WrongToken(TeaqueueError):
    """The server has another token."""


class TimedOut(TeaqueueError, TimeoutError):
    """A wait ended before the thing waited for."""


def explain(error: Exception) -> str:
    """An error in words, without Python's errno prefix."""
    if not isinstance(error, OSError):
        return str(error)
    reason = error.strerror or str(error) or type(error).__name__
    return f"{error.filename}: {reason}" if error.filename else reason
