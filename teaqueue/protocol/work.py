"""The messages of a working client and its server. docs/protocol.md is the reference."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, get_args

from teaqueue.core.joined import join_lines
from teaqueue.protocol.frames import Message, ProtocolError
from teaqueue.protocol.replies import Error
from teaqueue.protocol.typed import Typed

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


class Join(Typed):
    _kind = "join"
    client: str
    host: str
    slots: int
    # The lines that the client still has, as indexes for each lease.
    holding: dict[str, list[int]] = {}  # noqa: RUF012 (never changed)

    @classmethod
    def read(cls, message: Message) -> Self:
        if not all(map(_are_indexes, (join := super().read(message)).holding.values())):
            raise ProtocolError("a join has a malformed holding.")
        return join


class Report(Typed):
    _kind = "report"
    number: int
    results: Sequence[Result]
    window: int = 0  # How many lines the client wants to hold.
    slots: int = 0  # 0 leaves the number as it was.

    def frame(self) -> Message:
        rows = [(*result[:7], len(result.stdout), len(result.stderr)) for result in self.results]
        body = b"".join([output for result in self.results for output in (result.stdout, result.stderr)])
        fields = {"number": self.number, "window": self.window, "slots": self.slots, "results": rows}
        return Message(self._kind, fields, body)

    @classmethod
    def read(cls, message: Message) -> Self:
        results, window = _read_results(message), message.need("window", int)
        return cls(message.need("number", int), results, window, message.maybe("slots", int) or 0)


class Bye(Typed):
    _kind = "bye"


class Ping(Typed):
    _kind = "ping"


class Pong(Typed):
    _kind = "pong"


class LeaseMessage(Typed):
    _kind = "lease"
    lease: str
    texts: Sequence[bytes]
    timeout: float | None = None  # For the lines that have none of their own.
    # By index: the id, meta, timeout and attempt of each line that is not a plain first try.
    details: Mapping[int, Mapping[str, Any]] = {}
    may_halt: bool = False  # A failure may halt the queue, so no line starts until its ack.

    def frame(self) -> Message:
        fields = {"lease": self.lease, "timeout": self.timeout, "details": self.details}
        return Message(
            self._kind, fields | {"may_halt": True} if self.may_halt else fields, join_lines(self.texts)
        )

    @classmethod
    def read(cls, message: Message) -> Self:
        if not isinstance(timeout := message.fields.get("timeout"), _SECONDS):
            raise ProtocolError("a lease has a malformed timeout.")
        details = _read_details(message.maybe("details", dict) or {})
        may_halt = bool(message.maybe("may_halt", bool))
        return cls(message.need("lease", str), message.lines(), timeout, details, may_halt)


class Ack(Typed):
    _kind = "ack"
    number: int  # The results of every report up to this one are on disk.


class StopRuns(Typed):
    """The server's `stop`. The request of that name goes the other way, and stops the server."""

    _kind = "stop"
    lease: str
    indexes: list[int]

    @classmethod
    def read(cls, message: Message) -> Self:
        if not _are_indexes((stop := super().read(message)).indexes):
            raise ProtocolError("a stop has malformed indexes.")
        return stop


class Recall(Typed):
    _kind = "recall"


class Drained(Typed):
    _kind = "drained"
    failed: int


class Closing(Typed):
    _kind = "closing"
    failed: int | None = None  # A number only if the run is over.
    drained: bool = False  # A run that is over and not drained has halted.

    def frame(self) -> Message:
        return Message(self._kind) if self.failed is None else super().frame()


FromServer = LeaseMessage | Ack | StopRuns | Recall | Drained | Closing | Pong | Error
_FROM_SERVER: dict[str, type[FromServer]] = {each._kind: each for each in get_args(FromServer)}


def read_from_server(message: Message) -> FromServer | None:
    """None for a message that this version does not know."""
    return known.read(message) if (known := _FROM_SERVER.get(message.kind)) else None


def _read_results(message: Message) -> list[Result]:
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
