"""The messages of a working client and its server. docs/protocol.md is the reference.

Each is a class. `to_message` makes its frame, and `read` checks a frame and raises ProtocolError.
Those without fields are empty tuples, so tell them apart by class, never by truth or equality.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from teaqueue.core.joined import join_lines
from teaqueue.protocol.frames import Message, ProtocolError

OUTCOMES = ("done", "failed", "timeout", "interrupted", "returned")
FAILURES = ("failed", "timeout")
MAX_OUTPUT_BYTES = 1024 * 1024
MAX_WINDOW = 100_000
_YEAR_9000 = 2.2e11
_STATUS = re.compile(r"[\w +-]{0,40}", re.ASCII)
_SECONDS = (int, float, type(None))
_DETAIL_TYPES: dict[str, type | tuple[type, ...]] = {
    "id": str,
    "meta": dict,
    "timeout": _SECONDS,
    "attempt": int,
}


class Result(NamedTuple):
    """What became of the lines from `start` up to `stop` of a lease. One row can cover many quick lines."""

    lease: str
    start: int
    stop: int
    outcome: str
    status: str = ""  # An exit code, a signal's name, or a word such as `exception`.
    began: float = 0.0
    seconds: float = 0.0
    stdout: bytes = b""
    stderr: bytes = b""


class Join(NamedTuple):
    client: str
    host: str
    slots: int
    holding: dict[str, list[int]]  # The lines that the client still has, as indexes for each lease.

    def to_message(self) -> Message:
        return Message("join", self._asdict())

    @classmethod
    def read(cls, message: Message) -> "Join":
        host, client = message.need("host", str), message.need("client", str)
        return cls(client, host, message.need("slots", int), read_holdings(message))


class Report(NamedTuple):
    number: int
    results: Sequence[Result]
    window: int = 0  # How many lines the client wants to hold.
    slots: int = 0  # 0 leaves the number as it was.

    def to_message(self) -> Message:
        rows = [(*result[:7], len(result.stdout), len(result.stderr)) for result in self.results]
        body = b"".join([output for result in self.results for output in (result.stdout, result.stderr)])
        fields = {"number": self.number, "window": self.window, "slots": self.slots, "results": rows}
        return Message("report", fields, body)

    @classmethod
    def read(cls, message: Message) -> "Report":
        results, window = read_results(message), message.need("window", int)
        return cls(message.need("number", int), results, window, message.maybe("slots", int) or 0)


class Bye(NamedTuple):
    def to_message(self) -> Message:
        return Message("bye")


class Ping(NamedTuple):
    def to_message(self) -> Message:
        return Message("ping")


class Pong(NamedTuple):
    def to_message(self) -> Message:
        return Message("pong")


class LeaseMessage(NamedTuple):
    lease: str
    texts: Sequence[bytes]
    timeout: float | None = None  # For the lines that have none of their own.
    # By index: the id, meta, timeout and attempt of each line that is not a plain first try.
    details: Mapping[int, Mapping[str, Any]] = {}
    may_halt: bool = False  # A failure may halt the queue, so no line starts until its ack.

    def to_message(self) -> Message:
        fields = {"lease": self.lease, "timeout": self.timeout, "details": self.details}
        return Message(
            "lease", fields | {"may_halt": True} if self.may_halt else fields, join_lines(self.texts)
        )

    @classmethod
    def read(cls, message: Message) -> "LeaseMessage":
        if not isinstance(timeout := message.fields.get("timeout"), _SECONDS):
            raise ProtocolError("a lease has a malformed timeout.")
        details = _read_details(message.maybe("details", dict) or {})
        may_halt = bool(message.maybe("may_halt", bool))
        return cls(message.need("lease", str), message.lines(), timeout, details, may_halt)


class Ack(NamedTuple):
    number: int  # The results of every report up to this one are on disk.

    def to_message(self) -> Message:
        return Message("ack", self._asdict())

    @classmethod
    def read(cls, message: Message) -> "Ack":
        return cls(message.need("number", int))


class StopRuns(NamedTuple):
    """The server's `stop`. The request of that name goes the other way, and stops the server."""

    lease: str
    indexes: list[int]

    def to_message(self) -> Message:
        return Message("stop", self._asdict())

    @classmethod
    def read(cls, message: Message) -> "StopRuns":
        if not _are_indexes(indexes := message.need("indexes", list)):
            raise ProtocolError("a stop has malformed indexes.")
        return cls(message.need("lease", str), indexes)


