"""Lines as a client has them: a job for each, and a delivery for those that came in one lease."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from teaqueue.protocol.work import LeaseMessage


class Detail(NamedTuple):
    """What a worker may know about a line, besides its text."""

    id: str | None = None
    meta: Mapping[str, str] = {}
    timeout: float | None = None
    attempt: int = 1
    slots: int = 1


class Delivery:
    """The client's record of one lease. Only `stop` changes it."""

    def __init__(self, message: LeaseMessage, received_at: float) -> None:
        self.lease = message.lease
        self.texts = message.texts
        self.may_halt = message.may_halt
        self.keeps_results = message.keeps_results
        self.takes_outputs = message.takes_outputs
        self.received_at = received_at
        self.has_timeout = bool(
            message.timeout or any("timeout" in each for each in message.details.values())
        )
        self.has_wide_lines = any("slots" in each for each in message.details.values())
        self._usual = Detail(timeout=message.timeout)
        self._details = message.details
        self._stopped: set[int] = set()

    def jobs(self) -> Iterator["Job"]:
        rows = zip(itertools.repeat(self), itertools.count(), self.texts, strict=False)
        # Job() would run Python code for each line, which takes three times as long.
        return map(tuple.__new__, itertools.repeat(Job), rows)

    def detail(self, position: int) -> Detail:
        if not (fields := self._details.get(position)):
            return self._usual
        known: dict[str, Any] = {name: fields[name] for name in Detail._fields if name in fields}
        return self._usual._replace(**known)

    def stop(self, positions: Iterable[int]) -> None:
        self._stopped.update(positions)

    def is_stopped(self, position: int) -> bool:
        return position in self._stopped


class Job(NamedTuple):
    delivery: Delivery
    position: int  # Its index in the lease.
    text: bytes

    @property
    def detail(self) -> Detail:
        return self.delivery.detail(self.position)
