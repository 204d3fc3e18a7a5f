"""Taking in what clients report: the scheduler's move, the history, the events and the run's totals."""

from collections import deque
from collections.abc import Sequence

from teaqueue.core.bench import Copy
from teaqueue.core.joined import join_lines
from teaqueue.core.lease import LOST, OUT, Lease, spans_of
from teaqueue.core.lines import describe
from teaqueue.core.pace import Throughput
from teaqueue.core.scheduler import Scheduler
from teaqueue.core.text import printable
from teaqueue.core.values import explain_exit, plural
from teaqueue.engine.clients import Clients
from teaqueue.engine.peers import EventFeed
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.world import World
from teaqueue.protocol.events import DoneEvent, FailEvent, RecoveredEvent, StartEvent
from teaqueue.protocol.work import FAILURES, Result
from teaqueue.storage.history import History, format_start
from teaqueue.storage.outputs import Outputs

_FAILURES_KEPT = 20
_FAILURES_SAID_EACH_SECOND = 10


class Outcomes:
    def __init__(
        self,
        world: World,
        recorder: Recorder,
        clients: Clients,
        history: History,
        outputs: Outputs,
        flags: str,
    ) -> None:
        self.events = EventFeed()
        self.throughput = Throughput()
        self.done = self.failed = 0  # In this run.
        self.first_failures: list[FailEvent] = []
        self.recent_failures: deque[FailEvent] = deque(maxlen=_FAILURES_KEPT)
        self._world = world
        self._recorder = recorder
        self._clients = clients
        self._history = history
        self._outputs = outputs
        self._flags = flags
        self._failures_said = (0, 0)  # A second, and how many in it.

    def started(self, lease: Lease, now: float) -> None:
        self.throughput.begin(now)
        if self.events.is_followed:
            self.events.emit(StartEvent(time=now, host=lease.host, body=join_lines(lease.keys)))

    def take_in(self, scheduler: Scheduler, results: Sequence[Result], now: float) -> None:
        """A result for lines that are closed already changes nothing, however often it comes."""
        run: list[Result] = []
        for result in results:
            if run and (result.start, result.lease, result.outcome) != (
                run[-1].stop,
                run[0].lease,
                run[0].outcome,
            ):
                self._take_run(scheduler, run, now)
                run = []
            run.append(result)
        if run:
            self._take_run(scheduler, run, now)

    def _take_run(self, scheduler: Scheduler, run: list[Result], now: float) -> None:
        """Results with one outcome for neighbouring lines of one lease, which make one move."""
        lease, start, stop = self._recorder.ledger.leases.get(run[0].lease), run[0].start, run[-1].stop
        if lease is None:
            return
        if lease.states.count(OUT, start, stop) == stop - start:
            return self._take_out(scheduler, lease, run, now)
        for result in run:
            if result.stop <= len(lease.keys):
                scheduler.close(lease, lease.indexes(LOST, result.start, result.stop))
                for start, stop in spans_of(lease.indexes(OUT, result.start, result.stop)):
                    self._take_out(scheduler, lease, [result._replace(start=start, stop=stop)], now)

    def _take_out(self, scheduler: Scheduler, lease: Lease, run: list[Result], now: float) -> None:
        outcome = run[0].outcome
        for result in run:
            if result.stdout or result.stderr:
                key, began = lease.keys[result.start], format_start(result.began)
                self._outputs.add(key, began, result.stdout, result.stderr)
            if outcome != "returned":
                self._log(scheduler, lease, lease.keys[result.start : result.stop], result)
        if outcome == "done":
            self._done(scheduler, lease, run, now)
        elif outcome in FAILURES:
            self._failed(scheduler, lease, run, now)
        else:
            scheduler.close(lease, range(run[0].start, run[-1].stop))

    def _log(self, scheduler: Scheduler, lease: Lease, keys: Sequence[bytes], result: Result) -> None:
        tries = self._recorder.ledger.tries
        for group in [[key] for key in keys] if tries and not tries.keys().isdisjoint(keys) else [keys]:
            attempt = scheduler.attempt(group[0])
            self._history.add(
                result.began, result.seconds, result.outcome, result.status, lease.host, attempt, group
            )

    def _done(self, scheduler: Scheduler, lease: Lease, run: list[Result], now: float) -> None:
        keys = lease.keys[run[0].start : run[-1].stop]
        scheduler.succeed(lease, run[0].start, run[-1].stop, now)
        self._recorder.entries.note_done(keys)
        self.done += len(keys)
        self.throughput.add(len(keys), now)
        self._clients.succeeded(lease.client, keys)
        for result in run if self.events.is_followed else ():
            own = lease.keys[result.start : result.stop]
            self.events.emit(
                DoneEvent(time=now, host=lease.host, seconds=result.seconds, body=join_lines(own))
            )

    def _failed(self, scheduler: Scheduler, lease: Lease, run: list[Result], now: float) -> None:
        keys = lease.keys[run[0].start : run[-1].stop]
        results = [result for result in run for _ in range(result.start, result.stop)]
        attempts, positions = list(map(scheduler.attempt, keys)), [scheduler.board.busy[key] for key in keys]
        retries = scheduler.fail(lease, run[0].start, run[-1].stop, now)
        self.failed += retries.count(False)
        for key, result, attempt, position, will_retry in zip(
            keys, results, attempts, positions, retries, strict=True
        ):
            if offered := self._clients.failed(lease.client, (key, position), now):
                self._offer_to_others(scheduler, offered)
                will_retry = True
            self._announce_failure(key, lease.host, result, attempt, will_retry, now)

    def _announce_failure(
        self, key: bytes, host: str, result: Result, attempt: int, will_retry: bool, now: float
    ) -> None:
        status = int(result.status) if result.status.isdigit() else result.status or None
        failure = FailEvent(
            time=now,
            outcome=result.outcome,
            exit=status,
            host=host,
            attempt=attempt,
            will_retry=will_retry,
            body=key + b"\n",
        )
        if self.events.is_followed:
            self.events.emit(failure)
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
                "warning",
                f"More lines are failing than can be shown. See: teaqueue history{self._flags} --failed",
            )

    def _offer_to_others(self, scheduler: Scheduler, copies: list[Copy]) -> None:
        for key, position in copies:
            if key in self._recorder.ledger.failed:
                self.failed -= 1
                self.first_failures = [failure for failure in self.first_failures if failure.body[:-1] != key]
                scheduler.give_second_chance(key, position)

    def lose(self, scheduler: Scheduler, client_id: str, now: float) -> None:
        for lease in list(self._recorder.ledger.by_client.get(client_id, {}).values()):
            if not (keys := [lease.keys[index] for index in lease.indexes(OUT)]):
                continue
            result = Result(lease.id, 0, 0, "lost", began=lease.at, seconds=max(0.0, now - lease.at))
            self._log(scheduler, lease, keys, result)
            doomed = scheduler.lose(lease, now)
            self.failed += len(doomed)
            for key in doomed:
                self._announce_failure(key, lease.host, result, 1, False, now)
            if recovered := [key for key in keys if key not in doomed]:
                self.events.emit(RecoveredEvent(time=now, host=lease.host, body=join_lines(recovered)))
                self._world.say(
                    "warning", f"A client on {lease.host} is gone. {plural(len(recovered))} will run again."
                )