class Recall(NamedTuple):
    def to_message(self) -> Message:
        return Message("recall")


class Drained(NamedTuple):
    failed: int

    def to_message(self) -> Message:
        return Message("drained", self._asdict())

    @classmethod
    def read(cls, message: Message) -> "Drained":
        return cls(message.need("failed", int))


class Closing(NamedTuple):
    failed: int | None = None  # A number only if the run is over.
    drained: bool = False  # A run that is over and not drained has halted.

    def to_message(self) -> Message:
        return Message("closing", {} if self.failed is None else self._asdict())

    @classmethod
    def read(cls, message: Message) -> "Closing":
        return cls(message.maybe("failed", int), bool(message.maybe("drained", bool)))


class Refusal(NamedTuple):
    """The server's `error`."""

    reason: str

    @classmethod
    def read(cls, message: Message) -> "Refusal":
        return cls(message.need("message", str))


FromClient = Join | Report | Bye | Ping
FromServer = LeaseMessage | Ack | StopRuns | Recall | Drained | Closing | Pong | Refusal

_CLIENT_READERS: dict[str, Callable[[Message], FromClient]] = {
    "join": Join.read,
    "report": Report.read,
    "bye": lambda _: Bye(),
    "ping": lambda _: Ping(),
}
_SERVER_READERS: dict[str, Callable[[Message], FromServer]] = {
    "lease": LeaseMessage.read,
    "ack": Ack.read,
    "stop": StopRuns.read,
    "recall": lambda _: Recall(),
    "drained": Drained.read,
    "closing": Closing.read,
    "pong": lambda _: Pong(),
    "error": Refusal.read,
}


def read_from_client(message: Message) -> FromClient | None:
    """None for a message that is not about working, such as a verb."""
    return read(message) if (read := _CLIENT_READERS.get(message.kind)) else None


def read_from_server(message: Message) -> FromServer | None:
    """None for a message that this version does not know."""
    return read(message) if (read := _SERVER_READERS.get(message.kind)) else None


def report(number: int, results: Sequence[Result], window: int = 0, slots: int = 0) -> Message:
    return Report(number, results, window, slots).to_message()


def read_results(message: Message) -> list[Result]:
    results, body, offset = [], message.body, 0
    try:
        for lease, start, stop, outcome, status, began, seconds, out, err in message.need("results", list):
            if not (
                type(lease) is str
                and type(start) is type(stop) is type(out) is type(err) is int
                and 0 <= start < stop
                and outcome in OUTCOMES
                and (status == "0" or _STATUS.fullmatch(status))
                and 0 <= began < _YEAR_9000
                and 0 <= seconds < _YEAR_9000
                and 0 <= out <= MAX_OUTPUT_BYTES
                and 0 <= err <= MAX_OUTPUT_BYTES
            ):
                raise ValueError
            stdout, stderr = body[offset : offset + out], body[offset + out : (offset := offset + out + err)]
            results.append(Result(lease, start, stop, outcome, status, began, seconds, stdout, stderr))
    except (TypeError, ValueError):
        raise ProtocolError("a report has a malformed result.") from None
    return results


def read_holdings(message: Message) -> dict[str, list[int]]:
    holdings = message.maybe("holding", dict) or {}
    if not all(map(_are_indexes, holdings.values())):
        raise ProtocolError("a join has a malformed holding.")
    return holdings


def _read_details(details: dict[str, Any]) -> dict[int, Mapping[str, Any]]:
    try:
        for fields in details.values():
            for name, value in fields.items():
                if not isinstance(value, _DETAIL_TYPES.get(name, object)):
                    raise ValueError
        return {int(index): fields for index, fields in details.items()}
    except (AttributeError, ValueError):
        raise ProtocolError("a lease has malformed details.") from None


def _are_indexes(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(value, int) and value >= 0 for value in values)
