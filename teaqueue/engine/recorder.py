"""The order of writes to the journal and done.txt, and picking up after a crash between any two.

A success goes into the journal first, and only when that is synced into done.txt. So the journal always
knows what the end of done.txt should be, and a commit that was cut off can simply be done again.
"""

import itertools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from teaqueue.core.board import Board
from teaqueue.core.counting import without
from teaqueue.core.joined import join_lines
from teaqueue.core.ledger import Ledger
from teaqueue.core.marks import DONE
from teaqueue.core.records import (
    FINISHERS,
    HEADER,
    IDENTITY,
    KEPT_SETTINGS,
    LOG_FILE,
    LOG_NAME,
    PAUSED,
    SERVED,
    SETTINGS,
    WATCHED,
    Identity,
    Note,
    Place,
)
from teaqueue.core.sheet import Stale
from teaqueue.core.unique import DigestSet
from teaqueue.engine.log_watch import LogWatch
from teaqueue.engine.settings import REMEMBERED, Settings
from teaqueue.engine.world import World
from teaqueue.errors import Refused
from teaqueue.storage import state_folder
from teaqueue.storage.disk import Stamp
from teaqueue.storage.done_log import DoneLog
from teaqueue.storage.history import latest_successes
from teaqueue.storage.journal import Journal, Loaded
from teaqueue.storage.paths import Paths

_RECORDS_REPLAYED = 64  # Each verb without a server reads them all.


