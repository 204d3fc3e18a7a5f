"""The owner of done.txt: which of its entries count, whatever the user does to the file."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from teaqueue.core.board import Board
from teaqueue.core.counting import without
from teaqueue.core.joined import join_lines
from teaqueue.core.ledger import Ledger
from teaqueue.core.marks import DONE
from teaqueue.core.records import (
    LOG_FILE,
    LOG_NAME,
    OTHER_LOGS,
    SERVED,
    Place,
)
from teaqueue.core.sheet import Stale
from teaqueue.core.unique import DigestSet
from teaqueue.engine.log_watch import LogWatch
from teaqueue.engine.world import World
from teaqueue.errors import Refused
from teaqueue.storage.disk import Stamp
from teaqueue.storage.done_log import DoneLog
from teaqueue.storage.history import latest_successes
from teaqueue.storage.paths import Paths


class Entries:
    def __init__(self, world: World, paths: Paths, ledger: Ledger, trim: bool) -> None:
        self._world = world
        self._paths = paths
        self._ledger = ledger
        self._trim = trim
        self.log = self._open_log(ledger.note(LOG_NAME) or paths.default_done)
        self.revision = 0  # Rises with each change that outdates any board.
        self._watch = LogWatch(world.disk, self.log, ledger)
        self._log_stamp: Stamp | bool | None = False  # False until the next look.
        self._logged: DigestSet | None = None

    def _open_log(self, name: str) -> DoneLog:
        disk, path = self._world.disk, self._paths.path_of(name)
        if disk.resolve(path) == disk.resolve(self._paths.queue):
            raise Refused("--done names the queue itself. Name another file.")
        return DoneLog(disk, path, self._trim)

    def switch_to(self, name: str) -> None:
        log = self._open_log(name)
        log.check_writable("--done")
        ledger, others = self._ledger, dict(self._ledger.note(OTHER_LOGS) or {})
        was_renamed = ledger.log_end.offset and not self.log.size() and log.has(ledger.log_end)
        with ledger.together():
            if not was_renamed:  # All that it holds counts, except what a rewrite has used already.
                others[ledger.note(LOG_NAME) or os.path.basename(self.log.path)] = ledger.checkpoint
                used = Place.read(others.pop(name, Place()))
                ledger.set_checkpoint(mark=used if log.has(used) else Place())
                ledger.set_log_end(mark=log.end())
                ledger.set_note(
                    OTHER_LOGS, {other: place for other, place in others.items() if place[0]} or None
                )
            ledger.set_note(LOG_FILE, None)
            ledger.set_note(LOG_NAME, name)
        self.log, self._log_stamp, self._watch = log, False, LogWatch(self._world.disk, log, ledger)

    def _unlogged_bytes(self) -> bytes:
        return self.log.separator(self._ledger.log_end) + join_lines(self._ledger.unlogged)

    def log_has_moved(self) -> bool:
        return self._world.disk.stamp(self.log.path) != self._log_stamp

    def check_log(self, board: Board | None) -> None:
        """Notice what the user has done to done.txt. The board, once there is one, keeps the counts."""
        ledger, stamp = self._ledger, self._world.disk.stamp(self.log.path)
        if stamp == self._log_stamp:
            return
        self._log_stamp = stamp
        is_intact = self.log.has(ledger.checkpoint) and self.log.has(ledger.log_end)
        if is_intact and ledger.unlogged and self._is_cut_off_commit():
            return
        if not (is_intact and self.log.size() == ledger.log_end.offset):
            self._logged = None
            self.revision += 1
            with ledger.together():
                if is_intact:
                    self._take_growth(stamp, board)
                else:
                    self._take_loss(board)
        self._watch.note_present(stamp)

    def _is_cut_off_commit(self) -> bool:
        return (
            self.log.size() > self._ledger.log_end.offset
            and self.log.present(self._ledger.log_end, [self._unlogged_bytes()]) is not None
        )

    def _is_users_own_list(self) -> bool:
        """Until the first run, done.txt is only what the user has listed as not to run."""
        ledger = self._ledger
        return not (ledger.note(SERVED) or ledger.checkpoint.offset or ledger.unlogged)

    def _take_growth(self, stamp: Stamp | None, board: Board | None) -> None:
        # With no board, a commit may have been cut off, and what it wrote must not count twice.
        may_count = board is not None or not self._ledger.unlogged
        if self._is_users_own_list() or (may_count and self._watch.was_appended_to(stamp)):
            self._ledger.set_log_end(mark=self.log.end())
        else:
            counted = [key for batch in self.counting() for key in batch]
            self._ledger.set_checkpoint(counted, mark=self.log.end(), covers_unlogged=True)
            self._say_replaced("the entries that it has gained")

    def _take_loss(self, board: Board | None) -> None:
        ledger, name = self._ledger, os.path.basename(self.log.path)
        if self._is_users_own_list():
            return ledger.set_log_end(mark=self.log.end())
        self._watch.note_loss()
        if board is not None:
            ledger.set_log_end(mark=self.log.end())
            self.move_checkpoint(board)
            self._world.say("info", f"{name} was deleted, cut or replaced. Finished lines stay finished.")
            return
        had_entries = self.are_any()
        survivors = self._entries_that_survive() if self.log.size() else []
        ledger.set_checkpoint(survivors, mark=self.log.end())
        if had_entries:
            self._world.say(
                "alert",
                f"{name} was deleted or edited while no server ran. Finished lines that it has lost, "
                f"and that are still in {self._paths.shown}, count as waiting.",
            )

    def _entries_that_survive(self) -> list[bytes]:
        """The log was edited with no server there. Of its entries, those count that the history vouches for."""
        ledger, start = self._ledger, self._ledger.checkpoint.offset
        size = ledger.log_end.offset - start + len(join_lines(ledger.unlogged))
        vouched, is_old_part_whole = (
            latest_successes(self._world.disk, self._paths, size),
            self.log.has(ledger.checkpoint),
        )
        found = Counter(
            chain.from_iterable(self.log.entries(start if is_old_part_whole else 0, self.log.size()))
        )
        if is_old_part_whole:
            survivors = [*ledger.carried, *(found & vouched).elements()]
            if strange := (found - vouched).total():
                self._say_replaced(f"{strange:,} of its entries")
        else:
            survivors = list((found & (vouched + Counter(ledger.carried))).elements())
        return next(without([survivors], ledger.spent))

    def _say_replaced(self, what: str) -> None:
        self._world.say(
            "warning",
            f"{os.path.basename(self.log.path)} was replaced, so no line is skipped for {what}. "
            "To have a line skipped, append it with >>.",
        )

    def spend(self, keys: list[bytes], board: Board) -> None:
        """The user has deleted the copies that these entries paid for."""
        if len(keys) > 1000 + board.sheet.totals[DONE]:
            self.move_checkpoint(board)  # That takes less room in the journal.
        elif keys:
            self._ledger.spend(keys)

    def move_checkpoint(self, board: Board) -> None:
        """Make all of done.txt a log, and carry the counts that still matter in the journal."""
        try:
            self._ledger.set_checkpoint(
                board.finished_keys(), mark=self._ledger.log_end, covers_unlogged=True
            )
        except Stale:  # Both files changed at once. When in doubt, repeat.
            self._ledger.set_checkpoint(mark=self._ledger.log_end)

    def counting(self) -> Iterator[list[bytes]]:
        """The entries that each cancel a copy."""
        ledger = self._ledger
        logged = self.log.entries(ledger.checkpoint.offset, ledger.log_end.offset)
        return without(chain([list(ledger.carried)], logged, [list(ledger.unlogged)]), ledger.spent)

    def are_any(self) -> bool:
        ledger = self._ledger
        return bool(ledger.carried or ledger.unlogged or ledger.log_end.offset > ledger.checkpoint.offset)

    def whole_log(self) -> Iterator[list[bytes]]:
        return chain(self.log.entries(0, self._ledger.log_end.offset), [list(self._ledger.unlogged)])

    def logged(self) -> DigestSet:
        """Every key in done.txt. Read on first use, since only --unique needs it."""
        self._logged = self._logged or DigestSet(chain(self.whole_log(), [self._ledger.carried]))
        return self._logged

    def note_done(self, keys: Sequence[bytes]) -> None:
        if self._logged:
            self._logged.update(keys)

    def done_count(self) -> int:
        end = self._ledger.log_end
        if end.entries is None:
            end = end._replace(entries=sum(map(len, self.log.entries(0, end.offset))))
            self._ledger.set_log_end(mark=end)
        return (end.entries or 0) + len(self._ledger.unlogged)

    def outdate_boards(self) -> None:
        self.revision += 1

    def is_ahead_of_ledger(self) -> bool:
        return self.log.size() > self._ledger.log_end.offset + len(join_lines(self._ledger.unlogged)) + 1

    def append_unlogged(self) -> None:
        """The journal must be synced first."""
        ledger, start, pieces = self._ledger, self._ledger.log_end, [self._unlogged_bytes()]
        end = self.log.append(start, pieces, self.log.present(start, pieces) or 0)
        entries = None if start.entries is None else start.entries + len(ledger.unlogged)
        ledger.set_log_end(mark=end._replace(entries=entries), logged=len(ledger.unlogged))
        self._log_stamp = False
        self._watch.note_present(self._world.disk.stamp(self.log.path))

    def empty_log(self) -> None:
        """The journal must have a synced checkpoint at the log's end."""
        self.log.empty()
        self._ledger.set_checkpoint(mark=self.log.end())
        self._logged = None
