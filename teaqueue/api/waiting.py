"""Waiting for a line or a whole queue to finish."""

import contextlib
import time

from teaqueue.api.caller import Caller
from teaqueue.core.kinds import Duration, seconds_of
from teaqueue.errors import TimedOut
from teaqueue.protocol.replies import WaitReply
from teaqueue.protocol.requests import Wait


class Pacing:
    """When to ask again: soon at first, and never so often that asking is most of what the queue does."""

    def __init__(self, timeout: Duration | None, what: str) -> None:
        self._first = self._asked = time.monotonic()
        self._deadline = self._first + (float("inf") if timeout is None else seconds_of(timeout))
        self._what = what

    def is_late(self) -> bool:
        return time.monotonic() >= self._deadline

    def call_off(self) -> None:
        """Make the wait time out now. Safe to call from any thread."""
        self._deadline = self._first

    def pause(self, least: float = 0.001) -> float:
        """How long to sleep before asking again. Raises TimedOut once the time is up."""
        if (now := time.monotonic()) >= self._deadline:
            raise TimedOut(f"{self._what} after {now - self._first:.1f} s.")
        wanted = max(least, 3 * (now - self._asked), min(0.25, (now - self._first) / 10))
        self._asked = min(now + wanted, now + 2.0, self._deadline)
        return max(0.0, self._asked - now)


def until_drained(caller: Caller, pacing: Pacing) -> int:
    """Returns how many lines have failed. A server answers only once drained; with none, this polls."""
    while True:
        with contextlib.suppress(TimedOut):
            if (reply := WaitReply.read(caller.call(Wait().frame(), pacing.is_late))).drained:
                return reply.failed
        time.sleep(pacing.pause())
