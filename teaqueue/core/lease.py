"""A batch of lines that one client was given, and what has become of each."""

from collections.abc import Iterable, Sequence
from enum import IntEnum


class Loan(IntEnum):
    """The state of one line of a lease. The journal has the numbers."""

    CLOSED = 0  # Reported or handed back.
    OUT = 1  # Its client has it.
    LOST = 2  # Its client is gone, but a late success would still count.


CLOSED, OUT, LOST = Loan.CLOSED, Loan.OUT, Loan.LOST
Span = tuple[int, int]  # The indexes from a start up to a stop.


class Lease:
    def __init__(
        self,
        id: str,
        client: str,
        host: str,
        at: float,
        keys: Sequence[bytes],
        runs: Sequence[bytes],
        widths: Sequence[int],
        command: str,
    ) -> None:
        self.id = id
        self.client = client
        self.host = host
        self.at = at
        self.keys = keys
        self.runs = runs  # What tells each line's run from those of its twins. See `run_of`.
        self.widths = widths  # The slots that each line takes, if any takes several.
        self.command = command
        self.states = bytearray([OUT]) * len(keys)  # A Loan for each key.
        self.size = sum(map(len, keys))  # In bytes.
        self.numbers: Sequence[int] = ()  # The `n` of each line that is out, if results are kept.

    def indexes(self, state: Loan, start: int = 0, stop: int | None = None) -> list[int]:
        return [index for index, found in enumerate(self.states[start:stop], start) if found == state]

    @property
    def load(self) -> int:
        """How many slots its lines that are out take."""
        if not self.widths:
            return self.states.count(OUT)
        return sum(map(self.widths.__getitem__, self.indexes(OUT)))

    def has(self, state: Loan, index: int) -> bool:
        return self.states[index] == state


def run_of(key: bytes, copy: int) -> bytes:
    """The name under which a copy runs. It is the key, unless twins are out at once. No line has a NUL."""
    return b"%b\0%d" % (key, copy) if copy else key


def key_of_run(run: bytes) -> bytes:
    return run.partition(b"\0")[0]


def spans_of(indexes: Iterable[int]) -> list[Span]:
    """Ascending indexes as runs."""
    spans: list[Span] = []
    for index in indexes:
        if spans and spans[-1][1] == index:
            spans[-1] = (spans[-1][0], index + 1)
        else:
            spans.append((index, index + 1))
    return spans
