"""The handle on a line that `add` and `get` return."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from teaqueue.api.caller import Caller
from teaqueue.api.composing import Payload, request_for_one
from teaqueue.core.kinds import Duration
from teaqueue.core.lines import split_options
from teaqueue.protocol.replies import AddReply, StateReply
from teaqueue.protocol.requests import GetState

if TYPE_CHECKING:
    from teaqueue.api.snapshot import Progress, Snapshot, Times

FINAL_STATES = ("done", "failed", "cancelled")
UNFINISHED = "the line is unfinished"


class Item:
    """Each property asks the queue afresh. To read several as they were at one moment, take a `snapshot`."""

    def __init__(
        self, caller: Caller, added: AddReply, meta: Mapping[str, str], added_at: float | None
    ) -> None:
        text, self.id, _ = split_options(added.body.removesuffix(b"\n"))
        self.line = os.fsdecode(text)
        self.meta = meta
        self.is_new = not added.skipped  # False if `unique` found it there already.
        self._caller = caller
        self._added = added
        self._added_at = added_at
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
        from teaqueue.api.waiting import Pacing

        pacing = Pacing(timeout, UNFINISHED)
        while (state := self.state) not in FINAL_STATES:
            time.sleep(pacing.pause())
        return state

    def snapshot(self) -> Snapshot:
        from teaqueue.api.searching import search_for

        return search_for(self._caller, self._added.body[:-1], self.state, self.meta, self._added_at)

    @property
    def result(self) -> Any:
        """The handler's value, as JSON has it, or what the worker printed. None until done. May raise NotKept."""
        return self.snapshot().result

    @property
    def output(self) -> str | None:
        """The same as text, for the last attempt. None before any has ended. May raise NotKept."""
        return self.snapshot().output

    @property
    def error(self) -> str | None:
        """The last attempt's traceback, or the end of its stderr. None before any has ended."""
        return self.snapshot().error

    @property
    def progress(self) -> Progress | None:
        return self.snapshot().progress

    @property
    def attempts(self) -> int:
        return self.snapshot().attempts

    @property
    def times(self) -> Times:
        return self.snapshot().times


def add_one(caller: Caller, line: Payload, front: bool, unique: bool, options: Mapping[str, Any]) -> Item:
    request = request_for_one(line, front, unique, options)
    added = AddReply.read(caller.call(request))
    meta = split_options(request.body[:-1])[2].meta if options else {}
    return Item(caller, added, meta, None if added.skipped else time.time())
