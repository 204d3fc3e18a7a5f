"""Telling a stream worker's answers from its other output."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from teaqueue.client.jobs import Job
from teaqueue.core.lines import MAX_LINE_BYTES
from teaqueue.protocol.work import MAX_OUTPUT_BYTES

if TYPE_CHECKING:
    from teaqueue.client.collected import Collector

_REMEMBERED_ANSWERS = 16_384
_REMEMBERED_BYTES = 4 * 1024 * 1024


class Reading(NamedTuple):
    """What a piece of output holds."""

    jobs: list[Job]  # Those that it answers.
    results: Sequence[bytes | None]  # One for each job, or none if no answer has a result.
    printed: bytes  # All other output, and the results that the server does not keep.
    repeated: bytes | None = None  # The text of a line that it answers for the second time.
    long_answer: "LongAnswer | None" = None  # One more, which came before the others.


class LongAnswer(NamedTuple):
    """A result for the server to keep, which is too long to hold in memory."""

    job: Job
    collector: "Collector"


class RecentAnswers:
    """The texts that a worker has answered lately. The older half is dropped now and then, to keep memory flat."""

    def __init__(self) -> None:
        self._older: list[bytes] = []
        self._newer: list[bytes] = []
        self._newer_bytes = 0
        # Made only when asked for, since most workers print nothing but answers.
        self._index: set[bytes] | None = None

    def __contains__(self, text: bytes) -> bool:
        if self._index is None:
            self._index = {*self._older, *self._newer}
        return text in self._index

    def make_room(self, size: int) -> None:
        """For the answers in so many bytes of output."""
        if len(self._newer) >= _REMEMBERED_ANSWERS or self._newer_bytes >= _REMEMBERED_BYTES:
            self._older, self._newer, self._newer_bytes, self._index = self._newer, [], 0, None
        self._newer_bytes += size

    def add(self, texts: Sequence[bytes]) -> None:
        self._newer += texts
        if self._index is not None:
            self._index.update(texts)


class Unanswered:
    """The jobs that a worker has been sent and has not answered, by their text."""

    def __init__(self) -> None:
        self._first: dict[bytes, Job] = {}
        self._twins: dict[bytes, list[Job]] = {}  # Later jobs with the same text, and another id.
        self._answered = RecentAnswers()
        self._most_tabs = 0
        self._partial: list[bytes] = []  # Output since the last newline.
        self._partial_size = 0
        self._is_overlong = False
        self._long_answer: LongAnswer | None = None

    def __len__(self) -> int:
        return len(self._first)

    def __iter__(self) -> Iterator[Job]:
        return iter([*self._first.values(), *(job for twins in list(self._twins.values()) for job in twins)])

    def oldest(self) -> Job:
        return next(iter(self._first.values()))

    def add(self, jobs: Sequence[Job]) -> None:
        texts = [job.text for job in jobs]
        if b"\t" in b"".join(texts):
            self._most_tabs = max(self._most_tabs, *(text.count(b"\t") for text in texts))
        fresh = dict(zip(texts, jobs, strict=True))
        if len(fresh) == len(jobs) and self._first.keys().isdisjoint(fresh.keys()):
            self._first |= fresh
            return
        for job in jobs:
            if self._first.setdefault(job.text, job) is not job:
                self._twins.setdefault(job.text, []).append(job)

    def remove(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if self._first[job.text] is job:
                self._pop(job.text)
            else:
                self._twins[job.text].remove(job)

    def _pop(self, text: bytes) -> Job | None:
        job = self._first.pop(text, None)
        if twins := self._twins.pop(text, None):
            self._first[text] = twins.pop(0)
            self._twins[text] = twins
        return job

    def read(self, data: bytes, unread: Sequence[Job]) -> Reading:
        """Take in output. Some that happens to equal an `unread` line, such as a count, is no answer."""
        self._answered.make_room(len(data))
        passed, long_answer = b"", None
        if self._is_overlong:
            end = data.find(b"\n") + 1
            passed, data, self._is_overlong = data[: end or None], data[end or len(data) :], not end
            if self._long_answer:
                self._long_answer.collector.write(passed)
                passed = b""
                if end:
                    long_answer, self._long_answer = self._long_answer, None
                    self._note_answer(long_answer.job.text)
        *lines, rest = data.split(b"\n")
        if lines:
            lines[0] = self.take_partial() + lines[0]
        self._partial.append(rest)
        self._partial_size += len(rest)
        reading = self._match_in_order(lines, len(unread)) or self._match_singly(lines, set(map(id, unread)))
        printed = passed + reading.printed
        if self._partial_size > MAX_LINE_BYTES + MAX_OUTPUT_BYTES:
            printed, self._is_overlong = printed + self._begin_overlong(set(map(id, unread))), True
        return reading._replace(printed=printed, long_answer=long_answer)

    def _begin_overlong(self, unread: set[int]) -> bytes:
        """Returns what to print of it. It is too long to be an answer, unless the server keeps results."""
        from teaqueue.client.collected import Collector

        start = self.take_partial()
        for text, result in self._meanings(start):
            if (
                result
                and (job := self._first.get(text))
                and id(job) not in unread
                and job.delivery.keeps_results
            ):
                self._long_answer = LongAnswer(job, Collector())
                self._long_answer.collector.write(result)
                return b""
        return start

    @property
    def is_mid_line(self) -> bool:
        return bool(self._partial_size or self._long_answer)

    def take_partial(self) -> bytes:
        partial, self._partial, self._partial_size = b"".join(self._partial), [], 0
        return partial

    def _match_in_order(self, lines: list[bytes], unread: int) -> Reading | None:
        """The usual cases, with no Python code for each line: all are bare answers, or all have results."""
        oldest = list(itertools.islice(self._first, min(len(lines), max(0, len(self._first) - unread))))
        results: Sequence[bytes] = ()
        if self._twins or len(oldest) != len(lines):
            return None
        if oldest != lines:
            if self._most_tabs:
                return None
            texts, tabs, results = zip(*map(bytes.partition, lines, itertools.repeat(b"\t")), strict=True)
            if not all(tabs) or list(texts) != oldest:
                return None
        jobs = list(map(self._first.pop, oldest))
        self._answered.add(oldest)
        return Reading(
            jobs, results, b"\n".join([*results, b""]) if results and not keep_results(jobs) else b""
        )

    def _note_answer(self, text: bytes) -> None:
        self._pop(text)
        self._answered.add((text,))

    def _match_singly(self, lines: list[bytes], unread: set[int]) -> Reading:
        jobs, results, printed, repeated = [], [], [], None
        for line in lines:
            meanings = self._meanings(line)
            for text, result in meanings:
                if (job := self._first.get(text)) and id(job) not in unread:
                    self._note_answer(text)
                    jobs.append(job)
                    results.append(result)
                    if result is not None and not job.delivery.keeps_results:
                        printed.append(result + b"\n")
                    break
            else:
                printed.append(line + b"\n")
                if repeated is None:
                    repeated = next((text for text, _ in meanings if text in self._answered), None)
        return Reading(jobs, results, b"".join(printed), repeated)

    def _meanings(self, line: bytes) -> Sequence[tuple[bytes, bytes | None]]:
        """Each text that this line of output could be the answer to, longest first, with the result."""
        bare = [(line, None), (line[:-1], None)] if line.endswith(b"\r") else [(line, None)]
        if not self._most_tabs:
            text, tab, result = line.partition(b"\t")
            return [*bare, (text, result)] if tab else bare
        fields = line.split(b"\t", self._most_tabs + 1)
        texts = [b"\t".join(fields[:count]) for count in range(len(fields) - 1, 0, -1)]
        return [*bare, *[(text, line[len(text) + 1 :]) for text in texts]]


def keep_results(jobs: Sequence[Job]) -> bool:
    """Their leases differ in this only around the start of a server."""
    return jobs[0].delivery.keeps_results or jobs[-1].delivery.keeps_results
