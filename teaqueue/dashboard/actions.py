"""What the buttons do, and the true account of it that the user gets."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from teaqueue.api.composing import compose_all, new_request_id
from teaqueue.core.lines import has_options, text_of
from teaqueue.core.search import key_digest
from teaqueue.core.text import encode, printable
from teaqueue.core.values import plural
from teaqueue.dashboard.addresses import LineName, Shown
from teaqueue.dashboard.rows import copies_of
from teaqueue.errors import Refused
from teaqueue.protocol import requests
from teaqueue.protocol.frames import Message
from teaqueue.protocol.replies import AddReply, Count
from teaqueue.protocol.slots import ChangeSlots
from teaqueue.protocol.typed import Typed

_WHY_MISSED = {
    "running": "has started",
    "done": "has finished",
    "gone": "is no longer in the queue, or not where it was",
}


class Outcome(NamedTuple):
    text: str
    is_done: bool = True
    cancelled: LineName | None = None  # It can be put back.


_REPEATED = Outcome("That had been done already.")


class Action:
    """One press of a button. Its form has `once`, under which a second press or a replay does nothing.

    Pause, resume and slots need none, since they name the state that is wanted.
    """

    def __init__(self, queue: Shown, verb: str, fields: Mapping[str, str]) -> None:
        self._queue = queue
        self._verb = verb
        self._fields = fields
        parts = [
            verb,
            *(fields.get(name, "") for name in ("once", "aim", "line", "id", "digest", "lines", "reason")),
        ]
        self._request_id = key_digest(encode("\0".join(parts))) if "once" in fields else new_request_id()

    def perform(self) -> Outcome:
        try:
            return VERBS[self._verb](self)
        finally:
            self._queue.watched.changed()

    def _call(self, request: Typed) -> Message:
        return self._queue.caller.call(request.frame())

    def pause(self) -> Outcome:
        self._call(requests.Pause())
        return Outcome("Paused. Running lines will finish.")

    def resume(self) -> Outcome:
        self._call(requests.Resume())
        return Outcome("Resumed.")

    def add(self) -> Outcome:
        lines = [row.removesuffix("\r") for row in self._fields.get("lines", "").split("\n") if row.strip()]
        if not lines:
            raise Refused("there is no line to add. Write one on each row.")
        request = requests.Add(compose_all(lines, {}), "front" in self._fields, request_id=self._request_id)
        told = f"Added {plural(AddReply.read(self._call(request)).added)}."
        if has_options(encode("\n".join(lines))):
            told += (
                " What follows #tq: was added as text. To give a line options, write them in the queue file."
            )
        return Outcome(told)

    def slots(self) -> Outcome:
        typed = self._fields.get("slots", "")
        if not (typed.isdecimal() and len(typed) < 10 and int(typed)):
            raise Refused("slots are a whole number from 1. To start no more lines, pause.")
        self._call(ChangeSlots(int(typed), self._fields.get("client")))
        return Outcome(f"That client now takes {plural(int(typed), 'slot')}. Running lines will finish.")

    def retry_failed(self) -> Outcome:
        choice, reason = requests.Choice(all=True), self._fields.get("reason")
        reply = Count.read(
            self._call(requests.Retry(choice, self._request_id, only_failed=True, reason=reason))
        )
        if reply.repeated:
            return _REPEATED
        if not reply.count:
            return Outcome("Nothing was done: those lines are no longer failed.", False)
        return Outcome(f"{plural(reply.count)} will run again.")

    def cancel(self) -> Outcome:
        is_stop = self._verb == "stop"
        outcome = self._on_line(
            lambda choice: requests.Cancel(is_stop, choice, self._request_id),
            "Stopped and cancelled {}." if is_stop else "Cancelled {}.",
        )
        is_new = outcome.is_done and outcome is not _REPEATED
        return outcome._replace(cancelled=LineName.read(self._fields)) if is_new else outcome

    def put_back(self) -> Outcome:
        aim = self._fields.get("aim", "")
        row = int(aim) if aim.isdecimal() and len(aim) < 15 else None
        return self._on_line(
            lambda choice: requests.PutBack(choice.body, self._request_id, row),
            "Put back {}.",
            "is no longer cancelled",
        )

    def front(self) -> Outcome:
        return self._on_line(lambda choice: requests.Front(choice, self._request_id), "Moved {} to the top.")

    def retry(self) -> Outcome:
        return self._on_line(lambda choice: requests.Retry(choice, self._request_id), "{} will run again.")

    def redo(self) -> Outcome:
        return self._on_line(
            lambda choice: requests.Redo(self._request_id, choice),
            "{} will run again.",
            "is no longer logged as done",
        )

    def _on_line(
        self, request: Callable[[requests.Choice], Typed], done: str, otherwise: str = ""
    ) -> Outcome:
        name = LineName.read(self._fields)
        shown = f"“{printable(name.key if name.digest else text_of(name.key), 60)}”"
        keys = [row.key for row in copies_of(self._queue.caller, name)] if name.digest else [name.key]
        if not keys:
            return Outcome(f"Nothing was done: {shown} {_WHY_MISSED['gone']}.", False)
        choice = requests.Choice(exact=True, body=keys[0] + b"\n", aims=(self._fields.get("aim", ""),))
        reply = Count.read(self._call(request(choice)))
        if reply.repeated:
            return _REPEATED
        if reply.count:
            return Outcome(done.format(shown))
        state = "running" if reply.running else reply.missed[0] if reply.missed else None
        why = _WHY_MISSED.get(state, f"is {state} now") if state else otherwise
        return Outcome(f"Nothing was done: {shown} {why}.", False)


VERBS: dict[str, Callable[[Action], Outcome]] = {
    "pause": Action.pause,
    "resume": Action.resume,
    "add": Action.add,
    "slots": Action.slots,
    "retry-failed": Action.retry_failed,
    "cancel": Action.cancel,
    "stop": Action.cancel,
    "put-back": Action.put_back,
    "front": Action.front,
    "retry": Action.retry,
    "redo": Action.redo,
}
