"""The stdout and stderr of one process of a stream worker."""

import contextlib
import os
import select
from collections.abc import Iterator

from teaqueue.client.jobs import Job
from teaqueue.client.live import LiveRun, LiveRuns
from teaqueue.client.output.plumbing import Plumbing
from teaqueue.client.output.tap import LAST_WORDS_SECONDS, Tap, Write
from teaqueue.errors import Refused


class StreamOutput:
    def __init__(self, plumbing: Plumbing, live_runs: LiveRuns, take_stdout: Write) -> None:
        self._plumbing = plumbing
        self._live_runs = live_runs
        self._live: LiveRun | None = None
        self._write, finishes = plumbing.way_to(plumbing.stdout, is_endless=True)
        self.stdout = Tap([take_stdout], finishes)
        self.stderr = plumbing.printing_tap(plumbing.stderr, is_endless=True)
        self._open = [(self.stderr, plumbing.stderr), (self.stdout, plumbing.stdout)]

    def show_under(self, job: Job | None) -> None:
        """`teaqueue tail` has what it prints under this line."""
        if job is not (self._live.job if self._live else None):
            if self._live:
                self._live.end()
            self._live = self.stderr.live = job and self._live_runs.begin(job)

    def print(self, data: bytes) -> None:
        if self._live:
            self._live.write(data)
        self._write(data)

    @contextlib.contextmanager
    def plugged(self) -> Iterator[None]:
        """Fills the worker's stdout, so that its next write waits. That takes a write end which alone never blocks."""
        plug, count = os.urandom(select.PIPE_BUF), 0  # No other write can get inside one of this size.
        with contextlib.suppress(OSError):
            pipe = os.open(f"/proc/self/fd/{self.stdout.write_end}", os.O_WRONLY | os.O_NONBLOCK)
            with open(pipe, "wb", buffering=0) as own_end:
                while own_end.write(plug):
                    count += 1
        yield
        data = b""
        while data.count(plug) < count:
            data += self.stdout.read()
        self.stdout.pump(data.replace(plug, b""))

    def seal(self) -> None:
        for tap, _ in self._open:
            tap.seal(LAST_WORDS_SECONDS)

    def close(self) -> tuple[bytes, int]:
        """Returns the end of stderr, and how many bytes came before that."""
        self.stdout.finish()
        kept = self.stderr.finish()
        while self._open:
            self._plumbing.retire(*self._open.pop())
        return kept

    def abandon(self) -> None:
        """Whatever is left after `close`, or after an error."""
        self.show_under(None)
        while self._open:
            with contextlib.closing(self._open.pop()[0]) as tap, contextlib.suppress(OSError, Refused):
                tap.finish()
