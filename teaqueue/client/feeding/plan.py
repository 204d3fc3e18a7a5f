"""What a client is asked to do, and what came of it."""

from typing import Protocol

from teaqueue.core.fields import Fields
from teaqueue.net.finding import Target

MOST_UNREAD_RUNS = 100  # No more are counted, since looking slows a quick worker by a tenth.


class Admission(Protocol):
    """Lets a further line start only while the host has room for it. Times are monotonic."""

    def obstacle(self, running: int, now: float) -> str | None:
        """Why none may start just now, in a few words."""

    def has_room_for(self, slots: int, running: int, now: float) -> bool:
        """Whether so many could run, so that they need not start one by one."""

    def note_start(self, now: float) -> None: ...


class Plan(Fields):
    target: Target
    slots: int = 1
    most_slots: int = 1
    min_rate: float | None = None
    exit_when_done: bool = False
    token: str | None = None
    logs_lines: bool = False
    began: float | None = None  # When the process did, if a server that has ended since then counts.
    command: str = ""  # For the history.
    has: tuple[str, ...] = ()
    slot_values: tuple[str, ...] = ()
    is_serial: bool = False  # A slot runs one line at a time: no batch, and no stream.
    keeps_order: bool = False  # Slots must take lines in the order that the server hands them out.
    gate: Admission | None = None


class Tally:
    done: int = 0
    failed: int = 0
    failed_in_queue: int | None = None  # Known once the queue is drained or halted.
    # Stream workers that failed, or were ended while they were finishing, with no line to blame for it.
    failed_workers: int = 0
    unread_runs: int = 0  # Those that had their line on stdin, and exited without reading any of it.
    has_failed_comment: bool = False  # A line that starts with `#`.
    has_broken_pipe: bool = False  # A line has failed with the exit code that bash makes of SIGPIPE.

    @property
    def failures(self) -> int:
        """The queue's, or while those are not known, this client's own."""
        return self.failed if self.failed_in_queue is None else self.failed_in_queue
