"""facts.txt: what is known of attempts beyond the columns of history.tsv, which users' scripts rely on.

Each row is an offset in history.tsv, and JSON about the stretches of rows that follow there. Offsets only rise.
"""

import bisect
import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from teaqueue.core.fields import Fields
from teaqueue.core.joined import unjoin_lines
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths
from teaqueue.storage.text_log import TextLog

_STRETCHES_IN_ROW = 200
_STEP_BYTES = 2048
_LARGEST = 1 << 48
_PLACE_SIZES = {"output": 3, "rows": 2}
_dump = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

# The size of its rows, their start in ms, the CPU time in ms, the peak in KiB, and perhaps a dict of more.
Figures = Sequence[Any]


class Known(Fields):
    """About the rows of history.tsv from `start` up to `stop`."""

    start: int
    stop: int
    began_ms: int  # To tell that these are still the same rows.
    facts: dict[str, Any]


class HistoryFacts:
    def __init__(self, disk: Disk, paths: Paths) -> None:
        self.log = TextLog(disk, paths.in_state("facts.txt"))
        self._end: int | None = None

    def append(self, offset: int, stretches: Sequence[tuple[str, Figures]]) -> None:
        """Each stretch comes after its command."""
        if self._end is None:
            last = next(self.log.runs_backwards(), b"")
            self._end = max(
                (known.stop for row in unjoin_lines(last)[-1:] for known in _read(row)), default=0
            )
        if offset < self._end:  # The history has been cut or deleted.
            with contextlib.suppress(OSError):
                self.log.remove()
        rows, group = [], list[Figures]()
        for index, (command, stretch) in enumerate(stretches, 1):
            group.append(stretch)
            if index == len(stretches) or stretches[index][0] != command or len(group) == _STRETCHES_IN_ROW:
                rows.append(f"{offset} {_dump([command, group])}\n")
                offset, group = offset + sum(each[0] for each in group), []
        self.log.append("".join(rows).encode())
        self._end = offset

    def between(self, start: int, stop: int) -> list[Known]:
        """What is known about that part of the history, in order."""
        steps = range(0, self.log.size(), _STEP_BYTES)
        step = bisect.bisect_right(steps, start, key=lambda at: self._offset_after(at, stop)) - 1
        rows = list[bytes]()
        for offset, row in self._rows_after(steps[step] if step > 0 else 0):
            if offset >= stop:
                break
            if offset <= start:  # So those before it have ended, and need not be parsed.
                rows.clear()
            rows.append(row)
        return [known for row in rows for known in _read(row, range(start, stop))]

    def _offset_after(self, at: int, default: int) -> int:
        return next(self._rows_after(at), (default,))[0]

    def _rows_after(self, at: int) -> Iterator[tuple[int, bytes]]:
        """With the offsets that they are about. The row that `at` is in is left out, unless that is 0."""
        rest, is_whole = b"", not at
        while data := self.log.read(at, _STEP_BYTES):
            *rows, rest = (rest + data).split(b"\n")
            for row in rows:
                if is_whole and (digits := row[:20].partition(b" ")[0]).isdigit():
                    yield int(digits), row
                is_whole = True
            at += len(data)


def _read(row: bytes, part: range = range(_LARGEST)) -> list[Known]:
    """The stretches that reach into this part. Nothing for a row that a crash has torn, or that is damaged."""
    found = []
    try:
        digits, _, text = row.partition(b" ")
        offset, (command, stretches) = int(digits), json.loads(text)
        for size, began_ms, cpu_ms, peak_kib, *more in stretches:
            if type(size) is int and size >= 0 and (offset + size <= part.start or offset >= part.stop):
                offset += size
                continue
            if not (type(command) is str and _are_counts(size, began_ms, cpu_ms or 0, peak_kib or 0)):
                return []
            if more and not _is_more(*more):
                return []
            facts = {
                "command": command or None,
                "cpu_seconds": None if cpu_ms is None else cpu_ms / 1000,
                "peak_bytes": None if peak_kib is None else peak_kib * 1024,
                **dict(*more),
            }
            found.append(Known(offset, offset := offset + size, began_ms, facts))
    except (ValueError, TypeError, RecursionError):
        return []
    return found


def _are_counts(*values: Any) -> bool:
    return all(type(value) is int and 0 <= value < _LARGEST for value in values)


def _is_more(more: Any) -> bool:
    """The places of an attempt's output and rows, and the reason for a failure."""
    return type(more) is dict and all(
        len(value) == _PLACE_SIZES[name] and _are_counts(*value)
        if name in _PLACE_SIZES
        else type(value) is str
        for name, value in more.items()
    )
