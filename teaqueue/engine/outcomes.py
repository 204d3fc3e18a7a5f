"""Taking in what clients report: the scheduler's move, the history, the events and the run's totals."""

from collections import deque
from collections.abc import Callable
from typing import Any

from teaqueue.core.bench import STREAK, Bench, Copy
from teaqueue.core.ledger import HELD, LOST, Lease, spans_of
from teaqueue.core.lines import describe, printable
from teaqueue.core.pace import Throughput
from teaqueue.core.scheduler import Scheduler
from teaqueue.core.values import explain_exit, plural
from teaqueue.engine.books import Books
from teaqueue.engine.follower import Follower
from teaqueue.engine.peers import Client, Events
from teaqueue.engine.settings import World
from teaqueue.protocol.frames import Message
from teaqueue.protocol.work import Result
from teaqueue.storage.history import History, format_start
from teaqueue.storage.outputs import Outputs

_FAILURES_KEPT = 20
_FAILURES_SAID_EACH_SECOND = 10


class Outcomes:
    def __init__(
        self,
        world: World,
        books: Books,
        scheduler: Scheduler,
        follower: Follower,
        history: History,
        outputs: Outputs,
    ) -> None:
        self.clients: dict[str, Client] = {}
        self.events = Events()
        self.bench = Bench()
        self.throughput = Throughput()
        self.done = self.failed = 0  # In this run.
        self.first_failures: list[dict[str, Any]] = []
        self.recent_failures: deque[dict[str, Any]] = deque(maxlen=_FAILURES_KEPT)
        self._world = world
        self._books = books
        self._scheduler = scheduler
        self._follower = follower
        self._history = history
        self._outputs = outputs
        self._failures_said = (0, 0)  # A second, and how many in it.

    def take_in(self, results: list[Result], now: float) -> None:
        """A result for lines that are closed already changes nothing, however often it comes."""
        leases, late = self._books.ledger.leases, dict[str, list[int]]()
        for result in results if self._books.ledger.lost else ():
            if (
                result.outcome == "done"
                and result.lease in leases
                and result.stop <= len(leases[result.lease].keys)
            ):
                late.setdefault(result.lease, []).extend(range(result.start, result.stop))
        for lease_id in late:  # Together, since each search for copies costs a pass.
            if lease_id in leases:
                self.reclaim(leases[lease_id], late[lease_id], finished=True)
        for result in results:
            self._take_one(result, now)

    def _take_one(self, result: Result, now: float) -> None:
        lease = self._books.ledger.leases.get(result.lease)
        if lease is None or result.stop > len(lease.keys):
            return
        if LOST in lease.states:
            self._scheduler.close(lease, lease.indexes(LOST, result.start, result.stop))
        spans = [(result.start, result.stop)]
        if lease.states.count(HELD, result.start, result.stop) < result.stop - result.start:
            spans = spans_of(lease.indexes(HELD, result.start, result.stop))
        handler: Callable[[Lease, int, int, Result, float], None]
        handler = {"done": self._done, "failed": self._failed, "timeout": self._failed}.get(
            result.outcome, self._back
        )
        for start, stop in spans:
            if result.stdout or result.stderr:
                self._outputs.add(lease.keys[start], format_start(result.began), result.stdout, result.stderr)
            handler(lease, start, stop, result, now)

    def reclaim(self, lease: Lease, indexes: list[int], finished: bool) -> None:
        for rival, index in self._scheduler.reclaim(lease, indexes, finished):
            self.tell_to_stop(rival.client, rival.id, [index])
        if self._scheduler.needs_recount:
            self._follower.follow()

    def tell_to_stop(self, client_id: str, lease_id: str, indexes: list[int]) -> None:
        if client := self.clients.get(client_id):
            client.peer.send(Message("stop", {"lease": lease_id, "indexes": indexes}))

    def _log(self, lease: Lease, keys: list[bytes], result: Result) -> None:
        tries = self._books.ledger.tries
        for group in [[key] for key in keys] if tries and not tries.keys().isdisjoint(keys) else [keys]:
            attempt = self._scheduler.attempt(group[0])
            self._history.add(
                result.began, result.seconds, result.outcome, result.status, lease.host, attempt, group
            )

    def _done(self, lease: Lease, start: int, stop: int, result: Result, now: float) -> None:
        keys = list(lease.keys[start:stop])
        self._log(lease, keys, result)
        self._scheduler.succeed(lease, start, stop, now)
        self._books.note_done(keys)
        self.done += len(keys)
        self.throughput.add(len(keys), now)
        self.bench.succeeded(lease.client, keys)
        if client := self.clients.get(lease.client):
            client.done += len(keys)
        self.events.emit("done", now, keys, host=lease.host, seconds=result.seconds)

    def _back(self, lease: Lease, start: int, stop: int, result: Result, now: float) -> None:
        if result.outcome == "interrupted":
            self._log(lease, list(lease.keys[start:stop]), result)
        self._scheduler.close(lease, range(start, stop))

    def _failed(self, lease: Lease, start: int, stop: int, result: Result, now: float) -> None:
        for index in range(start, stop):
            key = lease.keys[index]
            attempt, position = self._scheduler.attempt(key), self._scheduler.board.busy[key]
            self._log(lease, [key], result)
            will_retry = self._scheduler.fail(lease, index, now)
            self.failed += not will_retry
            if client := self.clients.get(lease.client):
                client.failed += 1
                will_retry |= self._consider_bench(client, (key, position), now)
            self._announce_failure(key, lease.host, result, attempt, will_retry, now)

    def _announce_failure(
        self, key: bytes, host: str, result: Result, attempt: int, will_retry: bool, now: float
    ) -> None:
        status = int(result.status) if result.status.isdigit() else result.status or None
        facts = {
            "outcome": result.outcome,
            "exit": status,
            "host": host,
            "attempt": attempt,
            "will_retry": will_retry,
        }
        self.events.emit("fail", now, [key], **facts)
        failure = {"key": key, "time": now, **facts}
        self.recent_failures.append(failure)
        if not will_retry:
            self.throughput.add(1, now)
            if len(self.first_failures) < _FAILURES_KEPT:
                self.first_failures.append(failure)
        second, said = self._failures_said
        self._failures_said = (int(now), said + 1 if second == int(now) else 1)
        if self._failures_said[1] <= _FAILURES_SAID_EACH_SECOND:
            reason = explain_exit(result.outcome, status) + (", will retry" if will_retry else "")
            self._world.say(
                "warning", f"Failed on {host} ({reason}): {printable(describe(key)['line'], 200)}"
            )
        elif self._failures_said[1] == _FAILURES_SAID_EACH_SECOND + 1:
            self._world.say(
                "warning", "More lines are failing than can be shown. See: teaqueue history --failed"
            )

    def _consider_bench(self, client: Client, copy: Copy, now: float) -> bool:
        """Returns whether the line gets a second chance elsewhere."""
        was_benched = client.id in self.bench.benched
        others = any(
            other is not client and other.id not in self.bench.benched for other in self.clients.values()
        )
        if not (offered := self.bench.failed(client.id, copy, others, now)):
            return False
        if not was_benched:
            client.peer.send(Message("recall"))
            self._world.say(
                "warning",
                f"{client.host} has failed {STREAK} lines in a row, so it gets no more for now, "
                "and they are offered to the other clients.",
            )
        ledger = self._books.ledger
        for key, position in offered:
            if key in ledger.failed:
                self.failed -= 1
                self.first_failures = [failure for failure in self.first_failures if failure["key"] != key]
                if self._scheduler.is_failed_at(key, position):
                    self._scheduler.revive([key], [position])
                else:  # The file has been saved since.
                    ledger.record("unfail", [key])
                    self._scheduler.needs_recount = True
        return True

    def lose(self, client_id: str, now: float) -> None:
        for lease in list(self._books.ledger.by_client.get(client_id, {}).values()):
            if not (keys := [lease.keys[index] for index in lease.indexes(HELD)]):
                continue
            result = Result(lease.id, 0, 0, "lost", began=lease.at, seconds=max(0.0, now - lease.at))
            self._log(lease, keys, result)
            doomed = self._scheduler.lose(lease, now)
            self.failed += len(doomed)
            for key in doomed:
                self._announce_failure(key, lease.host, result, 1, False, now)
            if recovered := [key for key in keys if key not in doomed]:
                self.events.emit("recovered", now, recovered, host=lease.host)
                self._world.say(
                    "warning", f"A client on {lease.host} is gone. {plural(len(recovered))} will run again."
                )
