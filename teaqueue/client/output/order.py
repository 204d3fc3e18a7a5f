"""-k: each run's stdout waits until all that was taken before it has been printed."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.jobs import Job
from teaqueue.client.output.held import Held, Scratch
from teaqueue.client.output.outlet import Outlet

_OUTPUT_IN_MEMORY = 4 * 1024 * 1024  # More than this waits on disk.
_REPORTS_IN_MEMORY = 72 * 1024 * 1024  # With more than this to remember about them, the slots wait.
_ENTRY_BYTES = 3600  # With all that it keeps alive, also in a server in this process.
_SCRATCH_BYTES = 64 * 1024 * 1024  # Several files, so that room is given back while others still wait.


class Entry(NamedTuple):
    is_last: bool
    stdout: Held | None
    jobs: Sequence[Job]
    report: Callable[[], None] | None
    report_bytes: int
    leaves_a_gap: bool


class Order:
    """There is no thread for it: whichever slot ends the oldest turn prints all that is ready."""

    def __init__(self, buffer: JobBuffer, outlet: Outlet) -> None:
        self._buffer = buffer
        self._outlet = outlet
        self._change = threading.Condition(threading.Lock())
        self._turn = 0
        self._waiting: dict[int, list[Entry]] = {}
        self._output_bytes = self._report_bytes = 0
        self._scratch = Scratch()
        self._is_printing = False
        self._is_broken_off = False

    def add(
        self,
        turn: int,
        is_last: bool,
        stdout: Held | None = None,
        jobs: Sequence[Job] = (),
        report: Callable[[], None] | None = None,
        report_bytes: int = 0,
        leaves_a_gap: bool = False,
    ) -> None:
        """One run of a turn. A batch that is halved has several.

        Once `stdout` is printed, `report` says that `jobs` are done. `leaves_a_gap`: lines have gone back instead.
        """
        entry = Entry(is_last, stdout, jobs, report, report_bytes, leaves_a_gap)
        with self._change:
            if is_due := turn == self._turn and not self._is_printing:
                self._is_printing = True
            else:
                self._set_aside(turn, entry)
        due: Entry | None = entry if is_due else None
        while due:
            self._print(due)
            due = self._next_after(due)

    def _set_aside(self, turn: int, entry: Entry) -> None:
        if stdout := entry.stdout:
            if stdout.has_own_file or self._output_bytes > _OUTPUT_IN_MEMORY:
                if self._scratch.size > _SCRATCH_BYTES:
                    self._scratch = Scratch()
                stdout.move_to(self._scratch)
            self._output_bytes += len(stdout.in_memory)
        for job in entry.jobs:
            self._buffer.park(job)
        self._waiting.setdefault(turn, []).append(entry)
        self._report_bytes += entry.report_bytes + _ENTRY_BYTES
        while self._report_bytes > _REPORTS_IN_MEMORY and turn > self._turn and not self._buffer.is_closed:
            self._change.wait(0.1)

    def _next_after(self, printed: Entry) -> Entry | None:
        with self._change:
            if printed.is_last:
                self._waiting.pop(self._turn, None)
                self._turn += 1
            if not (entries := self._waiting.get(self._turn)):
                self._is_printing = False
                self._change.notify_all()
                return None
            entry = entries.pop(0)
            self._output_bytes -= len(entry.stdout.in_memory) if entry.stdout else 0
            self._report_bytes -= entry.report_bytes + _ENTRY_BYTES
            return entry

    def _print(self, entry: Entry) -> None:
        """If this raises, nothing later is printed either, and those lines go back when the client leaves."""
        buffer = self._buffer
        if self._is_broken_off or any(map(buffer.is_stopped, entry.jobs)):
            buffer.hand_back(entry.jobs)
            leaves_a_gap = True
        else:
            if entry.stdout:
                entry.stdout.pass_on(self._outlet)
            if entry.report:
                entry.report()
            leaves_a_gap = entry.leaves_a_gap
        # The next start fills the gap, and whatever we printed now would then come before it.
        self._is_broken_off |= leaves_a_gap and buffer.is_closed
