"""How this run is going: its pace, its chart and its slowest lines. They are kept for when it has ended."""

import heapq
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

from teaqueue.core.chart import Chart
from teaqueue.core.lease import Lease
from teaqueue.core.ledger import Ledger
from teaqueue.core.lines import split_options
from teaqueue.core.pace import Pace
from teaqueue.core.records import Note
from teaqueue.core.text import decode
from teaqueue.protocol.events import FailEvent
from teaqueue.protocol.work import Result

_SLOWEST_KEPT = 10
_TEXT_SHOWN = 4096


class LastRun(TypedDict):
    began: float
    ended: float
    chart_seconds: int
    chart: list[int]
    slowest_lines: list[dict[str, Any]]
    recent_failures: list[dict[str, Any]]


LAST_RUN = Note[LastRun]("run")


def line_fields(key: bytes) -> dict[str, Any]:
    """How a status names a line. One that had to be cut has the digest of its key too."""
    text, line_id, _ = split_options(key)
    fields = {"line": decode(text[:_TEXT_SHOWN]), "id": line_id}
    if len(text) <= _TEXT_SHOWN:
        return fields
    from teaqueue.core.search import key_digest

    return fields | {"digest": key_digest(key)}


def failure_fields(failure: FailEvent) -> dict[str, Any]:
    facts = {name: value for name, value in failure.frame().fields.items() if name != "event"}
    return line_fields(failure.body[:-1]) | facts


class Recap:
    def __init__(self, ledger: Ledger) -> None:
        self.pace = Pace()
        self.chart = Chart()
        self._ledger = ledger
        self._slowest: list[tuple[float, str, bytes]] = []  # A heap of seconds, host and key.
        self._began: float | None = None
        self._ended = 0.0

    def finished(self, lease: Lease, results: Sequence[Result], now: float) -> None:
        """These neighbouring lines are done, or have failed for good."""
        if self._began is None:
            self._began = min(lease.at, self.pace.began or now)
            if self._ledger.note(LAST_RUN):  # If this run is killed, the one before must not pass for it.
                self._ledger.set_note(LAST_RUN, None)
        self._ended, count = now, results[-1].stop - results[0].start
        self.pace.add(count, now - lease.at, now)
        self.chart.add(count, now)
        slowest = self._slowest
        for result in results:
            if len(slowest) < _SLOWEST_KEPT or result.seconds > slowest[0][0]:
                push = heapq.heappush if len(slowest) < _SLOWEST_KEPT else heapq.heappushpop
                push(slowest, (result.seconds, lease.host, lease.keys[result.start]))

    def slowest_lines(self) -> list[dict[str, Any]]:
        return [
            line_fields(key) | {"host": host, "seconds": seconds}
            for seconds, host, key in sorted(self._slowest, reverse=True)
        ]

    def keep(self, recent_failures: Iterable[FailEvent]) -> None:
        """The run is over. One that finished no line leaves the record of the last that did."""
        if self._began is not None:
            step, bars = self.chart.whole(self._ended)
            run = LastRun(
                began=self._began,
                ended=self._ended,
                chart_seconds=step,
                chart=bars,
                slowest_lines=self.slowest_lines(),
                recent_failures=list(map(failure_fields, recent_failures))[::-1],
            )
            self._ledger.set_note(LAST_RUN, run)