class Recorder:
    def __init__(self, world: World, paths: Paths, settings: Settings | None) -> None:
        """Without `settings`, those of the last server apply."""
        self._world = world
        self._paths = paths
        self._journal = Journal(world.disk, paths)
        self._log_stamp: Stamp | bool | None = False  # False before the first look.
        self._logged: DigestSet | None = None
        self._wanted_done = settings and settings.done
        self.revision = (
            0  # Rises when somebody else changes the entries or the state, which outdates any board.
        )
        self._format = state_folder.check_format(world.disk, paths)
        self.is_new = self._format is None
        loaded = self._journal.load() or Loaded(Ledger(), damaged=not self.is_new)
        self.ledger = loaded.ledger
        self.is_slow_to_open = loaded.records > _RECORDS_REPLAYED + 2 * len(self.ledger.leases)
        remembered = self.ledger.note(SETTINGS) or {}
        flags: dict[str, Any] = {name: bool(remembered.get(name)) for name in REMEMBERED}
        self.settings = (settings or Settings(**flags)).completed(self.ledger.note(KEPT_SETTINGS) or {})
        self.log = self._open_log(self.ledger.note(LOG_NAME) or paths.default_done)
        # done.txt never runs ahead of a synced journal, so then more is missing than a crash can take.
        ahead = self.log.size() > self.ledger.log_end.offset + len(join_lines(self.ledger.unlogged)) + 1
        if loaded.damaged or (loaded.torn and ahead):
            self._distrust_journal()
        self._watch = LogWatch(world.disk, self.log, self.ledger)
        self._identify()
        if (chosen := {name: getattr(self.settings, name) for name in REMEMBERED}) != remembered:
            self.ledger.set_note(SETTINGS, chosen)

    def _open_log(self, name: str) -> DoneLog:
        disk, path = self._world.disk, os.path.normpath(os.path.join(self._paths.folder, name))
        if disk.resolve(path) == disk.resolve(self._paths.queue):
            raise Refused("--done names the queue itself. Name another file.")
        return DoneLog(disk, path, self.settings.trim)

    def _distrust_journal(self) -> None:
        self._world.say(
            "alert",
            f"{self._paths.in_state('journal')} is damaged or missing, so it is not known which lines have "
            f"finished since the last rewrite. To be safe, every line in {self._paths.shown} will run.",
        )
        damaged, self.ledger = self.ledger, Ledger()
        still_true: list[Note[Any]] = [IDENTITY, LOG_NAME, WATCHED, PAUSED, KEPT_SETTINGS, HEADER, FINISHERS]
        for note in still_true:
            self.ledger.set_note(note, damaged.note(note))
        for lines, front, unique, as_is in damaged.deferred:
            self.ledger.defer(lines, front=front, unique=unique, as_is=as_is)
        self.ledger.set_checkpoint(mark=self.log.end())

    def _identify(self) -> None:
        disk, known = self._world.disk, self.ledger.note(IDENTITY)
        if known and state_folder.is_home(disk, self._paths, known):
            self.queue_id = known["id"]
        else:
            self.queue_id = self._world.token()
            for lease in list(self.ledger.leases.values()):  # Their clients belong to the original.
                self.ledger.close_lease(lease)
        self._note_home()

    def move_in(self) -> None:
        """The state folder is new, or has a new name, so nothing in it can be relied on."""
        self._note_home()
        self.sync(compact=True)
        self.revision += 1

    def _note_home(self) -> None:
        home = state_folder.home(self._world.disk, self._paths)
        current = Identity(id=self.queue_id, path=home["path"], inode=home["inode"])
        if current != self.ledger.note(IDENTITY):
            self.ledger.set_note(IDENTITY, current)

    def open_for_work(self) -> None:
        """Finish the last commit, then move to the done file that was asked for."""
        if self.ledger.unlogged or self.is_new:
            self.commit(None)
        if self._wanted_done:
            path = os.path.join(
                os.path.realpath(os.path.dirname(self._wanted_done)), os.path.basename(self._wanted_done)
            )
            if path != self.log.path:
                self._switch_log(path)
        self.check_log(None)
        if self._format != state_folder.FORMAT:  # Format 2 only has more kinds of record than format 1.
            self.sync()
            state_folder.mark_format(self._world.disk, self._paths)
            self._format = state_folder.FORMAT

    def _switch_log(self, path: str) -> None:
        inside = path.startswith(self._paths.folder + os.sep)
        name = os.path.relpath(path, self._paths.folder) if inside else path  # So that the folder can move.
        log = self._open_log(name)
        log.check_writable()
        ledger = self.ledger
        is_same_log = ledger.log_end.offset and log.has(ledger.log_end) and log.has(ledger.checkpoint)
        with ledger.together():
            if not (
                is_same_log and not self.log.size()
            ):  # Unless it was only renamed, all that it holds counts.
                ledger.set_checkpoint(mark=Place())
                ledger.set_log_end(mark=log.end())
            ledger.set_note(LOG_FILE, None)
            ledger.set_note(LOG_NAME, name)
        self.log, self._log_stamp, self._watch = log, False, LogWatch(self._world.disk, log, ledger)

    @property
    def is_unsynced(self) -> bool:
        return self._journal.is_unsynced

    def flush(self) -> None:
        """Enough to survive a kill."""
        self._journal.write(self.ledger, sync=False)

    def sync(self, compact: bool = False) -> None:
        """Enough to survive a power cut."""
        self._journal.write(self.ledger, sync=True, compact=compact)

    def commit(self, board: Board | None) -> None:
        """Make every result so far durable, in the journal and then in done.txt."""
        ledger = self.ledger
        self.check_log(board)
        self.sync()
        if ledger.unlogged:
            data = self._unlogged_bytes()
            end = self.log.append(ledger.log_end, data, self._present(data) or 0, len(ledger.unlogged))
            ledger.set_log_end(mark=end, logged=len(ledger.unlogged))
            self._log_stamp = False
            self._watch.note_present(self._world.disk.stamp(self.log.path))
            self.flush()

    def _unlogged_bytes(self) -> bytes:
        return self.log.separator(self.ledger.log_end) + join_lines(self.ledger.unlogged)

    def _present(self, data: bytes) -> int | None:
        """How much of `data` a commit that was cut off has written, or None if something else is there."""
        found = self.log.read(self.ledger.log_end.offset, len(data)).rstrip(b"\0")
        return len(found) if data.startswith(found) else None

    def log_has_moved(self) -> bool:
        return self._world.disk.stamp(self.log.path) != self._log_stamp

    def check_log(self, board: Board | None) -> None:
        """Notice what the user has done to done.txt. The board, once there is one, keeps the counts."""
        ledger, stamp = self.ledger, self._world.disk.stamp(self.log.path)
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
            self.log.size() > self.ledger.log_end.offset and self._present(self._unlogged_bytes()) is not None
        )

    def _is_users_own_list(self) -> bool:
        """Until the first run, done.txt is only what the user has listed as not to run."""
        ledger = self.ledger
        return not (ledger.note(SERVED) or ledger.checkpoint.offset or ledger.unlogged)

    def _take_growth(self, stamp: Stamp | None, board: Board | None) -> None:
        # With no board, a commit may have been cut off, and what it wrote must not count twice.
        may_count = board is not None or not self.ledger.unlogged
        if self._is_users_own_list() or (may_count and self._watch.was_appended_to(stamp)):
            self.ledger.set_log_end(mark=self.log.end())
        else:
            counted = [key for batch in self.entries() for key in batch]
            self.ledger.set_checkpoint(counted, mark=self.log.end(), covers_unlogged=True)
            self._say_replaced("the entries that it has gained")

    def _take_loss(self, board: Board | None) -> None:
        ledger = self.ledger
        if self._is_users_own_list():
            return ledger.set_log_end(mark=self.log.end())
        self._watch.note_loss()
        if board is not None:
            ledger.set_log_end(mark=self.log.end())
            self.move_checkpoint(board)
        elif self.log.has(ledger.checkpoint):
            ledger.set_checkpoint(self._entries_that_survive(), mark=self.log.end())
        else:
            ledger.set_checkpoint(mark=self.log.end())

    def _entries_that_survive(self) -> list[bytes]:
        """The log was edited with no server there. Of its entries, those count that the history vouches for."""
        ledger, start = self.ledger, self.ledger.checkpoint.offset
        found = Counter(key for batch in self.log.entries(start, self.log.size()) for key in batch)
        size = ledger.log_end.offset - start + len(join_lines(ledger.unlogged)) if found else 0
        vouched = found & latest_successes(self._world.disk, self._paths, size)
        if strange := found.total() - vouched.total():
            self._say_replaced(f"{strange:,} of its entries")
        return next(without([[*ledger.carried, *vouched.elements()]], ledger.spent))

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
            self.ledger.spend(keys)

    def move_checkpoint(self, board: Board) -> None:
        """Make all of done.txt a log, and carry the counts that still matter in the journal."""
        try:
            self.ledger.set_checkpoint(board.finished_keys(), mark=self.ledger.log_end, covers_unlogged=True)
        except Stale:  # Both files changed at once. When in doubt, repeat.
            self.ledger.set_checkpoint(mark=self.ledger.log_end)

    def entries(self) -> Iterator[list[bytes]]:
        """The entries that each cancel a copy."""
        ledger = self.ledger
        logged = self.log.entries(ledger.checkpoint.offset, ledger.log_end.offset)
        return without(itertools.chain([list(ledger.carried)], logged, [list(ledger.unlogged)]), ledger.spent)

    def has_entries(self) -> bool:
        ledger = self.ledger
        return bool(ledger.carried or ledger.unlogged or ledger.log_end.offset > ledger.checkpoint.offset)

    def whole_log(self) -> Iterator[list[bytes]]:
        return itertools.chain(self.log.entries(0, self.ledger.log_end.offset), [list(self.ledger.unlogged)])

    def logged(self) -> DigestSet:
        """Every key in done.txt. Read on first use, since only --unique needs it."""
        self._logged = self._logged or DigestSet(itertools.chain(self.whole_log(), [self.ledger.carried]))
        return self._logged

    def note_done(self, keys: Sequence[bytes]) -> None:
        if self._logged:
            self._logged.update(keys)

    def done_count(self) -> int:
        end = self.ledger.log_end
        if end.entries is None:
            end = end._replace(entries=sum(map(len, self.log.entries(0, end.offset))))
            self.ledger.set_log_end(mark=end)
        return (end.entries or 0) + len(self.ledger.unlogged)

    def empty_log(self) -> None:
        """Only when the queue file has no finished line, so that no entry counts."""
        if self.log.size():
            self.ledger.set_checkpoint(mark=self.ledger.log_end)
            self.sync()
            self.log.empty()
            self.ledger.set_checkpoint(mark=self.log.end())
            self._logged = None
