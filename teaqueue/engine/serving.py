"""The engine of a server, which calls `turn` whenever anything may have happened."""

import contextlib
import errno
import math

from teaqueue.core.clock import is_within
from teaqueue.core.marks import FAILED, MARKS_OF, RUNNING, WAITING
from teaqueue.core.records import REWRITE, SERVED
from teaqueue.core.values import plural
from teaqueue.engine.engine import Engine
from teaqueue.engine.home import Tenant
from teaqueue.engine.settings import Settings
from teaqueue.engine.wait_notices import WaitNotices
from teaqueue.engine.world import World
from teaqueue.errors import Busy, explain
from teaqueue.protocol.events import DrainedEvent, ErrorEvent
from teaqueue.protocol.replies import WaitReply
from teaqueue.storage.paths import Paths

COMMIT_SECONDS = 0.04
_IDLE_SECONDS = 0.25  # Events miss some changes, such as those made from another host.
_RESTLESS_SECONDS = 0.01
_STALL_SECONDS = 1.0


class ServingEngine(Engine):
    def __init__(self, world: World, paths: Paths, settings: Settings, tenant: Tenant) -> None:
        super().__init__(world, paths, settings, tenant)
        self._announced_problem: str | None = None
        self._wait_notices = WaitNotices(world.say, self.follower, self.clients, self.ledger, self.waits)
        self._turned_at = self.started_at
        self._sampled_at = self._carried_over_at = 0.0

    def start_run(self) -> None:
        """Raises Busy while the file cannot be read whole."""
        self.recorder.entries.log.check_writable("--done")
        self.begin_run()
        self.ledger.set_note(SERVED, True)
        self.complete_board()
        self.follower.layouts.begin_run(self.follower.file)
        self.dispatcher.limits = self.dispatcher.limits_for(self.settings, self.layout)
        self._in_force.write(self.settings)
        self.follower.forget_closed_editor()
        self.recorder.sync()
        self.follower.notices.on_start(self.follower.file, self.recorder)
        if (obstacle := self.rewriter.obstacle()) and not self.settings.no_rewrite:
            self.world.say(
                "warning", f"{self.paths.shown} will not be rewritten, as with --no-rewrite: {obstacle}."
            )
        if self.is_paused:
            self.world.say("warning", f"The queue is paused. To go on: teaqueue resume{self.paths.flags}")

    @property
    def is_finished(self) -> bool:
        """Whether the server should exit now."""
        if self.is_stopping or self.is_halted:
            return not self.counts()["running"]
        return self.is_drained and self.settings.exit_when_done

    def turn(self) -> float:
        """Do all that is due. Returns how many seconds may pass before the next turn."""
        now = self.world.clock()
        if not is_within(_STALL_SECONDS, self._turned_at, now):
            self.clients.excuse_absence(now - self._turned_at)
            if now < self._turned_at - _STALL_SECONDS:  # Delayed lines may have been woken too early.
                self.follower.outdate()
        self._turned_at = now
        self.peeks.reply(now)
        try:
            return self._work(now)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and self.world.disk.stamp(self.paths.state) is None:
                return _RESTLESS_SECONDS  # It has just been deleted, which the next turn sees to.
            if self.trouble is None:
                self.clients.recall()
                until = "there is room" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "that works"
                self.world.say(
                    "alert", f"Cannot write {explain(error)}. Nothing is handed out until {until}."
                )
                self.outcomes.events.emit(ErrorEvent(time=now, message=f"cannot write {explain(error)}"))
            self.trouble = f"cannot write {explain(error)}"
            return _IDLE_SECONDS

    def _work(self, now: float) -> float:
        if not self.check_home():
            self._announce_problem(now)
            self._announce_drained(False, now)
            with contextlib.suppress(OSError):  # After `umount -l` the folder can still be written.
                if self._home and self._home.problem:
                    self.flush()
                    self.commit()
            return _IDLE_SECONDS
        if self.trouble:
            self.commit(compact=True)
            self.trouble = None
            self.world.say("info", "Writing works again.")
        if self.ledger.note(REWRITE):
            with contextlib.suppress(Busy):
                self.rewriter.recover()
            return _RESTLESS_SECONDS
        self._follow(now)
        self.dispatcher.expire(now)
        self._in_force.follow_clients(self.settings)
        wakes = [now + (_RESTLESS_SECONDS if self.follower.is_restless else _IDLE_SECONDS)]
        if due := self.follower.board.wake(now):
            wakes.append(due)
        if self.clients.absent:
            wakes.append(now + 0.1)
        self._check_halt()
        wakes.append(self._hand_out(now))
        if self.follower.remember() or self.ledger.deferred:
            wakes.append(now + _RESTLESS_SECONDS * (5 if self.ledger.deferred else 1))
        self.flush()
        wakes.append(self._commit_if_due(now))
        self._announce_drained(
            not (self.ledger.unlogged or self.clients.await_acknowledgement) and self.has_nothing_to_do(),
            now,
        )
        if self.settings.forget:
            self._forgetting.tidy_if_due(self.follower.board.sheet, self.recorder.entries.log, self.tidy)
        return max(0.0, min(wakes) - self.world.clock())

    def _hand_out(self, now: float) -> float:
        """Returns when to try again, if nothing else happens."""
        is_ending, sheet, due = self.is_stopping or self.is_halted, self.follower.board.sheet, math.inf
        self.clients.tell_whether_paused(self.is_paused and not is_ending)
        if self.follower.may_hand_out and not (self.is_paused or is_ending):
            if self.dispatcher.hand_out(now) and not self.settings.rate:
                due = now
            elif (next_start := self.dispatcher.next_due) > now:
                due = next_start
            self._wait_notices.look(now)
        is_held_back = sheet.count(WAITING) and self.clients.connected  # As by a rate.
        self.outcomes.recap.pace.set_working(
            bool(sheet.totals[RUNNING] or is_held_back) and not self.is_paused, now
        )
        return due

    def _commit_if_due(self, now: float) -> float:
        """Returns when the next turn is needed for it."""
        if not (self.ledger.unlogged or self.clients.await_acknowledgement or self.recorder.is_unsynced):
            return math.inf
        sheet, results = self.follower.board.sheet, self.recorder.results
        may_end = self.settings.exit_when_done or self.is_stopping or self.is_halted
        is_urgent = (
            self.clients.is_one_held_up
            or (results and results.is_pressing)
            or (sheet.barriers and not sheet.totals[RUNNING])
            or (may_end and self.has_nothing_to_do())
        )
        if not is_urgent and self._committed_at <= now < self._committed_at + COMMIT_SECONDS:
            return self._committed_at + COMMIT_SECONDS
        self.commit()
        return now if sheet.barriers else math.inf  # One may have waited for this.

    def _follow(self, now: float) -> None:
        if not is_within(_IDLE_SECONDS, self._carried_over_at, now):
            self._carried_over_at = now
            self.rewriter.replaced.carry_over()
            self.follower.forget_closed_editor()
        self.follower.follow()
        if self.ledger.deferred:
            self.adder.catch_up()
            self.follower.follow()
        self.follower.notices.flush(now)
        self._announce_problem(now)
        if not is_within(10, self._sampled_at, now):
            self._sampled_at = now
            self.backlog.append(self.follower.board.sheet.count(MARKS_OF["waiting"]))

    def _announce_problem(self, now: float) -> None:
        if self.problem and self.problem != self._announced_problem:
            self.clients.recall()
            self.outcomes.events.emit(ErrorEvent(time=now, message=self.problem))
        self._announced_problem = self.problem

    def _check_halt(self) -> None:
        if not (limit := self.settings.halt_after) or self.is_halted:
            return
        # With 1 the lines are steps, and none may pass one that has failed. Otherwise a rerun gets past bad lines.
        count = self.outcomes.failed_anew
        if limit == 1:
            count = max(self.outcomes.failed, self.follower.board.sheet.count([FAILED]))
        if count >= limit:
            self.is_halted = True
            self.clients.recall()
            self.world.say(
                "warning",
                f"Halting after {plural(count, 'failed line')}, as --halt-after asks.",
            )

    def _announce_drained(self, is_drained: bool, now: float) -> None:
        if is_drained:
            failed = self.shortfall()
            if not self.is_drained:
                self._wait_notices.say_new()
                self.outcomes.events.emit(DrainedEvent(time=now, failed=failed))
            self.clients.tell_drained(failed)
            while self._waiters:
                self._waiters.pop().send(WaitReply(drained=True, failed=failed).frame())
        self.is_drained = is_drained
