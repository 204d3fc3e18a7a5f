"""Clients coming and going, and handing lines out to them."""

import itertools
import re

from teaqueue.core.joined import join_lines
from teaqueue.core.ledger import CLOSED, HELD, Lease
from teaqueue.core.pace import RateLimit
from teaqueue.core.scheduler import Batch, Scheduler
from teaqueue.core.sheet import WAITING
from teaqueue.core.values import plural
from teaqueue.engine.books import Books
from teaqueue.engine.outcomes import Outcomes
from teaqueue.engine.peers import Client, Peer
from teaqueue.engine.world import World
from teaqueue.protocol.frames import Message, ProtocolError
from teaqueue.protocol.work import FAILURES, MAX_WINDOW, read_holdings, read_results

_AHEAD_BYTES = 16 * 1024 * 1024  # The most that one client may fetch ahead.
_REAP_SECONDS = 1.0  # Time for a killed client's watchdog to end its workers, before their lines run again.
_LOST_LEASE_SECONDS = 30 * 86400.0  # How long a late result can still count.


class Dispatcher:
    def __init__(self, world: World, books: Books, scheduler: Scheduler, outcomes: Outcomes) -> None:
        self.clients = outcomes.clients
        self.rate = RateLimit(books.settings.rate) if books.settings.rate else None
        self.own_client: str | None = None  # In the same process, so its coming and going is no news.
        self.holds_up_a_client = False  # One that starts no line until its failure is acknowledged.
        self._world = world
        self._books = books
        self._ledger = books.ledger
        self._scheduler = scheduler
        self._outcomes = outcomes
        self._by_peer: dict[Peer, Client] = {}
        self._hungry: dict[Client, None] = {}  # In the order of who has waited longest.
        self._not_told_drained: set[Client] = set()
        self._unacknowledged: dict[Peer, int] = {}
        self._lease_ids = (f"{run}.{number}" for run in [world.token()] for number in itertools.count(1))
        now = world.clock()
        # Clients that hold lines and are not connected, and since when.
        self._absent = {client: now for client in self._ledger.by_client if self._ledger.held_by(client)}
        self._gone: dict[str, float] = {}
        self._searched_at = 0.0
        for lease in list(self._ledger.leases.values()):
            if HELD not in lease.states and now - lease.at > _LOST_LEASE_SECONDS:
                self._ledger.record("state", lease=lease.id, span=(0, len(lease.keys)), state=CLOSED)

    @property
    def owes_acknowledgement(self) -> bool:
        return bool(self._unacknowledged)

    @property
    def awaits_clients(self) -> bool:
        return bool(self._absent)

    def join(self, peer: Peer, message: Message) -> None:
        host = re.sub(r"[^\w.:-]", "?", message.need("host", str), flags=re.ASCII)[:100]
        client = Client(message.need("client", str)[:200], host, max(1, message.need("slots", int)), peer)
        holdings = read_holdings(message)
        if peer in self._by_peer:
            raise ProtocolError("a client joins once on each connection.")
        if earlier := self.clients.get(client.id):  # It noticed before we did that its connection is dead.
            client.done, client.failed = earlier.done, earlier.failed
            self._remove(earlier)
            earlier.peer.close()
        elif client.id != self.own_client:
            self._world.say("info", f"A client on {host} joined with {plural(client.slots, 'slot')}.")
        self.clients[client.id] = self._by_peer[peer] = client
        self._not_told_drained.add(client)
        self._absent.pop(client.id, None)
        self._gone.pop(client.id, None)
        self._hand_back(client.id, holdings)
        for lease_id, indexes in holdings.items():
            if lease := self._ledger.by_client.get(client.id, {}).get(lease_id):
                indexes = sorted({index for index in indexes if index < len(lease.keys)})
                self._outcomes.reclaim(lease, indexes, finished=False)
            if stopped := [index for index in indexes if lease is None or lease.states[index] != HELD]:
                self._outcomes.tell_to_stop(client.id, lease_id, stopped)

    def _hand_back(self, client_id: str, holdings: dict[str, list[int]]) -> None:
        """Close whatever the client does not say it holds. It may never have received it."""
        for lease in list(self._ledger.by_client.get(client_id, {}).values()):
            kept = set(holdings.get(lease.id, ()))
            self._scheduler.close(lease, [index for index in range(len(lease.keys)) if index not in kept])

    def report(self, peer: Peer, message: Message) -> None:
        results, window, number = (
            read_results(message),
            message.need("window", int),
            message.need("number", int),
        )
        self._outcomes.take_in(results, self._world.clock())
        if results:
            self._unacknowledged[peer] = number
        if self._books.settings.halt_after and any(result.outcome in FAILURES for result in results):
            self.holds_up_a_client = True
        if client := self._by_peer.get(peer):
            client.window = min(window, MAX_WINDOW)
            client.slots = max(1, message.maybe("slots", int) or client.slots)
            self._hungry[client] = None

    def acknowledge(self) -> None:
        for peer, number in self._unacknowledged.items():
            peer.send(Message("ack", {"number": number}))
        self._unacknowledged.clear()
        self.holds_up_a_client = False

    def leave(self, peer: Peer, how: str) -> None:
        """`how` is "goodbye", "closed", or "silent" for one that has used up --lost-after."""
        if how != "goodbye":
            self._unacknowledged.pop(peer, None)
        if (client := self._by_peer.get(peer)) is None:
            return
        self._remove(client)
        if client.id != self.own_client:
            self._world.say(
                "info", f"A client on {client.host} {'left' if how == 'goodbye' else 'was disconnected'}."
            )
        if how == "goodbye":
            self._hand_back(client.id, {})
        elif how == "silent":
            self._outcomes.lose(client.id, self._world.clock())
        elif self._ledger.held_by(client.id):
            self._absent[client.id] = self._world.clock()
        bench = self._outcomes.bench
        bench.forget(client.id)
        if bench.benched and self.clients.keys() <= bench.benched.keys():
            bench.benched.clear()

    def _remove(self, client: Client) -> None:
        del self.clients[client.id], self._by_peer[client.peer]
        self._hungry.pop(client, None)
        self._not_told_drained.discard(client)

    def excuse_absence(self, seconds: float) -> None:
        """We were not listening for so long: asleep, stopped or busy, or the clock was set."""
        self._absent = {client: since + seconds for client, since in self._absent.items()}

    def expire(self, now: float, reap_seconds: float = _REAP_SECONDS) -> None:
        if not self._absent or 0 <= now - self._searched_at < 0.1:
            return
        self._searched_at = now
        for client_id, since in list(self._absent.items()):
            if client_id not in self._gone and self._world.is_gone(client_id.partition("/")[0]):
                self._gone[client_id] = now
            is_reaped = client_id in self._gone and abs(now - self._gone[client_id]) >= reap_seconds
            if (
                is_reaped
                or now - since >= self._books.settings.lost_after
                or not self._ledger.held_by(client_id)
            ):
                del self._absent[client_id]
                self._gone.pop(client_id, None)
                self._outcomes.lose(client_id, now)

    def recall(self) -> None:
        """Ask for the lines that were fetched ahead and have not started."""
        for client in self.clients.values():
            client.peer.send(Message("recall"))

    def tell_drained(self, message: Message) -> None:
        while self._not_told_drained:
            self._not_told_drained.pop().peer.send(message)

    def hand_out(self, now: float) -> bool:
        """Returns whether any line went out."""
        sheet = self._scheduler.board.sheet
        if not (self._hungry and sheet.count(WAITING)):
            return False
        leases: list[tuple[Client, Lease, Batch]] = []
        # Free slots come before anybody's fetching ahead. Under a rate a line must start when it is sent.
        is_scarce = sheet.count(WAITING) < sum(client.window for client in self._hungry)
        for ahead in [False] if self.rate else [False, True] if is_scarce else [True]:
            for client in list(self._hungry):
                allowance = self.rate.allowance(now) if self.rate else MAX_WINDOW
                if not (allowance and sheet.count(WAITING)) or self._scheduler.needs_recount:
                    break
                if lease := self._lease_to(client, ahead, allowance, now):
                    leases.append(lease)
        try:
            self._books.flush()  # A lease is on record before its lines are sent.
        except OSError:
            for _, unsent, _ in leases:
                self._scheduler.close(unsent, range(len(unsent.keys)))
            raise
        for client, sent, batch in leases:
            client.peer.send(self._lease_message(sent, batch))
            self._not_told_drained.add(client)
            self._outcomes.throughput.begin(now)
            self._outcomes.events.emit("start", now, sent.keys, host=client.host)
        return bool(leases)

    def _lease_to(
        self, client: Client, ahead: bool, allowance: int, now: float
    ) -> tuple[Client, Lease, Batch] | None:
        ledger, holding = self._ledger, self._ledger.held_by(client.id)
        own = ledger.by_client.get(client.id, {}).values()
        if holding >= client.window:
            del self._hungry[client]
            return None
        if self._outcomes.bench.holds(client.id, now):
            return None
        if holding == 1 and any(
            self._scheduler.is_last_chance(lease.keys[0]) for lease in own if HELD in lease.states
        ):
            return None
        ahead = ahead and sum(lease.size for lease in own if HELD in lease.states) < _AHEAD_BYTES
        count = min(allowance, (client.window if ahead else min(client.window, client.slots)) - holding)
        if count <= 0 or not (batch := self._scheduler.take(count, holding, in_order=client.slots == 1)).keys:
            return None
        ledger.record(
            "lease",
            batch.keys,
            id=(lease_id := next(self._lease_ids)),
            client=client.id,
            host=client.host,
            at=now,
        )
        if self.rate:
            self.rate.spend(len(batch.keys))
        self._hungry[client] = self._hungry.pop(client)
        return client, ledger.leases[lease_id], batch

    def _lease_message(self, lease: Lease, batch: Batch) -> Message:
        fields = {"lease": lease.id, "timeout": self._books.settings.timeout, "details": batch.details}
        if self._books.settings.halt_after:
            fields["may_halt"] = True
        return Message("lease", fields, join_lines(batch.texts))
