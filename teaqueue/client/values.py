"""A line's value for the results file, in the two forms that a client has it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from teaqueue.core.fields import Fields
from teaqueue.protocol.work import Result

PIECE_BYTES = 256 * 1024  # A value over this goes ahead of its report, in pieces.
TOO_LARGE = "too large"  # The status of a run whose result is over the limit.
TOO_LARGE_REASON = b"Its result is over 64 MiB. Write it to a file instead, as --out does.\n"


class LargeValue(NamedTuple):
    size: int  # Of the result, which is what the limit is for.
    pieces: Callable[[], Iterator[bytes]]  # It is called again after a lost connection.

    @classmethod
    def of(cls, value: bytes) -> "LargeValue":
        starts = range(0, len(value), PIECE_BYTES)
        return cls(len(value), lambda: (value[start : start + PIECE_BYTES] for start in starts))


Value = bytes | LargeValue


def size_of(values: Sequence[Value]) -> int:
    if LargeValue not in map(type, values):
        return sum(map(len, values))
    return sum(value.size if isinstance(value, LargeValue) else len(value) for value in values)


class Upload(Fields):
    """Results that are reported once their large values have gone ahead."""

    results: list[Result]
    values: dict[int, LargeValue]  # By the index of the result, whose first line it is for.
