"""The handle on a line that `add` returns."""

import os
import time

from teaqueue.api.caller import Caller
from teaqueue.api.composing import Duration
from teaqueue.api.waiting import Pacing
from teaqueue.core.lines import split_options
from teaqueue.protocol.frames import Message

FINAL_STATES = ("done", "failed", "cancelled")
UNFINISHED = "the line is unfinished"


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
        pacing = Pacing(timeout, UNFINISHED)
        while (state := self.state) not in FINAL_STATES:
            time.sleep(pacing.pause())
        return state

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
