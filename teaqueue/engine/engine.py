"""One open queue: its parts, and what verbs ask of it. It belongs to one thread. serving.py has a server's turns."""

import contextlib
import functools
import os
from collections import deque
from typing import TYPE_CHECKING

from teaqueue.core.board import Board
from teaqueue.core.columns import Layout
from teaqueue.core.joined import join_lines
from teaqueue.core.marks import MALFORMED, MARKS_OF
from teaqueue.core.records import PAUSED, Addition
from teaqueue.core.sheet import Stale
from teaqueue.engine.appender import Appender, Askers
from teaqueue.engine.clients import Clients
from teaqueue.engine.dispatcher import Dispatcher
from teaqueue.engine.edit import Edit
from teaqueue.engine.editors import Editors
from teaqueue.engine.follower import Follower
from teaqueue.engine.forgetting import Forgetting
from teaqueue.engine.home import Home, Tenant
from teaqueue.engine.outcomes import Outcomes
from teaqueue.engine.peeks import Peeks
from teaqueue.engine.peers import Parting, Peer
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.rewriter import Rewriter
from teaqueue.engine.settings import Settings
from teaqueue.engine.succession import InForceNote
from teaqueue.engine.world import World
from teaqueue.engine.writers import Writers
from teaqueue.errors import Busy, Refused
from teaqueue.storage.added import AddedLog
from teaqueue.storage.history import History
from teaqueue.storage.outputs import Outputs
from teaqueue.storage.paths import Paths
from teaqueue.storage.text_log import TextLog

if TYPE_CHECKING:
    from teaqueue.engine.adder import Added, Adder
    from teaqueue.engine.claims import Claims
    from teaqueue.engine.waits import Waits
    from teaqueue.storage.id_index import IdIndex

_FORGET_HISTORY_BYTES = 16 * 1024 * 1024


