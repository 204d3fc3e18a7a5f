"""Why waiting lines do not start."""

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from teaqueue.core.lanes import Demand
from teaqueue.core.limits import EVERY_LINE
from teaqueue.core.lines import text_of
from teaqueue.core.marks import BLOCKED, STATE_OF, WAITING
from teaqueue.core.router import demand_of
from teaqueue.core.text import decode, printable
from teaqueue.core.values import format_rate, plural
from teaqueue.engine.clients import Clients
from teaqueue.engine.dispatcher import Dispatcher
from teaqueue.engine.follower import Follower

_SHOWN = 10


class Wait(NamedTuple):
    lines: int
    reason: str  # A clause, such as "no client has gpu".
    is_lasting: bool = False  # Only the user, or another client, can end it.

    def __str__(self) -> str:
        return f"{plural(self.lines)} {'waits' if self.lines == 1 else 'wait'}: {self.reason}."


class LimitUse(NamedTuple):
    value: str  # Of --per. Empty without it.
    running: int | None  # Counted only under --at-once.
    waiting: int  # At least so many.


class Barrier(NamedTuple):
    line: str
    number: int  # In the file, from 1.
    state: str
    unfinished_above: int


class Waits:
    """A view of the current board. Any method may raise Stale."""

    def __init__(self, follower: Follower, dispatcher: Dispatcher, clients: Clients, per: str | None) -> None:
        self._board, self._sheet = follower.board, follower.board.sheet
        self._router, self._limits = dispatcher.router, dispatcher.limits
        self._clients = list(clients.connected.values())
        self._per = per

    def lasting(self) -> list[Wait]:
        """Among the lines that a client has come to."""
        return [wait for wait in (*self._for_clients(), *self._for_barrier()) if wait.is_lasting]

    def reasons(self) -> list[Wait]:
        """Lines that only wait for a slot have none."""
        if self._router and self._clients and not self._per:
            self._router.sort_all()
        waits = [*self._for_clients(), *self._for_barrier(), *self._for_limit(), *self._for_slots()]
        if copies := self._sheet.totals[BLOCKED]:
            waits.append(
                Wait(copies, "another copy is running, or waits to retry (--overlap lets them run at once)")
            )
        if (rest := self._sheet.count(WAITING) - sum(wait.lines for wait in waits) + copies) > 0:
            waits += [
                Wait(rest, f"on {client.host}, {client.obstacle}")
                for client in self._clients
                if client.obstacle
            ][:_SHOWN]
        return waits

    def why(self, position: int) -> str | None:
        """For one waiting line."""
        if self._sheet.mark(position) == BLOCKED:
            return "another copy of it is running, or waits to retry"
        if self._router and position >= self._router.fence.end() and position not in self._board.firings:
            return next((wait.reason for wait in self._for_barrier()), None)
        if self._clients and (lack := self._lack(demand_of(self._sheet.options(position)))):
            return lack
        if limits := self._limits:
            value = (
                limits.groups.of([text_of(self._sheet.line(position))])[0] if limits.groups else EVERY_LINE
            )
            if isinstance(value, bytes) and not limits.allowance(value):
                return self._limit_text() + (f", and this one's is {printable(value, 80)}" if value else "")
        return next(
            (f"on {client.host}, {client.obstacle}" for client in self._clients if client.obstacle), None
        )

    def _lack(self, demand: Demand) -> str | None:
        able = [client for client in self._clients if demand.needs <= client.has]
        if not able:
            missing = demand.needs.difference(*(client.has for client in self._clients))
            return (
                f"no client has {' and '.join(sorted(missing or demand.needs))} (a client says so with --has)"
            )
        if all(client.slots < demand.slots for client in able):
            which = f" with {' and '.join(sorted(demand.needs))}" if demand.needs else ""
            return f"no client{which} has {demand.slots} slots (-j)"
        return None

    def _for_clients(self) -> list[Wait]:
        lacks = Counter[str]()
        for demand, lanes in self._router.lanes.items() if self._router and self._clients else ():
            if lack := self._lack(demand):
                lacks[lack] += sum(count for _, count in lanes.counts())
        return [Wait(lines, lack, is_lasting=True) for lack, lines in lacks.most_common(_SHOWN) if lines]

    def _for_slots(self) -> Iterator[Wait]:
        """It looks as if slots were idle for no reason."""
        for slots, lines in sorted(Counter(self._router.reserved if self._router else ()).items()):
            yield Wait(
                lines, f"it takes {slots} slots of one client, which starts nothing else until they are free"
            )

    def _for_barrier(self) -> Iterator[Wait]:
        sheet = self._sheet
        if not self._router or (barrier := self._router.fence.barrier) is None:
            return
        end = self._router.fence.end()
        if not (lines := sum(sheet.marks.count(mark, end) for mark in WAITING if sheet.totals[mark])):
            return
        name, first = f"the barrier {self._text(barrier)}", self._router.fence.first_unfinished(barrier)
        state = STATE_OF[sheet.mark(barrier if first is None else first)]
        stop = {"failed": "has failed", "held": "is held"}.get(state)
        if stop is None:
            yield Wait(
                lines,
                f"{name} is running" if first is None and state == "running" else f"{name} has not run yet",
            )
        else:
            yield Wait(
                lines,
                f"{name} {stop}" if first is None else f"{self._text(first)}, above {name}, {stop}",
                is_lasting=True,
            )

    def _text(self, position: int) -> str:
        text = text_of(self._sheet.line(position))
        return f"`{printable(text, 60)}`" if text.strip() else f"on line {position + 1}"

    def _limit_text(self) -> str:
        assert self._limits
        at_once, per_second = self._limits.at_once, self._limits.per_second
        flags = [f"--at-once {at_once}"] * bool(at_once) + [f"--rate {format_rate(per_second or 0)}"] * bool(
            per_second
        )
        return f"the limit is {' and '.join(flags)}" + (
            f" for each {printable(self._per, 60)}" if self._per else ""
        )

    def _waiting_by_value(self) -> Counter[bytes]:
        if not (self._limits and self._limits.groups and self._router):
            end = self._router.fence.end() if self._router else len(self._sheet.marks)
            return Counter(
                {
                    EVERY_LINE: sum(
                        self._sheet.marks.count(mark, 0, end) for mark in WAITING if self._sheet.totals[mark]
                    )
                }
            )
        waiting = Counter[bytes]()
        for lanes in self._router.lanes.values():
            waiting.update(dict(lanes.counts()))
        return waiting

    def _for_limit(self) -> Iterator[Wait]:
        if (limits := self._limits) and (
            lines := sum(
                count for value, count in self._waiting_by_value().items() if not limits.allowance(value)
            )
        ):
            yield Wait(lines, self._limit_text())

    def limits(self) -> list[LimitUse]:
        """The busiest values. Empty if there is no limit."""
        if not (limits := self._limits):
            return []
        waiting = self._waiting_by_value()
        values = waiting.keys() | {value for value in +limits.running if isinstance(value, bytes)}
        busiest = heapq.nlargest(
            2 * _SHOWN, values, key=lambda value: (limits.running[value], waiting[value], value)
        )
        return [
            LimitUse(decode(value), limits.running[value] if limits.at_once else None, waiting[value])
            for value in busiest
        ]

    def barriers(self) -> list[Barrier]:
        """The first that are not done."""
        sheet, found, above, start = self._sheet, list[Barrier](), 0, 0
        for position in sheet.barriers:
            if STATE_OF.get(sheet.mark(position), "done") != "done":
                marks = [mark for mark, state in STATE_OF.items() if state != "done" and sheet.totals[mark]]
                above += sum(sheet.marks.count(mark, start, position) for mark in marks)
                above -= sum(start <= firing < position for firing in self._board.firings)
                text, start = decode(text_of(sheet.line(position))[:4096]), position
                found.append(Barrier(text, position + 1, STATE_OF[sheet.mark(position)], above))
            if len(found) == _SHOWN:
                break
        return found
