"""Lines going out to clients and coming back: joins, leases, reports and departures."""

import contextlib
import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from teaqueue.core.clock import is_within
from teaqueue.core.columns import Layout
from teaqueue.core.lease import CLOSED, OUT, Lease
from teaqueue.core.limits import EVERY_LINE, Limits
from teaqueue.core.marks import WAITING
from teaqueue.core.records import NEXT_START
from teaqueue.core.scheduler import Batch
from teaqueue.core.sheet import Stale
from teaqueue.core.taker import Taker
from teaqueue.core.values import format_duration
from teaqueue.engine.clients import Client, Clients
from teaqueue.engine.follower import Follower
from teaqueue.engine.outcomes import Outcomes
from teaqueue.engine.peers import Parting, Peer
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.settings import Settings
from teaqueue.engine.world import World
from teaqueue.protocol.work import FAILURES, MAX_WINDOW, NO_FACTS, Join, LeaseMessage, Piece, Report, Result

if TYPE_CHECKING:
    from teaqueue.core.router import Router

_AHEAD_BYTES = 16 * 1024 * 1024  # The most that one client may fetch ahead.
_REAP_SECONDS = 1.0  # Time for a killed client's watchdog to end its workers, before their lines run again.
_LOST_LEASE_SECONDS = 30 * 86400.0  # How long a late result can still count.


