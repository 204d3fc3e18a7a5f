"""Telling a stream worker's answers from its other output."""

import itertools
from collections.abc import Iterator, Sequence

from teaqueue.client.jobs import Job
from teaqueue.core.lines import MAX_LINE_BYTES
from teaqueue.protocol.work import MAX_OUTPUT_BYTES


class Unanswered:
    """The jobs that a worker has been sent and has not answered, by their text."""

    def __init__(self) -> None:
        self._first: dict[bytes, Job] = {}
        self._twins: dict[bytes, list[Job]] = {}  # Later jobs with the same text, and another id.
        self._most_tabs = 0
        self._partial: list[bytes] = []  # Output since the last newline.
        self._partial_size = 0
        self._is_overlong = False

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
        if len(fresh) == len(jobs) and self._first.keys().isdisjoint(fresh):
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

    def read(self, data: bytes, unread: Sequence[Job]) -> tuple[list[Job], list[bytes], bytes]:
        """Take in output. Returns the jobs answered, their results if any has one, and what to print.

        Output that happens to equal an `unread` line, such as a count, is no answer.
        """
        passed = b""
        if self._is_overlong:
            end = data.find(b"\n") + 1
            passed, data, self._is_overlong = data[: end or None], data[end or len(data) :], not end
        *lines, rest = data.split(b"\n")
        if lines:
            lines[0] = self.take_partial() + lines[0]
        self._partial.append(rest)
        self._partial_size += len(rest)
        oldest = itertools.islice(self._first, min(len(lines), max(0, len(self._first) - len(unread))))
        if not self._twins and list(oldest) == lines:  # Bare answers in order, as is usual.
            jobs, results, printed = list(map(self._first.pop, lines)), list[bytes](), b""
        else:
            jobs, results, printed = self._match_singly(lines, set(map(id, unread)))
        if self._partial_size > MAX_LINE_BYTES + MAX_OUTPUT_BYTES:  # Too long to be an answer.
            printed, self._is_overlong = printed + self.take_partial(), True
        return jobs, results, passed + printed

    def take_partial(self) -> bytes:
        partial, self._partial, self._partial_size = b"".join(self._partial), [], 0
        return partial

    def _match_singly(self, lines: list[bytes], unread: set[int]) -> tuple[list[Job], list[bytes], bytes]:
        def answer(text: bytes) -> Job | None:
            return self._pop(text) if (job := self._first.get(text)) and id(job) not in unread else None

        jobs, results, printed = [], [], []
        for line in lines:
            job, result = answer(line) or answer(line.removesuffix(b"\r")), b""
            if job is None:
                fields = line.split(b"\t", self._most_tabs + 1)
                for count in range(len(fields) - 1, 0, -1):
                    if job := answer(text := b"\t".join(fields[:count])):
                        result = line[len(text) + 1 :] + b"\n"
                        break
            if job:
                jobs.append(job)
                results.append(result)
            printed.append(result if job else line + b"\n")
        return jobs, results, b"".join(printed)
