"""The kinds of value that an option can have. Each reads what a flag, a line or a Python caller gives."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from teaqueue.core.values import parse_duration, parse_rate

if TYPE_CHECKING:
    from datetime import timedelta

    Duration = float | str | timedelta
else:  # It is only for annotations, and most commands have no other use for datetime.
    Duration = object

Value = TypeVar("Value", covariant=True)
_MOST_DIGITS = 9


class MustBe(Exception):
    """What a value should have been, as the end of a sentence. `Option.read` makes a refusal of it."""


class Kind(Generic[Value]):
    def __init__(self, metavar: str, read: Callable[[Any], Value], write: Callable[[Any], str] = str) -> None:
        self.metavar = metavar  # What stands for the value in help and in the manual.
        self.read = read
        self.write = write  # From a value that has been read to text that reads as the same.


def as_text(value: object) -> str:
    """A float has no exponent, which none of the readers takes."""
    if isinstance(value, bool | Mapping | list):
        raise MustBe("a number or text")
    return f"{value:f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)


def seconds_of(duration: Duration) -> float:
    if hasattr(duration, "total_seconds"):
        duration = duration.total_seconds()
    return parse_duration(f"{duration:f}" if isinstance(duration, float) else str(duration))


def _read_switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise MustBe("true or false")
    return value


def _read_rate(value: object) -> float:
    """A number is lines a second."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf:
        return float(value)
    return parse_rate(str(value))


def _read_labels(value: object) -> dict[str, str]:
    import json

    if not isinstance(value, Mapping):
        raise MustBe("a mapping of names to values")
    return {
        str(key): label if isinstance(label, str) else json.dumps(label, default=str)
        for key, label in value.items()
        if label is not None
    }


def whole_number(lowest: int, highest: int | None = None, metavar: str = "N") -> Kind[int]:
    def read(value: object) -> int:
        digits = as_text(value)
        is_number = digits.isascii() and digits.isdigit()
        if is_number and len(digits) <= _MOST_DIGITS and lowest <= int(digits) <= (highest or math.inf):
            return int(digits)
        most = highest or (is_number and len(digits) > _MOST_DIGITS and 10**_MOST_DIGITS - 1)
        limits = f" from {lowest} to {most:,}" if most else f", {lowest} or more"
        raise MustBe(f"a whole number{limits}")

    return Kind(metavar, read)


def one_of(*words: str) -> Kind[str]:
    def read(value: object) -> str:
        if not (isinstance(value, str) and value in words):
            raise MustBe(f"{', '.join(words[:-1])} or {words[-1]}")
        return value

    return Kind("|".join(words), read)


SWITCH = Kind("", _read_switch)
LABELS = Kind("KEY=VALUE", _read_labels)
DURATION = Kind("DUR", seconds_of, "{:f}".format)
RATE = Kind("N/DUR", _read_rate, lambda rate: f"{rate:f}/s" if rate >= 1 else f"1/{1 / rate:f}s")
