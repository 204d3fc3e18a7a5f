"""What a subscriber is told. One message is about a batch of lines, whose keys are its body."""

from teaqueue.protocol.frames import Message
from teaqueue.protocol.typed import Typed


class Event(Typed):
    _kind = "event"
    event: str = ""
    time: float = 0.0
    body: bytes = b""


class StartEvent(Event):
    event: str = "start"
    host: str = ""


class DoneEvent(Event):
    event: str = "done"
    host: str = ""
    seconds: float = 0.0


class FailEvent(Event):
    event: str = "fail"
    outcome: str = ""
    exit: int | str | None = None
    host: str = ""
    attempt: int = 0
    will_retry: bool = False
    reason: str = ""  # The last line of its stderr.


class RecoveredEvent(Event):
    event: str = "recovered"
    host: str = ""


class ErrorEvent(Event):
    event: str = "error"
    message: str = ""


class DrainedEvent(Event):
    event: str = "drained"
    failed: int = 0


EVENTS = {kind.event: kind for kind in Event.__subclasses__()}


def read_event(message: Message) -> Event:
    """A kind that only a newer server knows is read as a plain Event."""
    return EVENTS.get(message.need("event", str), Event).read(message)
