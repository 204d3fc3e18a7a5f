"""One version of the queue file as a byte per line. The lines themselves stay in the file."""

import heapq
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, repeat
from typing import Protocol

from teaqueue.core.lines import is_plain, option_words, split_lines, split_options
from teaqueue.core.marks import (
    BLANK,
    CRON,
    DELAYED,
    HELD,
    MALFORMED,
    MARKS,
    MARKS_OF,
    TOO_LONG,
    WAITING,
    Mark,
    mask_of,
    may_become,
)
from teaqueue.core.options import DEFAULT_PRIORITY, Options, parse_options

Chunk = tuple[Sequence[int], list[bytes]]


class Stale(Exception):
    """The file no longer has the bytes that this sheet was made from."""


class Source(Protocol):
    def lines_around(self, position: int) -> tuple[int, list[bytes]]:
        """A run of lines that includes this position, after the position of its first. May raise Stale."""


def _mark_of(options: Options, now: float) -> Mark:
    if options.problem:
        return MALFORMED
    if options.hold:
        return HELD
    if options.cron:
        return CRON
    return DELAYED if options.at is not None and options.at > now else MARKS[options.priority]


class Sheet:
    """A position is a physical line number, counted from 0."""

    def __init__(self, source: Source, trim: bool) -> None:
        self.source = source
        self.trim = trim
        self.marks = bytearray()
        self.totals = [0] * len(MARKS)  # How many lines have each mark.
        self.delays: list[tuple[float, int, Mark]] = []  # A heap of time, position and priority.
        self.problems: dict[int, str] = {}
        self.first_padded: int | None = None
        self._first_late_problem: str | None = None
        self.barriers: list[int] = []
        self.is_particular = False  # Some line has needs, takes several slots, or is a barrier.
        # If it is a list, it gets the lines that begin to wait.
        self.returned: list[Sequence[int]] | None = None
        # The marks as the file gives them, up to the last that is not the default.
        self._listed = bytearray()
        self._none_before = [0] * len(MARKS)  # For each mark, a position before which no line has it.

    def extend(self, data: bytes | None, count: int, now: float) -> None:
        """Add `count` physical lines. None stands for one line that is too long to hold."""
        if data is None:
            self.problems[len(self.marks)] = "it is over 16 MiB. Put the data in a file and list its name."
            marks = bytes([TOO_LONG])
        elif is_plain(data):
            marks = bytes([DEFAULT_PRIORITY]) * count
        elif count == 1:
            marks = bytes([self._classify(len(self.marks), split_lines(data, self.trim)[0], now)])
        else:
            marks = self._classify_all(data, now)
        if marks.count(DEFAULT_PRIORITY) == count:
            self.totals[DEFAULT_PRIORITY] += count
        else:
            for mark in set(marks):
                self.totals[mark] += marks.count(mark)
            self._listed += bytes([DEFAULT_PRIORITY]) * (len(self.marks) - len(self._listed)) + marks
        self.marks += marks

    def _classify_all(self, data: bytes, now: float) -> bytes:
        """Options that several lines share are looked at once."""
        words, shared = option_words(data, self.trim), dict[bytes | None, Mark]()
        for each, times in Counter(words).items():
            if (
                each is not None
                and times > 1
                and (options := parse_options(each)).id is None
                and not options.barrier
            ):
                shared[each] = _mark_of(options, now)
                self.is_particular |= bool(options.needs or options.slots > 1)
        marks = bytearray(map(shared.get, words, repeat(MALFORMED)))
        if 1 in (needs_a_look := marks.translate(mask_of(MALFORMED, DELAYED))):
            for index, line in compress(enumerate(split_lines(data, self.trim)), needs_a_look):
                marks[index] = self._classify(len(self.marks) + index, line, now)
        return bytes(marks)

    def _classify(self, position: int, line: bytes, now: float) -> Mark:
        text, _, options = split_options(line)
        stripped = text.strip()
        if not stripped and text is line:
            return BLANK
        if stripped and len(stripped) < len(text.rstrip(b"\r")) and self.first_padded is None:
            self.first_padded = position
        mark = _mark_of(options, now) if stripped else MALFORMED
        self.is_particular |= bool(options.barrier or options.needs or options.slots > 1)
        if options.barrier and not options.cron:
            self.barriers.append(position)
        if mark == MALFORMED:
            self.problems[position] = (
                options.problem or "there is no text before the options. Write the work first."
            )
        elif mark == DELAYED:
            heapq.heappush(self.delays, (options.at or 0, position, MARKS[options.priority]))
        return mark

    def mark(self, position: int) -> Mark:
        return MARKS[self.marks[position]]

    def listed(self, position: int) -> Mark:
        """The mark that a line returns to when nothing is happening to it."""
        return MARKS[self._listed[position] if position < len(self._listed) else DEFAULT_PRIORITY]

    def wake(self, now: float) -> None:
        while self.delays and self.delays[0][0] <= now:
            _, position, priority = heapq.heappop(self.delays)
            self._listed[position] = priority
            if self.marks[position] == DELAYED:
                self.move([position], priority)

    def move(self, positions: Sequence[int], mark: Mark) -> None:
        if not positions:
            return
        marks, totals, is_legal = self.marks, self.totals, may_become(mark)
        first, last = (
            (positions[0], positions[-1]) if type(positions) is range else (min(positions), max(positions))
        )
        if (count := len(positions)) > 8 and last - first + 1 == count == marks.count(
            marks[first], first, last + 1
        ):
            assert is_legal[marks[first]], (self.mark(first), mark)
            totals[marks[first]] -= count
            marks[first : first + count] = bytes([mark]) * count
        else:
            for position in positions:
                assert is_legal[marks[position]], (self.mark(position), mark)
                totals[marks[position]] -= 1
                marks[position] = mark
        totals[mark] += count
        if self.returned is not None and mark <= WAITING[0]:
            self.returned.append(positions)
        self._none_before[mark] = min(self._none_before[mark], first)

    def mark_malformed(self, position: int, problem: str) -> None:
        """This waiting line turns out to be one that cannot run as it is written."""
        self.problems[position] = problem
        self.move([position], MALFORMED)
        self._first_late_problem = self._first_late_problem or f"Line {position + 1:,} is held: {problem}"

    def take_late_problem(self) -> str | None:
        """About the first line that `mark_malformed` got since the last call."""
        problem, self._first_late_problem = self._first_late_problem, None
        return problem

    def drop_finished(self) -> int:
        """A rewrite has removed them from the file. Returns how many there were."""
        finished = MARKS_OF["done"]
        count, blanks = self.count(finished), bytes([BLANK]) * len(finished)
        self.marks = self.marks.translate(bytes.maketrans(bytes(finished), blanks))
        for mark in finished:
            self.totals[mark] = 0
        return count

    def count(self, marks: Iterable[Mark]) -> int:
        return sum(self.totals[mark] for mark in marks)

    def line(self, position: int) -> bytes:
        start, lines = self.source.lines_around(position)
        return lines[position - start]

    def options(self, position: int) -> Options:
        return split_options(self.line(position))[2]

    def chunks(
        self, wanted: Iterable[Mark], start: int = 0, span: int = 1 << 20, end: int = sys.maxsize
    ) -> Iterator[Chunk]:
        """The positions and lines that have each mark in turn, in file order, at most `span` at a time."""
        for mark in wanted:
            if not self.totals[mark]:
                continue
            first = self._none_before[mark] = self.marks.find(mark, self._none_before[mark])
            if first < start:
                first = self.marks.find(mark, start, end)
            while 0 <= first < end:
                base, lines = self.source.lines_around(first)
                stop = min(base + len(lines), first + span, len(self.marks), end)
                window, picked = self.marks[first:stop], lines[first - base : stop - base]
                if window.count(mark) == len(window):
                    yield range(first, stop), picked
                else:
                    mask = window.translate(mask_of(mark))
                    yield list(compress(range(first, stop), mask)), list(compress(picked, mask))
                first = self.marks.find(mark, stop, end) if self.totals[mark] else -1

    def frozen(self) -> "Sheet":
        """A copy that later results do not change, for a listing that takes its time."""
        copy = Sheet(self.source, self.trim)
        copy.marks, copy.totals = self.marks[:], self.totals[:]
        return copy
