"""The handle on a line that `add` and `get` return."""

from __future__ import annotations

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from teaqueue.api.caller import Caller
from teaqueue.api.composing import Payload, request_for_one
from teaqueue.core.kinds import Duration
from teaqueue.core.lines import key_of, split_options
from teaqueue.errors import NotKept
from teaqueue.protocol.replies import AddReply, StateReply
from teaqueue.protocol.requests import GetState

if TYPE_CHECKING:
    from teaqueue.api.snapshot import Progress, Snapshot, Times
    from teaqueue.protocol.items import Found

FINAL_STATES = ("done", "failed", "cancelled")
UNFINISHED = "the line is unfinished"


class Item(ABC):
    """Each property asks the queue afresh. To read several as they were at one moment, take a `snapshot`."""

    def __init__(self, caller: Caller, line: bytes, meta: Mapping[str, str], is_new: bool) -> None:
        text, self.id, _ = split_options(line.removesuffix(b"\n"))
        self.line = os.fsdecode(text)
        self.meta: Mapping[str, str] = dict(meta)
        self.is_new = is_new  # False if `unique` found it there already, and after `get`.
        self._caller = caller

    def __repr__(self) -> str:
        return f"Item({self.line!r}, id={self.id!r})"

    @property
    @abstractmethod
    def state(self) -> str: ...

    @abstractmethod
    def snapshot(self) -> Snapshot: ...

    def wait(self, timeout: Duration | None = None) -> str:
        """Block until the line is done, failed or cancelled, and return which."""
        from teaqueue.api.waiting import Pacing

        pacing = Pacing(timeout, UNFINISHED)
        while (state := self.state) not in FINAL_STATES:
            time.sleep(pacing.pause())
        return state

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


class AddedItem(Item):
    """It follows the copy that one `add` put in, also if its id is later given to another line."""

    def __init__(self, caller: Caller, added: AddReply, meta: Mapping[str, str], has_fresh_id: bool) -> None:
        super().__init__(caller, added.body, meta, is_new=not added.skipped)
        self._added = added
        self._hint = added.hint
        self._has_fresh_id = has_fresh_id
        self._added_at = time.time() if self.is_new else None

    @property
    def state(self) -> str:
        request = GetState(self._added.body, self._added.log_offset, self._hint)
        reply = StateReply.read(self._caller.call(request.frame()))
        self._hint = reply.hint
        return reply.state

    def snapshot(self) -> Snapshot:
        from teaqueue.api.finding_items import find, snapshot_of
        from teaqueue.api.searching import search_for

        key = self._added.body.removesuffix(b"\n")
        if self.id and (found := find(self._caller, self.id, with_output=True)).state:
            is_ours = key_of(found.body.removesuffix(b"\n")) == key
            if is_ours and (self._has_fresh_id or found.state == self.state):
                return snapshot_of(self._caller, found)
        return search_for(self._caller, key, self.state, self.meta, self._added_at)


class FoundItem(Item):
    """It follows the newest line that has its id."""

    def __init__(self, caller: Caller, line_id: str, found: Found) -> None:
        super().__init__(
            caller, found.body, split_options(found.body.removesuffix(b"\n"))[2].meta, is_new=False
        )
        self._asked_id = line_id

    def _find(self, with_output: bool) -> Found:
        from teaqueue.api.finding_items import find

        if not (found := find(self._caller, self._asked_id, with_output)).state:
            raise NotKept(f"the queue no longer has any record of the id {self._asked_id}.")
        return found

    @property
    def state(self) -> str:
        return str(self._find(with_output=False).state)

    def snapshot(self) -> Snapshot:
        from teaqueue.api.finding_items import snapshot_of

        return snapshot_of(self._caller, self._find(with_output=True))


def add_one(caller: Caller, payload: Payload, front: bool, unique: bool, options: Mapping[str, Any]) -> Item:
    request = request_for_one(payload, front, unique, options)
    added = AddReply.read(caller.call(request))
    line = request.body
    if added.skipped and (line_id := split_options(added.body.removesuffix(b"\n"))[1]):
        from teaqueue.api.finding_items import find

        line = find(caller, line_id, with_output=False).body  # The one that was there has its own labels.
    meta = split_options(line.removesuffix(b"\n"))[2].meta if options else {}
    return AddedItem(caller, added, meta, has_fresh_id=options.get("id") is None)
