"""The messages between a client and the server that have more than plain fields."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from teaqueue.protocol.frames import Message, ProtocolError

OUTCOMES = ("done", "failed", "timeout", "interrupted", "returned")
FAILURES = ("failed", "timeout")
MAX_OUTPUT_BYTES = 1024 * 1024
MAX_WINDOW = 100_000
_YEAR_9000 = 2.2e11
_STATUS = re.compile(r"[\w +-]{0,40}", re.ASCII)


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


def report(number: int, results: Sequence[Result], window: int = 0, slots: int = 0) -> Message:
    rows = [(*result[:7], len(result.stdout), len(result.stderr)) for result in results]
    body = b"".join([output for result in results for output in (result.stdout, result.stderr)])
    return Message("report", {"number": number, "window": window, "slots": slots, "results": rows}, body)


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
    """The lines that a client says it still has, as indexes for each lease."""
    holdings = message.maybe("holding", dict) or {}
    for indexes in holdings.values():
        if not isinstance(indexes, list) or not _are_indexes(indexes):
            raise ProtocolError("a join has a malformed holding.")
    return holdings


def _are_indexes(values: Iterable[Any]) -> bool:
    return all(isinstance(value, int) and value >= 0 for value in values)
