"""The messages of a working client and its server. docs/protocol.md is the reference."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self, get_args

from teaqueue.core.joined import join_lines
from teaqueue.core.options import MAX_SLOTS
from teaqueue.protocol.frames import Message, ProtocolError
from teaqueue.protocol.peeking import Peek
from teaqueue.protocol.replies import Error
from teaqueue.protocol.typed import Typed

OUTCOMES = ("done", "failed", "timeout", "interrupted", "postponed", "returned")
FAILURES = ("failed", "timeout")
AS_TEXT = "text"  # The `form` of outputs in `values` that have none as `stdout`.
MAX_OUTPUT_BYTES = 1024 * 1024
MAX_RESULT_BYTES = 64 * 1024 * 1024
MAX_WINDOW = 100_000
_LEASE_SWITCHES = ("may_halt", "keeps_results", "takes_outputs")
_YEAR_9000 = 2.2e11
_STATUS = r"(?a)[\w +-]{0,40}"


def _is_seconds(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < _YEAR_9000


_DETAIL_CHECKS: dict[str, Callable[[Any], bool]] = {
    "id": lambda value: type(value) is str,
    "meta": lambda value: all(type(label) is str for label in value.values()),
    "timeout": lambda value: value is None or _is_seconds(value),
    "attempt": lambda value: type(value) is int,
    "slots": lambda value: type(value) is int and 1 <= value <= MAX_SLOTS,
}


class Facts(NamedTuple):
    """What only some runs have to tell."""

    cpu_seconds: float | None = None
    peak_bytes: int | None = None
    stdout_cut: int = 0  # How many bytes came before the stdout that is reported.
    stderr_cut: int = 0
    is_final: bool = False  # The failure is one that no retry would mend.
    retry_after: float | None = None  # The line asks to run again after so long, which uses up no retry.
    uploaded_bytes: int = 0  # The size of a value that has gone ahead in pieces.
    is_shared: bool = False  # The lines that began at this time have one value, so they count all or none.
    # "json" if stdout is a handler's value, and "sketch" if it only hints at one that was no JSON.
    form: str = ""


NO_FACTS = Facts()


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
    # A line for each line: for the results file, as core/result_rows.py makes them. With a form, each one's stdout.
    values: bytes = b""
    facts: Facts = NO_FACTS


class Join(Typed):
    _kind = "join"
    client: str
    host: str
    slots: int
    # The lines that the client still has, as indexes for each lease.
    holding: dict[str, list[int]] = {}  # noqa: RUF012 (never changed)
    command: str = ""  # For the history.
    has: tuple[str, ...] = ()  # What lines may need.
    slot_values: tuple[str, ...] = ()  # Such as its GPUs. They are only shown.
    is_serial: bool = False  # Each of its slots runs one line at a time.

    @classmethod
    def read(cls, message: Message) -> Self:
        if not all(map(_are_indexes, (join := super().read(message)).holding.values())):
            raise ProtocolError("a join has a malformed holding.")
        if not all(isinstance(word, str) for word in (*join.has, *join.slot_values)):
            raise ProtocolError("a join has something else where text belongs.")
        return join


class Report(Typed):
    _kind = "report"
    number: int
    results: Sequence[Result]
    window: int = 0  # How many lines the client wants to hold.
    slots: int = 0  # 0 leaves the number as it was.
    parked: int = 0  # The slots' worth of its lines that have ended, and wait for their turn to be printed.
    obstacle: str | None = None  # Why it starts no further line, such as a lack of memory.

    def frame(self) -> Message:
        rows = [
            (*result[:7], len(result.stdout), len(result.stderr), len(result.values), *_trimmed(result.facts))
            for result in self.results
        ]
        body = b"".join([part for result in self.results for part in result[7:10]])
        return Message(self._kind, self._asdict() | {"results": rows}, body)

    @classmethod
    def read(cls, message: Message) -> Self:
        slots, parked = message.maybe("slots", int) or 0, message.maybe("parked", int) or 0
        number, window = message.need("number", int), message.need("window", int)
        return cls(number, _read_results(message), window, slots, parked, message.maybe("obstacle", str))


class Piece(Typed):
    """Part of a value that is too large for a report. It is numbered and acknowledged like one."""

    _kind = "piece"
    number: int
    lease: str
    index: int
    offset: int
    body: bytes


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
    keeps_results: bool = False  # A success must come with its value.
    takes_outputs: bool = False  # Successes may have their outputs as `values`, with a `form`.

    def frame(self) -> Message:
        fields = {"lease": self.lease, "timeout": self.timeout, "details": self.details}
        switches = {name: True for name in _LEASE_SWITCHES if getattr(self, name)}
        return Message(self._kind, fields | switches, join_lines(self.texts))

    @classmethod
    def read(cls, message: Message) -> Self:
        if (timeout := message.fields.get("timeout")) is not None and not _is_seconds(timeout):
            raise ProtocolError("a lease has a malformed timeout.")
        details = _read_details(message.maybe("details", dict) or {})
        switches = [bool(message.maybe(name, bool)) for name in _LEASE_SWITCHES]
        return cls(message.need("lease", str), message.lines(), timeout, details, *switches)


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


class Paused(Typed):
    _kind = "paused"
    is_paused: bool


class SetSlots(Typed):
    _kind = "slots"
    count: int

    @classmethod
    def read(cls, message: Message) -> Self:
        if not 0 <= (slots := super().read(message)).count <= MAX_SLOTS:
            raise ProtocolError("'slots' has a count that no client can have.")
        return slots


class Drained(Typed):
    _kind = "drained"
    failed: int


class Closing(Typed):
    _kind = "closing"
    failed: int | None = None  # A number only if the run is over.
    drained: bool = False  # A run that is over and not drained has halted.

    def frame(self) -> Message:
        return Message(self._kind) if self.failed is None else super().frame()


FromServer = (
    LeaseMessage | Ack | StopRuns | Recall | Paused | SetSlots | Peek | Drained | Closing | Pong | Error
)
_FROM_SERVER: dict[str, type[FromServer]] = {each._kind: each for each in get_args(FromServer)}


def read_from_server(message: Message) -> FromServer | None:
    """None for a message that this version does not know."""
    return known.read(message) if (known := _FROM_SERVER.get(message.kind)) else None


def _trimmed(facts: Facts) -> Sequence[Any]:
    """Most runs have no facts, or only the first two."""
    return facts if facts[2:] != NO_FACTS[2:] else facts[:2] if facts != NO_FACTS else ()


def _read_facts(row: Sequence[Any]) -> Facts:
    facts = Facts(*row)
    are_numbers = all(value is None or 0 <= value < 1 << 62 for value in facts[:-1])
    if (
        not are_numbers
        or None in (facts.stdout_cut, facts.stderr_cut)
        or facts.form not in ("", "json", "sketch", AS_TEXT)
    ):
        raise ValueError
    return facts


def _read_results(message: Message) -> list[Result]:
    results, body, offset = [], message.body, 0
    try:
        for lease, start, stop, outcome, status, began, seconds, out, err, *more in message.need(
            "results", list
        ):
            size = more[0] if more else 0
            if not (
                type(lease) is str
                and type(start) is type(stop) is type(out) is type(err) is type(size) is int
                and 0 <= start < stop
                and outcome in OUTCOMES
                and (status == "0" or re.fullmatch(_STATUS, status))
                and 0 <= began < _YEAR_9000
                and 0 <= seconds < _YEAR_9000
                and 0 <= out <= MAX_OUTPUT_BYTES
                and 0 <= err <= MAX_OUTPUT_BYTES
            ):
                raise ValueError
            stdout, stderr = body[offset : offset + out], body[offset + out : (offset := offset + out + err)]
            values = body[offset : (offset := offset + size)]
            if size and not (
                values.endswith(b"\n") and values.count(b"\n") == stop - start and b"\0" not in values
            ):
                raise ValueError
            facts = _read_facts(more[1:]) if more[1:] else NO_FACTS
            results.append(
                Result(lease, start, stop, outcome, status, began, seconds, stdout, stderr, values, facts)
            )
    except (TypeError, ValueError):
        raise ProtocolError("a report has a malformed result.") from None
    return results


def _read_details(details: dict[str, Any]) -> dict[int, Mapping[str, Any]]:
    try:
        for fields in details.values():
            for name, value in fields.items():
                if (check := _DETAIL_CHECKS.get(name)) and not check(value):
                    raise ValueError
        return {int(index): fields for index, fields in details.items()}
    except (AttributeError, ValueError):
        raise ProtocolError("a lease has malformed details.") from None


def _are_indexes(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(value, int) and value >= 0 for value in values)
