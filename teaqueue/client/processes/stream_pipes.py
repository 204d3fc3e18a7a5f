"""The two ends of a stream worker: lines going in, and answers coming back."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence

from teaqueue import system
from teaqueue.client.tray import Job
from teaqueue.core.lines import MAX_LINE_BYTES
from teaqueue.protocol.work import MAX_OUTPUT_BYTES

_PIPE_BYTES = 1 << 20  # No pipe holds more, so one read empties it.


class Inlet:
    """The worker's stdin. We keep its read end too, to see what is unread and to take it back."""

    def __init__(self) -> None:
        self.read_end, self.write_end = os.pipe()
        os.set_blocking(self.write_end, False)
        self.is_open = True
        self.unsent = memoryview(b"")
        self._jobs: Sequence[Job] = ()  # The last batch. None is sent until the one before has been read.
        self._data = b""  # Its bytes.
        self._own_reader = system.second_reader(self.read_end)

    def _unread_bytes(self) -> int:
        return len(self.unsent) + system.unread_bytes(self.read_end)

    def is_read(self) -> bool:
        return not self._unread_bytes()

    def unread(self) -> Sequence[Job]:
        """The lines that the worker has not read to their end. It may answer without the newline."""
        count = self._data.count(b"\n", len(self._data) - self._unread_bytes() + 1)
        return self._jobs[len(self._jobs) - count :]

    def has_begun(self, unanswered: int) -> bool:
        """Whether the worker has read any of the last so many lines."""
        return unanswered > len(self._jobs) or self._unread_bytes() < sum(
            len(job[2]) + 1 for job in self._jobs[-unanswered:]
        )

    def send(self, jobs: Sequence[Job]) -> None:
        self._jobs, self._data = jobs, b"\n".join([job[2] for job in jobs]) + b"\n"
        self.unsent = memoryview(self._data)
        self.flush()

    def flush(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if self.unsent:
                self.unsent = self.unsent[os.write(self.write_end, self.unsent) :]

    def take_back(self, keep_one: bool) -> Sequence[Job]:
        """Withdraw the lines that the worker has not begun to read. We are the only writer, so this is safe."""
        reader = self._own_reader if self.is_open else self.read_end
        if reader is None:
            return ()
        rest = bytes(self.unsent)
        with contextlib.suppress(BlockingIOError):
            rest = os.read(reader, _PIPE_BYTES) + rest
        kept, size = len(self._jobs), 0
        while kept and size + len(self._jobs[kept - 1][2]) + 1 <= len(rest):
            kept -= 1
            size += len(self._jobs[kept][2]) + 1
        if keep_one and size and size == len(rest):
            size -= len(self._jobs[kept][2]) + 1
            kept += 1
        self._jobs, withdrawn = self._jobs[:kept], self._jobs[kept:]
        self._data = self._data[: len(self._data) - size]
        self.unsent = memoryview(rest[: len(rest) - size] if self.is_open else b"")
        self.flush()
        return withdrawn

    def end(self) -> None:
        if self.is_open:
            self.is_open = False
            os.close(self.write_end)

    def close(self) -> None:
        self.end()
        os.close(self.read_end)
        if self._own_reader is not None:
            os.close(self._own_reader)


class Unanswered:
    """The lines that a worker has been given, by their text."""

    def __init__(self) -> None:
        self._first: dict[bytes, Job] = {}
        self._twins: dict[bytes, list[Job]] = {}  # The same text with another id.
        self._most_tabs = 0
        self._partial: list[bytes] = []
        self._partial_size = 0
        self._is_overlong = False

    def __len__(self) -> int:
        return len(self._first)

    def __iter__(self) -> Iterator[Job]:
        return iter([*self._first.values(), *(job for twins in list(self._twins.values()) for job in twins)])

    def oldest(self) -> Job:
        return next(iter(self._first.values()))

    def add(self, jobs: Sequence[Job]) -> None:
        texts = [job[2] for job in jobs]
        if b"\t" in b"".join(texts):
            self._most_tabs = max(self._most_tabs, *(text.count(b"\t") for text in texts))
        fresh = dict(zip(texts, jobs, strict=True))
        if len(fresh) == len(jobs) and self._first.keys().isdisjoint(fresh):
            self._first |= fresh
            return
        for job in jobs:
            if self._first.setdefault(job[2], job) is not job:
                self._twins.setdefault(job[2], []).append(job)

    def remove(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if self._first[job[2]] is job:
                self._pop(job[2])
            else:
                self._twins[job[2]].remove(job)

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
        if not self._twins and list(oldest) == lines:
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
