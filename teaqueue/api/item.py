"""The handle on a line that `add` returns."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

from teaqueue.api.caller import Caller
from teaqueue.api.composing import Duration, seconds_of
from teaqueue.core.lines import split_options
from teaqueue.errors import TimedOut
from teaqueue.protocol.frames import Message

FINAL_STATES = ("done", "failed", "cancelled")
UNFINISHED = "the line is unfinished"
Answer = TypeVar("Answer")


class Pacing:
    """When to ask again: soon at first, and never so often that asking is most of what the queue does."""

    def __init__(self, timeout: Duration | None, what: str) -> None:
        self._first = self._asked = time.monotonic()
        self._deadline = self._first + (float("inf") if timeout is None else seconds_of(timeout))
        self._what = what

    def pause(self, least: float = 0.001) -> float:
        """After an answer that was not the last one. Raises TimedOut."""
        if (now := time.monotonic()) >= self._deadline:
            raise TimedOut(f"{self._what} after {now - self._first:.1f} s.")
        wanted = max(least, 3 * (now - self._asked), min(0.25, (now - self._first) / 10))
        self._asked = min(now + wanted, now + 2.0, self._deadline)
        return self._asked - now


def poll_until(ask: Callable[[], Answer | None], timeout: Duration | None, what: str) -> Answer:
    pacing = Pacing(timeout, what)
    while (answer := ask()) is None:
        time.sleep(pacing.pause())
    return answer


class Item:
    def __init__(self, caller: Caller, reply: Message) -> None:
        self._key = reply.lines()[0]
        text, self.id, _ = split_options(self._key)
        self.line = os.fsdecode(text)
        self.is_new = not reply.fields["skipped"]  # False if `unique` found it there already.
        self._caller = caller
        self._place = {name: reply.fields[name] for name in ("log_offset", "hint")}

    def __repr__(self) -> str:
        return f"Item({self.line!r}, id={self.id!r})"

    @property
    def state(self) -> str:
        reply = self._caller.call(Message("state", self._place, self._key + b"\n"))
        self._place = self._place | {"hint": reply.fields.get("hint")}
        return reply.need("state", str)

    def wait(self, timeout: Duration | None = None) -> str:
        """Block until the line is done, failed or cancelled, and return which."""
        return poll_until(
            lambda: state if (state := self.state) in FINAL_STATES else None, timeout, UNFINISHED
        )

    def _last_output(self, stream: str) -> str | None:
        request = Message("history", {"last": 1, "output": True, "exact": True}, self._key + b"\n")
        outputs = [output for page in self._caller.pages(request) for output in page.need("outputs", list)]
        return outputs[0][stream] if outputs else None

    @property
    def output(self) -> str | None:
        """What the last attempt returned, or printed under --capture. None before any has ended."""
        return self._last_output("stdout")

    @property
    def error(self) -> str | None:
        """The last attempt's traceback, or its stderr under --capture."""
        return self._last_output("stderr")
