"""Passing output on as it comes, so that the lines of several workers never mix and binary data stays whole."""

import threading
from collections.abc import Callable

from teaqueue.client.output.held import Held
from teaqueue.client.output.outlet import FLOOR, Outlet

BLOCK_BYTES = 4096  # What a program writes at once when it does not flush.
_LONGEST_HELD_LINE = 64 * 1024 * 1024  # A longer one keeps the floor until it ends.


class Relay:
    """For one run after another, on one thread."""

    def __init__(self, outlet: Outlet, on_split_binary: Callable[[], None] | None = None) -> None:
        """Without `on_split_binary`, all is taken for lines, as it must be from a process that may never end."""
        self._outlet = outlet
        self._on_split_binary = None if outlet.is_terminal else on_split_binary
        self._held: Held | None = None  # An unfinished line, or binary data.
        self._unbroken: threading.Event | None = None
        self._has_passed_on = self._has_floor = self._has_nul = self._is_binary = False

    def write(self, data: bytes) -> None:
        if not self._has_nul and 0 in data:
            self._note_nul()
        if self._is_binary:
            return self._follow_start(data) if self._unbroken else self._hold(data)
        if self._outlet.unbroken:
            self._outlet.make_way(self)
        end = data.rfind(b"\n") + 1
        if end == len(data) and not (self._held or self._has_floor):  # Whole lines, as is usual.
            self._has_passed_on = True
            return self._outlet.write(data, self)
        # In data, a CR at the end of a block may be half of a CRLF.
        if end < len(data) and (self._outlet.is_watched or len(data) < BLOCK_BYTES):
            end = max(end, data.rfind(b"\r") + 1)
        if end:
            self._pass_on(data[:end])
            self._leave_floor()
        if end < len(data):
            self._hold(data[end:])

    def _note_nul(self) -> None:
        self._has_nul = True
        if self._on_split_binary is None or (self._has_passed_on and self._outlet.is_watched):
            return
        self._is_binary = True
        # Its start looked like text. Only by following that can the rest stay with it.
        if self._has_passed_on:
            self._unbroken = self._outlet.unbroken = threading.Event()

    def _follow_start(self, data: bytes) -> None:
        with FLOOR:
            if self._outlet.last_writer is self:
                return self._pass_on(data)
        self._let_others_write()
        self._hold(data)
        if self._on_split_binary:
            self._on_split_binary()

    def _let_others_write(self) -> None:
        if self._unbroken:
            if self._outlet.unbroken is self._unbroken:
                self._outlet.unbroken = None
            self._unbroken.set()
            self._unbroken = None

    def _hold(self, data: bytes) -> None:
        if self._held and self._held.size > _LONGEST_HELD_LINE and not self._is_binary:
            self._has_floor = self._has_floor or FLOOR.acquire()
        if self._has_floor:
            self._pass_on(data)
        else:
            self._held = self._held or Held()
            self._held.write(data)

    def _pass_on(self, ending: bytes) -> None:
        self._has_passed_on = True
        if held := self._held:
            self._held = None
            held.pass_on(self._outlet, ending, self)
        else:
            self._outlet.write(ending, self)

    def _leave_floor(self) -> None:
        if self._has_floor:
            self._has_floor = False
            FLOOR.release()

    def finish(self) -> None:
        """The run is over. A last line of text gets the newline that it lacks."""
        if self._unbroken:
            self._let_others_write()
        if self._held or self._has_floor:
            self._outlet.make_way(self)
            try:
                self._pass_on(b"" if self._has_nul else b"\n")
            finally:
                self._leave_floor()
        self._has_passed_on = self._has_nul = self._is_binary = False
