"""What the engine answers to the requests."""

from typing import Any

from teaqueue.protocol.frames import Message
from teaqueue.protocol.typed import Typed


class Ok(Typed):
    """It is done, and there is nothing to tell."""


class Error(Typed):
    _kind = "error"
    _sent_only_if_set = ("busy",)
    message: str
    busy: bool | None = None  # True if the same request may work later.


class Count(Typed):
    _sent_only_if_set = ("running", "missed", "repeated")
    count: int
    running: int | None = None  # The lines that Cancel left alone because they run.
    missed: list[str] | None = None  # For each copy that was aimed at and left alone, its state or "gone".
    repeated: bool | None = None  # A request of this name had been carried out already.


class AddReply(Typed):
    """The last three fields are sent only for an Add of one line."""

    added: int
    replaced: int
    skipped: int
    log_offset: int = 0  # An entry of done.txt before this is not that line's.
    hint: list[Any] | None = None  # Where it is in the file. Only the engine reads this.
    body: bytes = b""  # Its key.

    def frame(self) -> Message:
        message = super().frame()
        if not self.body:
            del message.fields["log_offset"], message.fields["hint"]
        return message


class StopReply(Typed):
    was_running: bool


class WaitReply(Typed):
    drained: bool
    failed: int


class StateReply(Typed):
    _sent_only_if_set = ("hint",)
    state: str
    hint: list[Any] | None = None


class SubscribeReply(Typed):
    run: float | None = None  # Differs for each start of the server.


class ListPage(Typed):
    _kind = "page"
    state: str
    _sent_only_if_set = ("aims",)
    notes: dict[str, dict[str, Any]]  # What more is known of a line, under its index in the body.
    body: bytes
    aims: list[str] | None = None  # For each line, if it is in the file. Only the engine reads them.
