"""Looking at lines that are running. The server passes a caller's Peek to its clients, and joins their answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from teaqueue.core.text import encode
from teaqueue.protocol.frames import Message, ProtocolError
from teaqueue.protocol.typed import Typed, read_fields

LIVE_BYTES = 64 * 1024  # How much of each run's latest output a client has at hand.


class Peek(Typed):
    """Gets Glimpses."""

    _kind = "peek"
    body: bytes = b""  # The texts of the lines to look at. With neither these nor `ids`, all are meant.
    ids: tuple[Any, ...] = ()
    seen: dict[str, Any] = {}  # noqa: RUF012 (never changed). For each run, how many bytes the caller has had.
    most_bytes: int = LIVE_BYTES  # Of a run that it has not seen.
    ended_within: float = 0.0  # Runs that ended so many seconds ago count too.
    number: int = 0  # The server's, to tell which Peek an answer is for.


class Glimpse(NamedTuple):
    """One run of a line, as it is just now."""

    run: str  # Differs for each attempt.
    line: str
    id: str | None
    host: str
    seconds: float
    has_ended: bool
    progress: float | None  # From 0 to 1.
    progress_text: str
    offset: int  # How many bytes the run printed before `output`.
    output: str  # stdout and stderr as they came. core/text.py's `encode` gives the bytes.

    @property
    def data(self) -> bytes:
        return encode(self.output)


class Glimpses(Typed):
    _kind = "glimpses"
    runs: Sequence[Glimpse] = ()
    silent_hosts: Sequence[str] = ()  # Those whose clients did not answer in time.
    has_server: bool = True
    number: int = 0

    def frame(self) -> Message:
        return Message(self._kind, self._asdict() | {"runs": [run._asdict() for run in self.runs]})

    @classmethod
    def read(cls, message: Message) -> Self:
        glimpses = super().read(message)
        if not all(isinstance(run, dict) for run in glimpses.runs):
            raise ProtocolError("'glimpses' has a malformed run.")
        rows = (read_fields(Message(cls._kind, run), Glimpse) for run in message.fields.get("runs") or ())
        return cls(
            [Glimpse(**row) for row in rows], glimpses.silent_hosts, glimpses.has_server, glimpses.number
        )