class Dispatcher:
    def __init__(
        self, world: World, recorder: Recorder, follower: Follower, clients: Clients, outcomes: Outcomes
    ) -> None:
        self.limits: Limits | None = None
        self._world = world
        self._recorder = recorder
        self._ledger = recorder.ledger
        self._follower = follower
        self._clients = clients
        self._outcomes = outcomes
        self._lease_ids = (f"{run}.{number}" for run in [world.token()] for number in itertools.count(1))
        self._searched_at = 0.0
        for lease in list(self._ledger.leases.values()):
            if OUT not in lease.states and world.clock() - lease.at > _LOST_LEASE_SECONDS:
                self._ledger.close_lease(lease)

    def limits_for(self, settings: Settings, layout: Layout) -> Limits | None:
        """For a board that has no router yet. Refuses a --per that does not fit the layout."""
        groups = None
        if settings.per is not None:
            from teaqueue.core.line_groups import LineGroups

            groups = LineGroups(settings.per, layout)
        not_before = self._ledger.note(NEXT_START) or 0.0
        if settings.rate and (wait := min(not_before - self._world.clock(), 1 / settings.rate)) > 2:
            self._world.say(
                "info",
                f"The next line starts in {format_duration(wait)}, since the last run's starts count for --rate.",
            )

        return (
            Limits(settings.at_once, settings.rate, groups, not_before)
            if settings.at_once or settings.rate
            else None
        )

    @property
    def router(self) -> "Router | None":
        return self._follower.scheduler.router(self.limits)

    @property
    def next_due(self) -> float:
        """When a rate next lets a line start."""
        if not (self.limits and self.limits.per_second):
            return math.inf
        return self.router.next_due if self.limits.groups and self.router else self.limits.due(EVERY_LINE)

    def join(self, peer: Peer, join: Join) -> None:
        self._clients.join(client := Client(join, peer))
        self._hand_back(client.id, join.holding)
        for lease_id, indexes in join.holding.items():
            if lease := self._ledger.by_client.get(client.id, {}).get(lease_id):
                indexes = sorted({index for index in indexes if index < len(lease.keys)})
                self._reclaim(lease, indexes, finished=False)
            if stopped := [index for index in indexes if lease is None or not lease.has(OUT, index)]:
                self._clients.tell_to_stop(client.id, lease_id, stopped)

    def _hand_back(self, client_id: str, holding: dict[str, list[int]]) -> None:
        """Close whatever the client does not say it holds. It may never have received it."""
        for lease in list(self._ledger.by_client.get(client_id, {}).values()):
            kept = set(holding.get(lease.id, ()))
            self._follower.scheduler.close(lease, [i for i in range(len(lease.keys)) if i not in kept])

    def _reclaim(self, lease: Lease, indexes: list[int], finished: bool) -> None:
        for rival, index in self._follower.scheduler.reclaim(lease, indexes, finished):
            self._clients.tell_to_stop(rival.client, rival.id, [index])
        if self._follower.is_stale:
            with contextlib.suppress(OSError):  # The next turn meets the same trouble.
                self._follower.follow()

    def report(self, peer: Peer, report: Report) -> None:
        results = self._with_their_values(report.results) if self._recorder.results else report.results
        if self._ledger.lost:
            self._reclaim_late_successes(results)
        self._outcomes.take_in(self._follower.scheduler, results, self._world.clock())
        if report.results:
            may_halt = self._recorder.settings.halt_after and any(
                result.outcome in FAILURES for result in report.results
            )
            self._clients.owe_acknowledgement(peer, report.number, holds_it_up=bool(may_halt))
        self._clients.asks(peer, report)

    def piece(self, peer: Peer, piece: Piece) -> None:
        if self._recorder.results:
            self._recorder.results.uploads.receive(peer, piece)
        self._clients.owe_acknowledgement(peer, piece.number, holds_it_up=True)

    def _with_their_values(self, results: Sequence[Result]) -> Sequence[Result]:
        """A success whose value cannot be kept whole counts as handed back."""
        assert self._recorder.results
        unsound = {
            result.began if result.facts.is_shared else result
            for result in results
            if result.facts is not NO_FACTS
            and not (self._recorder.results.has_value(result) and self._is_whole(result))
        }
        return (
            [
                Result(*result[:3], "returned")
                if (result.began if result.facts.is_shared else result) in unsound
                else result
                for result in results
            ]
            if unsound
            else results
        )

    def _is_whole(self, result: Result) -> bool:
        """False if part of its batch has ended elsewhere, since their one value cannot be split."""
        lease = self._ledger.leases.get(result.lease)
        return not result.facts.is_shared or (
            lease is not None and CLOSED not in lease.states[result.start : result.stop]
        )

    def _reclaim_late_successes(self, results: Sequence[Result]) -> None:
        """All of a lease together, since each search for copies costs a pass over the file."""
        leases, late = self._ledger.leases, dict[str, list[int]]()
        for result in results:
            if (
                result.outcome == "done"
                and result.lease in leases
                and result.stop <= len(leases[result.lease].keys)
            ):
                late.setdefault(result.lease, []).extend(range(result.start, result.stop))
        for lease_id, indexes in late.items():
            if lease_id in leases:
                self._reclaim(leases[lease_id], indexes, finished=True)

    def leave(self, peer: Peer, how: Parting) -> None:
        if (client := self._clients.leave(peer, how)) is None:
            return
        if how == "goodbye":
            self._hand_back(client.id, {})
        elif how == "silent":
            self._outcomes.lose(self._follower.scheduler, client.id, self._world.clock())
        elif self._ledger.count_out(client.id):
            self._clients.await_return(client.id)

    def expire(self, now: float, reap_seconds: float = _REAP_SECONDS) -> None:
        """Give up on the absent clients that are dead or have had their time."""
        if not self._clients.absent or is_within(0.1, self._searched_at, now):
            return
        self._searched_at = now
        for client_id, since in list(self._clients.absent.items()):
            if (
                self._clients.is_dead_for(client_id, reap_seconds, now)
                or now - since >= self._recorder.settings.lost_after
                or not self._ledger.count_out(client_id)
            ):
                self._clients.stop_awaiting(client_id)
                self._outcomes.lose(self._follower.scheduler, client_id, now)

    def hand_out(self, now: float) -> bool:
        """Returns whether any line went out."""
        settings = self._recorder.settings
        if not (self._clients.hungry and self._follower.board.sheet.count(WAITING)):
            if router := self.router:
                router.reserved.clear()
            return False
        leases = self._lend(now)
        if leases and self.limits and self.limits.per_second:
            self._ledger.set_note(NEXT_START, self.limits.latest_start)
        try:
            self._outcomes.flush()
            self._recorder.flush()  # A lease is on record before its lines are sent.
        except OSError:
            for _, unsent, _ in leases:
                self._follower.scheduler.close(unsent, range(len(unsent.keys)))
            raise
        for client, sent, batch in leases:
            message = LeaseMessage(
                sent.id,
                batch.texts,
                settings.timeout,
                batch.details,
                bool(settings.halt_after),
                bool(sent.numbers),
                takes_outputs=not sent.numbers,
            )
            client.peer.send(message.frame())
            self._outcomes.started(sent, now)
        return bool(leases)

    def _lend(self, now: float) -> list[tuple[Client, Lease, Batch]]:
        board, limits, router, leases = self._follower.board, self.limits, self.router, []
        shared = limits if limits and not limits.groups else None  # The router sees to limits for each value.
        if limits:
            limits.begin_round(self._ledger.leases, now)
        try:
            if router:
                router.begin_round(now)
        except Stale:
            board.outdate()
        # Free slots come before anybody's fetching ahead. Under a rate a line must start when it is sent.
        is_scarce = len(self._clients.hungry) > 1 and (
            bool(limits or router)
            or board.sheet.count(WAITING) < sum(client.window for client in self._clients.hungry)
        )
        for ahead in [False] if limits and limits.per_second else [False, True] if is_scarce else [True]:
            for client in self._hungry_in_turn():
                allowance = shared.allowance(EVERY_LINE) if shared else MAX_WINDOW
                if not (allowance and board.sheet.count(WAITING)) or board.is_outdated:
                    break
                if lease := self._lease_to(client, ahead, allowance, now):
                    leases.append(lease)
                    if shared:
                        shared.spend(EVERY_LINE, len(lease[1].keys))
        return leases

    def _hungry_in_turn(self) -> list[Client]:
        """The one with the first line comes first, since a limit may let only one start.

        Among equals it is the one with the most free slots, so that a wide line waits for the client nearest to it.
        """
        hungry, board, router = list(self._clients.hungry), self._follower.board, self.router
        if not (router and board.sheet.is_particular and len(hungry) > 1):
            return hungry
        takers = {client: self._taker(client) for client in hungry}
        try:
            return sorted(
                hungry, key=lambda client: (router.first_rank(takers[client]), -takers[client].free_slots)
            )
        except Stale:
            board.outdate()
            return []

    def _taker(self, client: Client) -> Taker:
        own = [lease for lease in self._ledger.by_client.get(client.id, {}).values() if OUT in lease.states]
        free_slots = client.slots + client.parked - sum(lease.load for lease in own)
        holding = sum(lease.states.count(OUT) for lease in own)
        return Taker(
            client.id,
            client.slots,
            client.has,
            own,
            holding,
            free_slots,
            client.is_serial and client.slots == 1,
        )

    def _lease_to(
        self, client: Client, ahead: bool, allowance: int, now: float
    ) -> tuple[Client, Lease, Batch] | None:
        scheduler, taker = self._follower.scheduler, self._taker(client)
        if taker.holding >= client.window:
            self._clients.has_enough(client)
            return None
        if self._clients.is_benched(client.id):
            return None
        if taker.holding == 1 and any(scheduler.is_last_chance(lease.keys[0]) for lease in taker.leases):
            return None
        ahead = ahead and sum(lease.size for lease in taker.leases) < _AHEAD_BYTES
        wanted = client.window if ahead else min(client.window, client.slots + client.parked)
        if taker.holds_wide:  # Also if the file no longer has such a line, and so there is no router.
            allowance = min(allowance, taker.free_slots)
        count, is_numbered = min(allowance, wanted - taker.holding), self._recorder.keeps_results
        if count <= 0 or not (batch := scheduler.take(taker, count, is_numbered)).keys:
            return None
        self._ledger.lend(
            batch.keys,
            id=(lease_id := next(self._lease_ids)),
            client=client.id,
            host=client.host,
            at=now,
            command=client.command,
            copies=batch.each(batch.copies, 0),
            widths=batch.widths,
            is_numbered=is_numbered,
        )
        self._clients.was_served(client)
        return client, self._ledger.leases[lease_id], batch
