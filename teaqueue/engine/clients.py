"""The clients: who is connected, who wants lines, who is benched, and who is away with lines."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping

from teaqueue.core.bench import STREAK, Bench, Copy
from teaqueue.core.values import plural
from teaqueue.engine.peers import Parting, Peer
from teaqueue.engine.world import World
from teaqueue.protocol.frames import ProtocolError
from teaqueue.protocol.work import MAX_WINDOW, Ack, Drained, Join, Paused, Recall, Report, StopRuns

_COMMAND_KEPT = 1000


class Client:
    def __init__(self, join: Join, peer: Peer) -> None:
        self.id = join.client[:200]  # Its process, then "/" and a random part.
        self.host = re.sub(r"[^\w.:-]", "?", join.host, flags=re.ASCII)[:100]
        self.peer = peer
        self.slots = max(1, join.slots)
        self.command = join.command[:_COMMAND_KEPT] + "…" * (len(join.command) > _COMMAND_KEPT)
        self.has = frozenset(map(str.casefold, join.has))
        self.slot_values = join.slot_values
        self.is_serial = join.is_serial
        self.window = 0  # How many lines it wants to hold.
        self.done = self.failed = 0
        self.parked = 0  # The slots' worth of its lines that have ended and are not reported yet.
        self.obstacle: str | None = None  # Why it starts no further line.


class Clients:
    def __init__(self, world: World, absent: Iterable[str]) -> None:
        """`absent` are those that had lines when the last server ended."""
        self._world = world
        self._connected: dict[str, Client] = {}
        self.connected: Mapping[str, Client] = self._connected
        self._by_peer: dict[Peer, Client] = {}
        self._own: str | None = None
        self._hungry: dict[Client, None] = {}  # In the order of who has waited longest.
        self._not_told_drained: set[Client] = set()
        self._unacknowledged: dict[Peer, int] = {}  # The number of each one's latest report.
        self._is_one_held_up = self._is_paused = False
        self._bench = Bench()
        self._absent = dict.fromkeys(absent, world.clock())  # Away with lines, and since when.
        self._dead: dict[str, float] = {}  # Those of them whose process has ended, and when we noticed.

    # Coming and going.

    def expect_own(self, client_id: str) -> None:
        """That client is in this process, so its coming and going is no news."""
        self._own = client_id

    @property
    def own(self) -> Client | None:
        return self._connected.get(self._own or "")

    def is_own(self, client_id: str) -> bool:
        return client_id == self._own

    def join(self, client: Client) -> None:
        if client.peer in self._by_peer:
            raise ProtocolError("a client joins once on each connection.")
        if earlier := self._connected.get(client.id):  # It noticed before we did that its connection is dead.
            client.done, client.failed = earlier.done, earlier.failed
            self._remove(earlier)
            earlier.peer.close()
        elif client.id != self._own:
            self._world.say("info", f"A client on {client.host} joined with {plural(client.slots, 'slot')}.")
        self._connected[client.id] = self._by_peer[client.peer] = client
        self._not_told_drained.add(client)
        self.stop_awaiting(client.id)
        if self._is_paused:
            client.peer.send(Paused(True).frame())

    def leave(self, peer: Peer, how: Parting) -> Client | None:
        if how != "goodbye":
            self._unacknowledged.pop(peer, None)
        if (client := self._by_peer.get(peer)) is None:
            return None
        self._remove(client)
        if client.id != self._own:
            self._world.say(
                "info", f"A client on {client.host} {'left' if how == 'goodbye' else 'was disconnected'}."
            )
        self._bench.forget(client.id, remaining=self._connected.keys())
        return client

    def _remove(self, client: Client) -> None:
        del self._connected[client.id], self._by_peer[client.peer]
        self._hungry.pop(client, None)
        self._not_told_drained.discard(client)

    @property
    def absent(self) -> Mapping[str, float]:
        return self._absent

    def await_return(self, client_id: str) -> None:
        self._absent[client_id] = self._world.clock()

    def stop_awaiting(self, client_id: str) -> None:
        self._absent.pop(client_id, None)
        self._dead.pop(client_id, None)

    def excuse_absence(self, seconds: float) -> None:
        """We were not listening for so long: asleep, stopped or busy, or the clock was set."""
        self._absent = {client: since + seconds for client, since in self._absent.items()}

    def is_dead_for(self, client_id: str, seconds: float, now: float) -> bool:
        if client_id not in self._dead and self._world.is_gone(client_id.partition("/")[0]):
            self._dead[client_id] = now
        return client_id in self._dead and abs(now - self._dead[client_id]) >= seconds

    # Wanting lines.

    @property
    def hungry(self) -> Collection[Client]:
        return self._hungry

    def asks(self, peer: Peer, report: Report) -> None:
        if client := self._by_peer.get(peer):
            client.window, client.slots = min(report.window, MAX_WINDOW), max(1, report.slots or client.slots)
            client.parked, client.obstacle = max(0, report.parked), report.obstacle and report.obstacle[:200]
            self._hungry[client] = None

    def has_enough(self, client: Client) -> None:
        del self._hungry[client]

    def was_served(self, client: Client) -> None:
        self._hungry[client] = self._hungry.pop(client)
        self._not_told_drained.add(client)

    # Succeeding and failing.

    def is_benched(self, client_id: str) -> bool:
        return self._bench.holds(client_id, self._world.clock())

    def succeeded(self, client_id: str, keys: Collection[bytes]) -> None:
        self._bench.succeeded(client_id, keys)
        if client := self._connected.get(client_id):
            client.done += len(keys)

    def failed(self, client_id: str, copy: Copy, is_able: Callable[[Client], bool], now: float) -> list[Copy]:
        """Returns the lines that get a second chance elsewhere, because their client is now benched."""
        if (client := self._connected.get(client_id)) is None:
            return []
        client.failed += 1
        was_benched = self.is_benched(client_id)
        has_others = any(
            other is not client and not self.is_benched(other.id) and is_able(other)
            for other in self._connected.values()
        )
        offered = self._bench.failed(client_id, copy, has_others, now)
        if offered and not was_benched:
            client.peer.send(Recall().frame())
            self._world.say(
                "warning",
                f"{client.host} has failed {STREAK} lines in a row, so it gets no more for now, "
                "and they are offered to the other clients.",
            )
        return offered

    # Telling them.

    @property
    def await_acknowledgement(self) -> bool:
        return bool(self._unacknowledged)

    @property
    def is_one_held_up(self) -> bool:
        """Whether one cannot go on until what it has sent is acknowledged."""
        return self._is_one_held_up

    def owe_acknowledgement(self, peer: Peer, number: int, holds_it_up: bool) -> None:
        self._unacknowledged[peer] = number
        self._is_one_held_up |= holds_it_up

    def acknowledge(self) -> None:
        for peer, number in self._unacknowledged.items():
            peer.send(Ack(number).frame())
        self._unacknowledged.clear()
        self._is_one_held_up = False

    def recall(self) -> None:
        """Ask for the lines that were fetched ahead and have not started."""
        for client in self._connected.values():
            client.peer.send(Recall().frame())

    def tell_whether_paused(self, is_paused: bool) -> None:
        if is_paused != self._is_paused:
            self._is_paused = is_paused
            for client in self._connected.values():
                client.peer.send(Paused(is_paused).frame())

    def tell_to_stop(self, client_id: str, lease_id: str, indexes: list[int]) -> None:
        if client := self._connected.get(client_id):
            client.peer.send(StopRuns(lease_id, indexes).frame())

    def tell_drained(self, failed: int) -> None:
        while self._not_told_drained:
            self._not_told_drained.pop().peer.send(Drained(failed).frame())
