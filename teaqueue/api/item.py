"""The handle on a line that `add` returns."""

import os
import time

from teaqueue.api.caller import Caller
from teaqueue.api.waiting import Pacing
from teaqueue.core.kinds import Duration
from teaqueue.core.lines import split_options
from teaqueue.protocol.history import HistoryPage, ListHistory
from teaqueue.protocol.replies import AddReply, StateReply
from teaqueue.protocol.requests import Choice, GetState

FINAL_STATES = ("done", "failed", "cancelled")
UNFINISHED = "the line is unfinished"


class Item:
    def __init__(self, caller: Caller, added: AddReply) -> None:
        text, self.id, _ = split_options(added.body.removesuffix(b"\n"))
        self.line = os.fsdecode(text)
        self.is_new = not added.skipped  # False if `unique` found it there already.
        self._caller = caller
        self._added = added
        self._hint = added.hint

    def __repr__(self) -> str:
        return f"Item({self.line!r}, id={self.id!r})"

    @property
    def state(self) -> str:
        request = GetState(self._added.body, self._added.log_offset, self._hint)
        reply = StateReply.read(self._caller.call(request.frame()))
        self._hint = reply.hint
        return reply.state

    def wait(self, timeout: Duration | None = None) -> str:
        """Block until the line is done, failed or cancelled, and return which."""
        pacing = Pacing(timeout, UNFINISHED)
        while (state := self.state) not in FINAL_STATES:
            time.sleep(pacing.pause())
        return state

    def _last_output(self, stream: str) -> str | None:
        request = ListHistory(output=True, last=1, choice=Choice(exact=True, body=self._added.body))
        pages = map(HistoryPage.read, self._caller.pages(request.frame()))
        outputs = [output for page in pages for output in page.details]
        return outputs[0][stream] if outputs else None

    @property
    def output(self) -> str | None:
        """What the last attempt returned, or printed under --capture. None before any has ended."""
        return self._last_output("stdout")

    @property
    def error(self) -> str | None:
        """The last attempt's traceback, or its stderr under --capture."""
        return self._last_output("stderr")
