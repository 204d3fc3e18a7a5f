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
from teaqueue.protocol.work import FAILURES, Result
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
                    self._log(scheduler, lease, result)
                scheduler.succeed(lease, run[0].start, run[-1].stop, now)
            return self._done(lease, run, now)
        for result in run if outcome != "returned" else ():
            self._log(scheduler, lease, result)
        if outcome in FAILURES:
            for result in run:
                self._failed(scheduler, lease, result, now)
        elif outcome == "postponed":
            for result in run:
                for index in range(result.start, result.stop):
                    scheduler.postpone(
                        lease, index, now, min(result.facts.retry_after or 0, _LONGEST_POSTPONEMENT)
                    )
        else:
            scheduler.close(lease, range(run[0].start, run[-1].stop))

    def _keep_output_and_rows(self, lease: Lease, result: Result) -> dict[str, Any]:
        """Returns what the history must know to find them."""
        more, facts, results = dict[str, Any](), result.facts, self._recorder.results
        if result.stdout or result.stderr:
            more["output"] = self._outputs.add(
                lease.keys[result.start],
                format_start(result.began),
                result.stdout,
                result.stderr,
                stdout_cut=facts.stdout_cut,
                stderr_cut=facts.stderr_cut,
                form=facts.form,
            )
            if result.outcome != "done" and (reason := _reason_of(result)):
                more["reason"] = reason
        if lease.numbers and result.outcome == "done" and results:
            more["rows"] = results.add(lease, result)
        return more

    def _log(self, scheduler: Scheduler, lease: Lease, result: Result) -> None:
        keys, tries = lease.keys[result.start : result.stop], self._recorder.ledger.tries
        more, runs = self._keep_output_and_rows(lease, result), lease.runs[result.start : result.stop]
        are_retries = tries and not tries.keys().isdisjoint(runs)
        for run, group in zip(runs, [[key] for key in keys] if are_retries else [keys], strict=False):
            columns = (
                result.began,
                result.seconds,
                result.outcome,
                result.status,
                lease.host,
                scheduler.attempt(run),
            )
            self._history.add(*columns, group, lease.command, *result.facts[:2], more)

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

    def _failed(self, scheduler: Scheduler, lease: Lease, result: Result, now: float) -> None:
        status = int(result.status) if result.status.isdigit() else result.status or None
        is_final = bool(result.facts.is_final) or status in self._recorder.settings.no_retry_on
        failure = Failure(result.outcome, status, lease.host, _reason_of(result), is_final)
        for index in range(result.start, result.stop):
            key = lease.keys[index]
            attempt, position, is_known = (
                scheduler.attempt(lease.runs[index]),
                scheduler.board.busy[lease.runs[index]],
                self._has_failed_before(key),
            )
            if not (will_retry := scheduler.fail(lease, index, now, failure)):
                self._count_failure(is_known)
            # A line that fails for good says nothing about its client.
            if not is_final and (
                offered := self._clients.failed(
                    lease.client, (key, position), _able_to_run(scheduler.board, position), now
                )
            ):
                self._offer_to_others(scheduler, offered)
                will_retry = True
            if not will_retry:
                self.recap.finished(lease, [result._replace(start=index, stop=index + 1)], now)
            self._announce_failure(key, lease, failure, attempt, will_retry, now)

    def _has_failed_before(self, key: bytes) -> bool:
        ledger = self._recorder.ledger
        return key in ledger.failures and key not in ledger.failed

    def _count_failure(self, is_known: bool) -> None:
        self.failed += 1
        self.failed_anew += not is_known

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

    def _offer_to_others(self, scheduler: Scheduler, copies: list[Copy]) -> None:
        for key, position in copies:
            if key in self._recorder.ledger.failed:
                self.failed, self.failed_anew = self.failed - 1, max(0, self.failed_anew - 1)
                self.first_failures = [failure for failure in self.first_failures if failure.body[:-1] != key]
                scheduler.give_second_chance(key, position)

    def lose(self, scheduler: Scheduler, client_id: str, now: float) -> None:
        host, count = "", 0
        for lease in list(self._recorder.ledger.by_client.get(client_id, {}).values()):
            if not (keys := [lease.keys[index] for index in lease.indexes(OUT)]):
                continue
            for start, stop in spans_of(lease.indexes(OUT)):
                self._log(
                    scheduler,
                    lease,
                    Result(lease.id, start, stop, "lost", "", lease.at, max(0.0, now - lease.at)),
                )
            known = set(filter(self._has_failed_before, keys))
            doomed = scheduler.lose(lease, now)
            for key in doomed:
                self._count_failure(key in known)
                self.recap.finished(
                    lease, [Result(lease.id, index := lease.keys.index(key), index + 1, "lost")], now
                )
                self._announce_failure(key, lease, Failure("lost", host=lease.host), 1, False, now)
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
