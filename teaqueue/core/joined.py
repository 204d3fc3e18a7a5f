"""Many lines in one bytes object, each ending in a newline, as messages and teaqueue's own files have them."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stringzilla import count

_RUN_BYTES = 128 * 1024


class Joined(Sequence[bytes]):
    """Lines as `join_lines` gives them, split only if somebody looks. Split, they take three times the memory."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @functools.cached_property
    def _lines(self) -> list[bytes]:
        return unjoin_lines(self.data)

    def __len__(self) -> int:
        return int(count(self.data, b"\n"))

    def __bool__(self) -> bool:
        return b"\n" in self.data

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._lines)

    def __getitem__(self, index: Any) -> Any:
        return self._lines[index]


def join_lines(lines: Iterable[bytes]) -> bytes:
    return lines.data if type(lines) is Joined else b"\n".join([*lines, b""])


def unjoin_lines(data: bytes) -> list[bytes]:
    """The inverse of `join_lines`, for what teaqueue wrote itself. An unterminated rest is dropped."""
    return data.split(b"\n")[:-1]


def runs_of(data: bytes) -> Iterator[bytes]:
    """The data in pieces that each end with a line, for work that would take much memory in one go."""
    start = 0
    while start < len(data):
        stop = data.find(b"\n", start + _RUN_BYTES) + 1 or len(data)
        yield data[start:stop]
        start = stop
