"""Taking in what clients report: the scheduler's move, the history, the events and the run's totals."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from teaqueue.core.bench import STREAK, Bench, Copy
from teaqueue.core.ledger import HELD, LOST, Lease, spans_of
from teaqueue.core.lines import describe
from teaqueue.core.pace import Throughput
from teaqueue.core.scheduler import Scheduler
from teaqueue.core.text import printable
from teaqueue.core.values import explain_exit, plural
from teaqueue.engine.books import Books
from teaqueue.engine.follower import Follower
from teaqueue.engine.peers import Client, Events
from teaqueue.engine.world import World
from teaqueue.protocol.frames import Message
from teaqueue.protocol.work import FAILURES, Result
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
        run: list[Result] = []
        for result in results:
            if run and (result.start, result.lease, result.outcome) != (
                run[-1].stop,
                run[0].lease,
                run[0].outcome,
            ):
                self._take_run(run, now)
                run = []
            run.append(result)
        if run:
            self._take_run(run, now)

    def _take_run(self, run: list[Result], now: float) -> None:
        """Results with one outcome for neighbouring lines of one lease, which make one move."""
        lease, start, stop = self._books.ledger.leases.get(run[0].lease), run[0].start, run[-1].stop
        if lease is None:
            return
        if lease.states.count(HELD, start, stop) == stop - start:
            return self._take_held(lease, run, now)
        for result in run:
            if result.stop <= len(lease.keys):
                self._scheduler.close(lease, lease.indexes(LOST, result.start, result.stop))
                for start, stop in spans_of(lease.indexes(HELD, result.start, result.stop)):
                    self._take_held(lease, [result._replace(start=start, stop=stop)], now)

    def _take_held(self, lease: Lease, run: list[Result], now: float) -> None:
        outcome = run[0].outcome
        for result in run:
            if result.stdout or result.stderr:
                key, began = lease.keys[result.start], format_start(result.began)
                self._outputs.add(key, began, result.stdout, result.stderr)
            if outcome != "returned":
                self._log(lease, lease.keys[result.start : result.stop], result)
        if outcome == "done":
            self._done(lease, run, now)
        elif outcome in FAILURES:
            self._failed(lease, run, now)
        else:
            self._scheduler.close(lease, range(run[0].start, run[-1].stop))

    def reclaim(self, lease: Lease, indexes: list[int], finished: bool) -> None:
        for rival, index in self._scheduler.reclaim(lease, indexes, finished):
            self.tell_to_stop(rival.client, rival.id, [index])
        if self._scheduler.needs_recount:
            self._follower.follow()

    def tell_to_stop(self, client_id: str, lease_id: str, indexes: list[int]) -> None:
        if client := self.clients.get(client_id):
            client.peer.send(Message("stop", {"lease": lease_id, "indexes": indexes}))

    def _log(self, lease: Lease, keys: Sequence[bytes], result: Result) -> None:
        tries = self._books.ledger.tries
        for group in [[key] for key in keys] if tries and not tries.keys().isdisjoint(keys) else [keys]:
            attempt = self._scheduler.attempt(group[0])
            self._history.add(
                result.began, result.seconds, result.outcome, result.status, lease.host, attempt, group
            )

    def _done(self, lease: Lease, run: list[Result], now: float) -> None:
        keys = lease.keys[run[0].start : run[-1].stop]
        self._scheduler.succeed(lease, run[0].start, run[-1].stop, now)
        self._books.note_done(keys)
        self.done += len(keys)
        self.throughput.add(len(keys), now)
        self.bench.succeeded(lease.client, keys)
        if client := self.clients.get(lease.client):
            client.done += len(keys)
        for result in run if self.events.subscribers else ():
            own = lease.keys[result.start : result.stop]
            self.events.emit("done", now, own, host=lease.host, seconds=result.seconds)

    def _failed(self, lease: Lease, run: list[Result], now: float) -> None:
        scheduler, client = self._scheduler, self.clients.get(lease.client)
        keys = lease.keys[run[0].start : run[-1].stop]
        results = [result for result in run for _ in range(result.start, result.stop)]
        attempts, positions = list(map(scheduler.attempt, keys)), [scheduler.board.busy[key] for key in keys]
        retries = scheduler.fail(lease, run[0].start, run[-1].stop, now)
        self.failed += retries.count(False)
        for key, result, attempt, position, will_retry in zip(
            keys, results, attempts, positions, retries, strict=True
        ):
            if client:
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
        if self.events.subscribers:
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
        others = len(self.clients) > 1 and any(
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
