"""--at-once and --rate, over all clients: for the whole queue, or with --per for each value."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from teaqueue.core.lease import OUT, Lease
from teaqueue.core.lines import text_of
from teaqueue.core.pace import RateLimit

if TYPE_CHECKING:
    from teaqueue.core.line_groups import LineGroups

EVERY_LINE = b""  # The value of each line where there is no --per.
UNLIMITED = 1 << 30


class Limits:
    def __init__(
        self, at_once: int | None, per_second: float | None, groups: "LineGroups | None", not_before: float
    ) -> None:
        """`not_before` is when the last server, had it gone on, would have let every value start a line."""
        self.at_once = at_once
        self.per_second = per_second
        self.groups = groups
        self.latest_start = self._not_before = not_before
        self.running = Counter[object]()
        self._rates: dict[bytes, RateLimit] = {}
        self._rates_kept = 1000
        self._values: dict[str, Sequence[object]] = {}  # For each lease.
        self._withheld: set[bytes] = set()
        self._now = 0.0

    def begin_round(self, leases: Mapping[str, Lease], now: float) -> None:
        """What runs is counted afresh from the leases, so no way for a line to end can be overlooked."""
        self._now = now
        self._withheld.clear()
        if len(self._rates) > self._rates_kept:
            self._rates = {value: rate for value, rate in self._rates.items() if rate.next_start > now}
            self._rates_kept = 1000 + 2 * len(self._rates)
        if self.at_once:
            out = [lease for lease in leases.values() if OUT in lease.states]
            self._values = {lease.id: self._values.get(lease.id) or self._values_of(lease) for lease in out}
            self.running.clear()
            for lease in out:
                self.running.update(itertools.compress(self._values[lease.id], map(OUT.__eq__, lease.states)))

    def _values_of(self, lease: Lease) -> Sequence[object]:
        return (
            self.groups.of(list(map(text_of, lease.keys))) if self.groups else [EVERY_LINE] * len(lease.keys)
        )

    def _rate(self, value: bytes) -> RateLimit:
        assert self.per_second
        if (rate := self._rates.get(value)) is None:
            rate = self._rates[value] = RateLimit(self.per_second)
            if self._not_before > self._now:
                rate.next_start = self._not_before = min(self._not_before, self._now + 1 / self.per_second)
        return rate

    def allowance(self, value: bytes) -> int:
        """How many lines with this value may start now."""
        room = max(0, self.at_once - self.running[value]) if self.at_once else UNLIMITED
        if not (room and self.per_second):
            return room
        return 0 if value in self._withheld else min(room, self._rate(value).allowance(self._now))

    def due(self, value: bytes) -> float:
        """For a value with no allowance: when it gets one. Infinite if that is up to other lines."""
        is_full = self.at_once and self.running[value] >= self.at_once
        return math.inf if is_full or value in self._withheld else self._rate(value).next_start

    def spend(self, value: bytes, count: int) -> None:
        if self.at_once:
            self.running[value] += count
        if self.per_second:
            (rate := self._rate(value)).spend(count)
            self.latest_start = max(self.latest_start, rate.next_start)

    def withhold(self, value: bytes) -> None:
        """For this round, keep a start for a line that is waiting for several slots."""
        self.running[value] += bool(self.at_once)
        self._withheld.add(value)
