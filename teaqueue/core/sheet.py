"""One version of the queue file as a byte per line. The lines themselves stay in the file."""

import functools
import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Protocol

from teaqueue.core.lines import is_plain, split_lines, split_options
from teaqueue.core.options import DEFAULT_PRIORITY, Options

BLANK = 0
WAITING = tuple(range(10, 0, -1))  # The mark of a waiting line is its priority.
DELAYED, CRON, HELD, MALFORMED, TOO_LONG = range(11, 16)  # What the file alone can say.
BLOCKED, RUNNING, BACKOFF, FAILED, DONE, SKIPPED = range(16, 22)  # What has happened to the line.

# Each state that users see, with its marks, in the order that lines run.
MARKS_OF: dict[str, tuple[int, ...]] = {
    "running": (RUNNING,),
    "waiting": (BLOCKED, *WAITING),
    "delayed": (BACKOFF, DELAYED, CRON),
    "held": (HELD, MALFORMED),
    "failed": (FAILED, TOO_LONG),
    "done": (DONE, SKIPPED),
}
STATE_OF = {mark: state for state, marks in MARKS_OF.items() for mark in marks}
UNFINISHED = tuple(mark for mark, state in STATE_OF.items() if state != "done")

Chunk = tuple[Sequence[int], list[bytes]]


class Stale(Exception):
    """The file no longer has the bytes that this sheet was made from."""


class Source(Protocol):
    def lines_around(self, position: int) -> tuple[int, list[bytes]]:
        """A run of lines that includes this position, after the position of its first. May raise Stale."""


@functools.cache
def mask_of(*marks: int) -> bytes:
    """A table for `translate` that turns these marks into 1 and all others into 0."""
    return bytes(mark in marks for mark in range(256))


class Sheet:
    """A position is a physical line number, counted from 0."""

    def __init__(self, source: Source, trim: bool) -> None:
        self.source = source
        self.trim = trim
        self.marks = bytearray()
        self.listed = bytearray()  # The mark that a line returns to when nothing is happening to it.
        self.totals = [0] * (SKIPPED + 1)
        self.delays: list[tuple[float, int, int]] = []  # A heap of time, position and priority.
        self.problems: dict[int, str] = {}
        self.first_padded: int | None = None
        self._none_before = [0] * (SKIPPED + 1)

    def extend(self, data: bytes | None, count: int, now: float) -> None:
        """Add `count` physical lines. None stands for one line that is too long to hold."""
        if data is None:
            self.problems[len(self.marks)] = "it is over 16 MiB. Put the data in a file and list its name."
            marks = bytes([TOO_LONG])
        elif is_plain(data):
            marks = bytes([DEFAULT_PRIORITY]) * count
        else:
            lines = enumerate(split_lines(data, self.trim), len(self.marks))
            marks = bytes([self._classify(position, line, now) for position, line in lines])
        for mark in set(marks) if marks.count(marks[0]) < count else marks[:1]:
            self.totals[mark] += marks.count(mark)
        self.marks += marks
        self.listed += marks

    def _classify(self, position: int, line: bytes, now: float) -> int:
        text, _, options = split_options(line)
        stripped = text.strip()
        if not stripped and text is line:
            return BLANK
        if stripped and len(stripped) < len(text.rstrip(b"\r")) and self.first_padded is None:
            self.first_padded = position
        if options.problem or not stripped:
            self.problems[position] = options.problem or "there is no text before the options."
            return MALFORMED
        if options.hold:
            return HELD
        if options.cron:
            return CRON
        if options.at is not None and options.at > now:
            heapq.heappush(self.delays, (options.at, position, options.priority))
            return DELAYED
        return options.priority

    def wake(self, now: float) -> None:
        while self.delays and self.delays[0][0] <= now:
            _, position, priority = heapq.heappop(self.delays)
            self.listed[position] = priority
            if self.marks[position] == DELAYED:
                self.move([position], priority)

    def move(self, positions: Sequence[int], mark: int) -> None:
        if not positions:
            return
        marks, totals = self.marks, self.totals
        first, count = min(positions), len(positions)
        if count > 8 and max(positions) - first + 1 == count == marks.count(
            marks[first], first, first + count
        ):
            totals[marks[first]] -= count
            marks[first : first + count] = bytes([mark]) * count
        else:
            for position in positions:
                totals[marks[position]] -= 1
                marks[position] = mark
        totals[mark] += count
        self._none_before[mark] = min(self._none_before[mark], first)

    def count(self, marks: Iterable[int]) -> int:
        return sum(self.totals[mark] for mark in marks)

    def line(self, position: int) -> bytes:
        start, lines = self.source.lines_around(position)
        return lines[position - start]

    def options(self, position: int) -> Options:
        return split_options(self.line(position))[2]

    def chunks(self, wanted: Iterable[int], start: int = 0, span: int = 1 << 20) -> Iterator[Chunk]:
        """The positions and lines that have each mark in turn, in file order, at most `span` at a time."""
        for mark in wanted:
            if not self.totals[mark]:
                continue
            first = self._none_before[mark] = self.marks.find(mark, self._none_before[mark])
            if first < start:
                first = self.marks.find(mark, start)
            while first >= 0:
                base, lines = self.source.lines_around(first)
                stop = min(base + len(lines), first + span, len(self.marks))
                window, picked = self.marks[first:stop], lines[first - base : stop - base]
                if window.count(mark) == len(window):
                    yield range(first, stop), picked
                else:
                    mask = window.translate(mask_of(mark))
                    yield list(compress(range(first, stop), mask)), list(compress(picked, mask))
                first = self.marks.find(mark, stop) if self.totals[mark] else -1

    def frozen(self) -> "Sheet":
        """A copy that later results do not change, for a listing that takes its time."""
        copy = Sheet(self.source, self.trim)
        copy.marks, copy.totals = self.marks[:], self.totals[:]
        return copy