class Engine:
    def __init__(
        self, world: World, paths: Paths, settings: Settings | None, tenant: Tenant | None = None
    ) -> None:
        """Recovers from any crash. With `settings` it is a server's; without, it is open for one verb."""
        self.world = world
        self.paths = paths
        self.is_server = settings is not None
        self.recorder = recorder = Recorder(world, paths, settings)
        self.ledger = recorder.ledger
        self._home = Home(world, paths, recorder, tenant) if tenant else None
        writers, editors = Writers(world, paths), Editors(world, paths, self.ledger)
        self.follower = Follower(world, paths, recorder, writers, editors)
        self._appender = appender = Appender(world, paths, recorder, writers)
        self.rewriter = Rewriter(world, paths, recorder, self.follower, writers, appender, editors)
        self._writers, self._editors = writers, editors
        self.history = History(world.disk, paths, enabled=not self.settings.no_history)
        self.outputs = Outputs(world.disk, paths)
        self.added = AddedLog(world.disk, paths)
        self.cancelled = TextLog(world.disk, paths.in_state("cancelled.txt"))
        self.clients = Clients(world, absent=filter(self.ledger.count_out, self.ledger.by_client))
        self.outcomes = Outcomes(world, recorder, self.clients, self.history, self.outputs, paths.flags)
        self.dispatcher = Dispatcher(world, recorder, self.follower, self.clients, self.outcomes)
        self.peeks = Peeks(self.clients)
        self._waiters: set[Peer] = set()
        self.backlog: deque[int] = deque(maxlen=7)  # The waiting lines, every ten seconds.
        self.trouble: str | None = None
        self.is_stopping = self.is_halted = self.is_drained = False
        self._forgetting = Forgetting(world)
        self._expects_lines = False
        self._in_force = InForceNote(self.ledger, self.clients)
        # Besides its own. If not, the run ends when that one can run nothing that is left.
        self.expects_clients = True
        self.started_at = world.clock()
        self._committed_at = self.started_at
        if recorder.is_new and len(world.disk.names(os.path.dirname(paths.state))) > 1:
            from teaqueue.engine.renamed import take_over_counts

            take_over_counts(world, paths, recorder)
        appender.recover()
        self.rewriter.recover()
        recorder.open_for_work()
        self.rewriter.replaced.carry_over()

    def begin_run(self) -> None:
        settings = self.settings
        self.ledger.begin_run(keeps_failed=settings.is_endless or settings.forget or settings.takes_over)

    @property
    def settings(self) -> Settings:
        return self.recorder.settings

    def change_settings(self, settings: Settings) -> None:
        """Lines that are out keep their timeouts. If this raises Refused, nothing has changed."""
        limits = self.dispatcher.limits_for(settings, self.layout)
        self.commit()
        self.recorder.change_settings(settings)
        self.dispatcher.limits = limits
        self._in_force.write(self.settings)
        self.recorder.sync()
        self.clients.recall()  # What they have fetched ahead would escape a new limit.
        self.follower.outdate()
        self.follower.follow()

    @functools.cached_property
    def adder(self) -> "Adder":
        from teaqueue.engine.adder import Adder

        return Adder(
            self.world,
            self.paths,
            self.recorder,
            self.follower,
            self._writers,
            self._appender,
            self.rewriter,
            self._editors,
        )

    @functools.cached_property
    def ids(self) -> "IdIndex":
        from teaqueue.storage.id_index import IdIndex

        return IdIndex(self.world.disk, self.paths)

    @functools.cached_property
    def claims(self) -> "Claims":
        from teaqueue.engine.claims import Claims

        return Claims(self.world.disk, self.paths, self._logs)

    def _logs(self) -> list[str]:
        results = self.recorder.results.file if self.recorder.results else None
        return [self.recorder.entries.log.path, *([results.path] if results else [])]

    @property
    def layout(self) -> Layout:
        return self.follower.layouts.layout_of(self.follower.file)

    def expect_lines(self, are_expected: bool) -> None:
        """While this process is still adding a list, the queue is not drained, and that it grows is no news."""
        self._expects_lines = are_expected
        self.follower.notices.tells_of_appends = False

    @property
    def is_paused(self) -> bool:
        return bool(self.ledger.note(PAUSED))

    @property
    def problem(self) -> str | None:
        """Why the queue cannot be served, if the cause is not a failed write."""
        return (self._home.problem if self._home else None) or self.follower.problem

    def check_home(self, is_last_chance: bool = False) -> bool:
        """Whether the server still has its folder. Raises AlreadyServed if another has taken its place."""
        return self._home is None or self._home.check(is_last_chance)

    def add(self, addition: Addition, askers: Askers) -> "Added":
        added, is_seen = self.add_maybe_unseen(addition, askers)
        if not is_seen:
            self.see_added()
        return added

    def add_maybe_unseen(self, addition: Addition, askers: Askers) -> "tuple[Added, bool]":
        """Also returns whether the board has the lines. If not, call `see_added`, which may be after the reply."""
        added, follower = self.adder.add(addition, askers), self.follower
        if not (added.is_earlier or self.settings.no_history):
            self.added.add(join_lines(added.lines), self.world.clock())
        if follower.lacks_only_our_append():
            return added, False
        self.see_added()
        return added, True

    def see_added(self) -> None:
        """Write down that the add is done, and read its lines back."""
        with contextlib.suppress(OSError):  # The lines are in, so nothing may refuse the request now.
            self.recorder.flush()
        if self.follower.is_loaded:
            with contextlib.suppress(OSError, Refused):
                self.follower.follow()
                self.follower.remember()

    def complete_board(self) -> Board:
        """The current board, with the deferred lines if they can go in now."""
        board = self.follower.current_board()
        if self.ledger.deferred:
            self.adder.catch_up()
            board = self.follower.current_board()
        return board

    def settled_board(self) -> Board:
        """For a verb that must see every line."""
        board = self.complete_board()
        if self.ledger.deferred or not board.is_settled:
            raise Busy(f"another program is writing {self.paths.shown}. Try again when it ends.")
        return board

    def deferred_count(self) -> int:
        return sum(len(addition.lines) for addition in self.ledger.deferred)

    def set_paused(self, paused: bool) -> None:
        if paused != self.is_paused:
            self.ledger.set_note(PAUSED, paused or None)
            self.recorder.sync()
            self.world.say("info", "Paused. Running lines will finish." if paused else "Resumed.")
        if paused:
            self.clients.recall()

    def stop_when_idle(self) -> None:
        if self.is_server and not self.is_stopping:
            self.is_stopping = True
            self.clients.recall()
            self.world.say("info", "Stopping when the running lines have finished.")

    def tell_when_drained(self, peer: Peer) -> None:
        self._waiters.add(peer)

    def disconnected(self, peer: Peer, how: Parting) -> None:
        self._waiters.discard(peer)
        self.outcomes.events.unsubscribe(peer)
        self.dispatcher.leave(peer, how)

    def counts(self) -> dict[str, int]:
        """Lines by state. A running line counts even if it has been deleted from the file."""
        sheet = self.follower.board.sheet
        counts = {state: sheet.count(marks) for state, marks in MARKS_OF.items() if state != "done"}
        counts["waiting"] += self.deferred_count()
        return counts | {"running": sum(map(self.ledger.count_out, self.ledger.by_client))}

    def failure_count(self) -> int:
        """The lines that make a finished run exit 1."""
        sheet = self.follower.board.sheet
        return sheet.count((*MARKS_OF["failed"], MALFORMED))

    def shortfall(self) -> int:
        """For a drained queue: its failed lines, or 1 if there are none and yet lines that cannot start."""
        return self.failure_count() or int(self._has_lines_to_start())

    def _has_lines_to_start(self) -> bool:
        return bool(self.follower.board.sheet.count(MARKS_OF["waiting"] + MARKS_OF["delayed"]))

    def _is_stuck(self) -> bool:
        if not (self.follower.is_current and (router := self.dispatcher.router)):
            return False
        is_alone = self.clients.own and not self.expects_clients
        abilities = [(client.has, client.slots) for client in self.clients.connected.values()]
        try:
            return router.is_stuck(abilities if is_alone else None)
        except Stale:
            self.follower.outdate()
            return False

    def waits(self) -> "Waits":
        from teaqueue.engine.waits import Waits

        if limits := self.dispatcher.limits:
            limits.begin_round(self.ledger.leases, self.world.clock())
        return Waits(self.follower, self.dispatcher, self.clients, self.settings.per)

    def has_nothing_to_do(self) -> bool:
        follower, board = self.follower, self.follower.board
        if board.busy or self.ledger.deferred or (self._has_lines_to_start() and not self._is_stuck()):
            return False
        if self._expects_lines:
            return False
        if follower.missing_since is not None:
            return follower.is_gone  # Until then it may be a save, with more lines.
        has_writer = follower.has_writer() or self.rewriter.replaced.has_writer
        return follower.is_settled and not (has_writer or follower.has_changed())

    def flush(self) -> None:
        self.outcomes.flush()
        self.added.flush()
        self.recorder.flush()

    def commit(self, compact: bool = False) -> None:
        self._committed_at = self.world.clock()
        if self.ledger.unlogged:
            self.follower.saves.sync_copy_if_quick()
        self.recorder.commit(self.follower.board_if_any)
        if compact:
            self.recorder.sync(compact=True)
        self.clients.acknowledge()

    def tidy(self) -> int:
        """Rewrite the queue file now. Returns how many finished lines were removed."""
        self.complete_board()
        removed = self.rewriter.rewrite(Edit())
        if self.settings.forget and (removed or self.follower.is_settled):
            self._forgetting.note_done()
            self.recorder.commit(self.follower.board_if_any)
            self.recorder.empty_log()
            if self.history.log.size() > _FORGET_HISTORY_BYTES:
                self.history.remove()
            for log in (self.cancelled, self.added.log):
                if log.size() > _FORGET_HISTORY_BYTES:
                    log.remove()
        return removed

    def close(self) -> None:
        if self.follower.is_loaded and self.world.disk.keeps_writes:
            if self.ledger.overtaken or self.ledger.deferred:
                with contextlib.suppress(Refused):
                    self.complete_board()
                    self.follower.forget_closed_editor()
                    if self.ledger.overtaken and self.is_drained and self.has_nothing_to_do():
                        self.world.say(
                            "warning",
                            f"An editor has {self.paths.shown} open. Reload it before you save, "
                            "or the lines that have finished will run again.",
                        )
                        self.ledger.forget_changes()  # The work is over, and whatever is saved next is a new list.
            if self.follower.remember():
                self.follower.finish_copy()
            if self.is_server and not self.settings.is_endless and self._is_all_done():
                self._forget_run()
        if self.is_server:
            self._in_force.write_end(self.settings, self.world.clock())
        self._appender.end_bare_appends()
        self.outcomes.recap.keep(self.outcomes.recent_failures)
        self.flush()
        self.commit(compact=self.is_server or self.recorder.is_slow_to_open)
        self.recorder.sync()
        if self.recorder.results:
            self.recorder.results.uploads.remove_used()

    def _is_all_done(self) -> bool:
        if any(self.counts().values()):
            return False
        self.follower.follow()  # It has just been rewritten.
        return self.has_nothing_to_do() and not any(self.counts().values())

    def _forget_run(self) -> None:
        """All is done, so whatever comes next is other work."""
        for lease in list(self.ledger.leases.values()):  # Lost with their clients, and deleted since.
            self.ledger.close_lease(lease)
        self.ledger.forget_past_lines()
        if self.world.disk.stamp(claims := self.paths.in_state("claims")):
            self.world.disk.remove(claims)
        if self.recorder.results:
            self.recorder.results.stop_keeping()
