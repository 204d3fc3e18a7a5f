"""Taking in what clients report: the scheduler's move, the history, the events and the run's totals."""

import contextlib
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from teaqueue.core.bench import Copy
from teaqueue.core.board import NOWHERE, Board
from teaqueue.core.failures import Failure, last_line
from teaqueue.core.joined import join_lines, unjoin_lines
from teaqueue.core.lease import LOST, OUT, Lease, spans_of
from teaqueue.core.lines import describe
from teaqueue.core.scheduler import Scheduler
from teaqueue.core.sheet import Stale
from teaqueue.core.text import printable
from teaqueue.core.values import explain_exit, plural
from teaqueue.engine.clients import Client, Clients
from teaqueue.engine.peers import EventFeed
from teaqueue.engine.recap import Recap
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.world import World
from teaqueue.protocol.events import DoneEvent, FailEvent, RecoveredEvent, StartEvent
from teaqueue.protocol.work import AS_TEXT, FAILURES, Result
from teaqueue.storage.history import History, format_start
from teaqueue.storage.outputs import Outputs

_FAILURES_KEPT = 20
_LONGEST_POSTPONEMENT = 10 * 365 * 86400.0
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
        self.recap = Recap(recorder.ledger)
        self.done = self.failed = 0  # In this run.
        self.failed_anew = 0  # Those of them that had not failed in an earlier run.
        self.first_failures: list[FailEvent] = []
        self.recent_failures: deque[FailEvent] = deque(maxlen=_FAILURES_KEPT)
        self._world = world
        self._recorder = recorder
        self._clients = clients
        self._history = history
        self._outputs = outputs
        self._flags = flags
        self._failures_said = (0, 0)  # A second, and how many in it.

    def flush(self) -> None:
        """Before the journal. After a kill, a row too many is better than a failure with no trace."""
        self._outputs.flush()
        self._history.flush()

    def started(self, lease: Lease, now: float) -> None:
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
                    self._take_out(scheduler, lease, [_part_of(result, start, stop)], now)

    def _take_out(self, scheduler: Scheduler, lease: Lease, run: list[Result], now: float) -> None:
        outcome = run[0].outcome
        if outcome == "done":
            with self._recorder.ledger.together():  # No line is done without its row.
                for result in run:
                    self._keep_attempt(scheduler, lease, result)
                scheduler.succeed(lease, run[0].start, run[-1].stop, now)
            return self._done(lease, run, now)
        attempts = [(result, _reason_of(result)) for result in run if outcome != "returned"]
        for result, reason in attempts:
            self._keep_attempt(scheduler, lease, result, reason)
        if outcome in FAILURES:
            for result, reason in attempts:
                self._failed(scheduler, lease, result, reason, now)
        elif outcome == "postponed":
            for result in run:
                for index in range(result.start, result.stop):
                    scheduler.postpone(
                        lease, index, now, min(result.facts.retry_after or 0, _LONGEST_POSTPONEMENT)
                    )
        else:
            scheduler.close(lease, range(run[0].start, run[-1].stop))

    def _keep_attempt(self, scheduler: Scheduler, lease: Lease, result: Result, reason: str = "") -> None:
        """Its output, its rows of results, and its rows of the history, which says where those are."""
        more, facts, results = dict[str, Any](), result.facts, self._recorder.results
        form = "" if facts.form == AS_TEXT else facts.form
        if result.stdout or result.stderr:
            more["output"] = self._outputs.add(
                lease.keys[result.start],
                format_start(result.began),
                result.stdout,
                result.stderr,
                stdout_cut=facts.stdout_cut,
                stderr_cut=facts.stderr_cut,
                form=form,
            )
        if reason:
            more["reason"] = reason
        if lease.numbers and result.outcome == "done" and results:
            more["rows"] = results.add(lease, result)
        keys, runs = lease.keys[result.start : result.stop], lease.runs[result.start : result.stop]
        places: Sequence[Sequence[int]] = ()
        if result.values and facts.form and not (more or lease.numbers):
            places = self._outputs.add_each(
                keys, format_start(result.began), unjoin_lines(result.values), form=form
            )
        are_retries = (tries := self._recorder.ledger.tries) and not tries.keys().isdisjoint(runs)
        for index, group in enumerate([[key] for key in keys] if are_retries else [keys]):
            self._history.add(
                result.began,
                result.seconds,
                result.outcome,
                result.status,
                lease.host,
                scheduler.attempt(runs[index]),
                group,
                command=lease.command,
                cpu_seconds=facts.cpu_seconds,
                peak_bytes=facts.peak_bytes,
                more=more,
                outputs=places[index : index + len(group)],
            )

    def _done(self, lease: Lease, run: list[Result], now: float) -> None:
        keys = lease.keys[run[0].start : run[-1].stop]
        self._recorder.entries.note_done(keys)
        self.done += len(keys)
        self.recap.finished(lease, run, now)
        self._clients.succeeded(lease.client, keys)
        for result in run if self.events.is_followed else ():
            own = lease.keys[result.start : result.stop]
            self.events.emit(
                DoneEvent(time=now, host=lease.host, seconds=result.seconds, body=join_lines(own))
            )

    def _failed(self, scheduler: Scheduler, lease: Lease, result: Result, reason: str, now: float) -> None:
        status = int(result.status) if result.status.isdigit() else result.status or None
        is_final = bool(result.facts.is_final) or status in self._recorder.settings.no_retry_on
        failure = Failure(result.outcome, status, lease.host, reason, is_final)
        for index in range(result.start, result.stop):
            key = lease.keys[index]
            attempt, position, is_known = (
                scheduler.attempt(lease.runs[index]),
                scheduler.board.busy[lease.runs[index]],
                self._has_failed_before(key),
            )
            will_retry = scheduler.fail(lease, index, now, failure)
            # A line that fails for good says nothing about its client.
            if not is_final and (
                offered := self._clients.failed(
                    lease.client, (key, position), _able_to_run(scheduler.board, position), now
                )
            ):
                self._offer_to_others(scheduler, offered, uncounted=None if will_retry else key)
                will_retry = True
            if will_retry:
                self._announce_failure(key, lease, failure, attempt, True, now)
            else:
                own = result._replace(start=index, stop=index + 1)
                self._give_up(lease, own, failure, attempt, is_known, now)

    def _has_failed_before(self, key: bytes) -> bool:
        ledger = self._recorder.ledger
        return key in ledger.failures and key not in ledger.failed

    def _give_up(
        self, lease: Lease, result: Result, cause: Failure, attempt: int, is_known: bool, now: float
    ) -> None:
        """The one line of this result has failed, with no further try. If `is_known`, it did in an earlier run too."""
        self.failed += 1
        self.failed_anew += not is_known
        self.recap.finished(lease, [result], now)
        self._announce_failure(lease.keys[result.start], lease, cause, attempt, False, now)

    def _announce_failure(
        self, key: bytes, lease: Lease, cause: Failure, attempt: int, will_retry: bool, now: float
    ) -> None:
        failure = FailEvent(
            time=now,
            outcome=cause.outcome,
            exit=cause.exit,
            host=cause.host,
            attempt=attempt,
            will_retry=will_retry,
            reason=cause.reason,
            body=key + b"\n",
        )
        if self.events.is_followed:
            self.events.emit(failure)
        self.recent_failures.append(failure)
        if not will_retry and len(self.first_failures) < _FAILURES_KEPT:
            self.first_failures.append(failure)
        second, said = self._failures_said
        self._failures_said = (int(now), said + 1 if second == int(now) else 1)
        if self._failures_said[1] <= _FAILURES_SAID_EACH_SECOND:
            how = explain_exit(cause.outcome, cause.exit) + (", will retry" if will_retry else "")
            line = printable(describe(key)["line"], 200)
            if self._clients.is_own(lease.client):  # Its stderr is ours.
                self._world.say("warning", f"Failed ({how}): {line}")
            else:
                reason = f" ({printable(cause.reason)})" if cause.reason else ""
                self._world.say("warning", f"Failed on {cause.host} ({how}): {line}{reason}")
        elif self._failures_said[1] == _FAILURES_SAID_EACH_SECOND + 1:
            self._world.say(
                "warning",
                f"More lines are failing than can be shown. See: teaqueue history{self._flags} --failed",
            )

    def _offer_to_others(self, scheduler: Scheduler, copies: list[Copy], uncounted: bytes | None) -> None:
        for key, position in copies:
            if key in self._recorder.ledger.failed:
                if key != uncounted:
                    self.failed, self.failed_anew = self.failed - 1, max(0, self.failed_anew - 1)
                self.first_failures = [failure for failure in self.first_failures if failure.body[:-1] != key]
                scheduler.give_second_chance(key, position)

    def lose(self, scheduler: Scheduler, client_id: str, now: float) -> None:
        host, count = "", 0
        for lease in list(self._recorder.ledger.by_client.get(client_id, {}).values()):
            if not (keys := [lease.keys[index] for index in lease.indexes(OUT)]):
                continue
            for start, stop in spans_of(lease.indexes(OUT)):
                self._keep_attempt(
                    scheduler,
                    lease,
                    Result(lease.id, start, stop, "lost", "", lease.at, max(0.0, now - lease.at)),
                )
            known = set(filter(self._has_failed_before, keys))
            doomed = scheduler.lose(lease, now)
            for key in doomed:
                own = Result(lease.id, index := lease.keys.index(key), index + 1, "lost")
                self._give_up(lease, own, Failure("lost", host=lease.host), 1, key in known, now)
            if recovered := [key for key in keys if key not in doomed]:
                self.events.emit(RecoveredEvent(time=now, host=lease.host, body=join_lines(recovered)))
                host, count = lease.host, count + len(recovered)
        if count:
            self._world.say("warning", f"A client on {host} is gone. {plural(count)} will run again.")


def _able_to_run(board: Board, position: int) -> Callable[[Client], bool]:
    if board.sheet.is_particular and position != NOWHERE:
        from teaqueue.core.router import demand_of

        with contextlib.suppress(Stale):
            demand = demand_of(board.sheet.options(position))
            return lambda client: demand.is_met_by(client.has, client.slots)
    return lambda _: True


def _reason_of(result: Result) -> str:
    return last_line(result.stderr) or last_line(result.stdout)


def _part_of(result: Result, start: int, stop: int) -> Result:
    values = join_lines(unjoin_lines(result.values)[start - result.start : stop - result.start])
    facts = result.facts if start == result.start else result.facts._replace(uploaded_bytes=0)
    return result._replace(start=start, stop=stop, values=values, facts=facts)
