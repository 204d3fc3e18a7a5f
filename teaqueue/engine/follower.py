"""The owner of the current board: it follows the queue file and done.txt, and knows when to count afresh."""

import contextlib

from teaqueue.core.board import Board
from teaqueue.core.clock import follow_clock, is_within
from teaqueue.core.lines import keys_of
from teaqueue.core.marks import BLANK, STATE_OF
from teaqueue.core.scheduler import Rules, Scheduler
from teaqueue.core.sheet import Stale
from teaqueue.engine.audit import Audit
from teaqueue.engine.editors import Editors
from teaqueue.engine.layouts import Layouts
from teaqueue.engine.notices import Notices
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.saves import Saves
from teaqueue.engine.world import World
from teaqueue.engine.writers import Writers
from teaqueue.errors import Busy, Refused, explain
from teaqueue.storage.disk import Reader, Stamp
from teaqueue.storage.paths import Paths
from teaqueue.storage.queue_file import QueueFile

EMPTY_SECONDS = 1.0  # Editors empty a file on the way to saving it.
_SAVE_SECONDS = 0.1  # Time for a save in progress to end, before we work with what is there.
# What a writer has not put back is not yet deleted, but one that never leaves cannot be waited for.
_PATIENCE_SECONDS = 30.0
_PATIENCE_WITH_OLD_WRITER = 1.0
# How long nothing is handed out while a save that may be from an old buffer is written.
_OLD_BUFFER_SECONDS = 2.0
_COARSE_TIME_SECONDS = 2.1  # Some file systems keep times only to 2 s, so a second change may not show.


class Follower:
    # From the first successful `follow` on:
    file: QueueFile
    board: Board
    scheduler: Scheduler
    _audit: Audit

    def __init__(
        self, world: World, paths: Paths, recorder: Recorder, writers: Writers, editors: Editors
    ) -> None:
        self.is_loaded = False
        self.is_current = False  # The board shows the file as it is.
        self.problem: str | None = None
        self.generation = ""  # Changes whenever positions do.
        self.notices = Notices(world.say, paths)
        self.layouts = Layouts(paths, recorder)
        self.saves = Saves(world, paths, recorder)
        self._editors = editors
        self.missing_since: float | None = None
        self._world = world
        self._paths = paths
        self._recorder = recorder
        self._counted_revision = 0
        self._writers = writers
        self._seen: Stamp | None = None
        self._reader: Reader | None = None
        self._is_own_rewrite = False
        self._own_version: tuple[int, int] | None = None  # Of the file as we wrote it.
        self._had_writer = False
        self._replaced_at: float | None = None
        self._loaded_at = self._grown_at = self._patience = 0.0
        self._suspect_at: float | None = None

    @property
    def is_settled(self) -> bool:
        return self.is_current and self.board.is_settled

    @property
    def may_hand_out(self) -> bool:
        may_be_old_buffer = self._recorder.ledger.overtaken and not self.is_settled
        return self.is_current and not (
            may_be_old_buffer and self._is_within(_OLD_BUFFER_SECONDS, self._loaded_at)
        )

    @property
    def is_gone(self) -> bool:
        """Whether the file has been missing for longer than a save takes."""
        return self.missing_since is not None and not self._is_within(EMPTY_SECONDS, self.missing_since)

    def _is_within(self, seconds: float, since: float) -> bool:
        return is_within(seconds, since, self._world.clock())

    @property
    def is_stale(self) -> bool:
        """Whether the board must be made afresh, whatever the file's size and times say."""
        return self.board.is_outdated or self._counted_revision != self._recorder.entries.revision

    def outdate(self) -> None:
        if self.is_loaded:
            self.board.outdate()

    @property
    def board_if_any(self) -> Board | None:
        return self.board if self.is_loaded else None

    @property
    def is_restless(self) -> bool:
        """Whether to look again soon. There is no event for a writer closing the file."""
        if not self.is_loaded or self.problem:
            return False
        is_settling = not self.board.is_settled and self._is_within(EMPTY_SECONDS * 2, self._loaded_at)
        return (
            is_settling
            or not self.is_current
            or self.board.is_outdated
            or self._audit.is_due
            or self.has_tail()
        )

    def has_tail(self) -> bool:
        """Whether the file ends in a line that is not yet whole."""
        return self._seen is not None and self._seen.size > self.file.size

    def has_writer(self) -> bool:
        return self.has_tail() or self._writers.is_writing(self.file.reader)

    def has_changed(self) -> bool:
        return self._world.disk.stamp(self._paths.queue) != self._seen

    def lacks_only_our_append(self) -> bool:
        return self._is_own_append(self._seen, self._world.disk.stamp(self._paths.queue))

    def _is_own_append(self, before: Stamp | None, stamp: Stamp | None) -> bool:
        may_extend = self.is_current and not self.is_stale and self.file.terminated
        return may_extend and stamp is not None and self._writers.is_own_append(before, stamp)

    def require_file(self) -> None:
        if self._world.disk.stamp(self._paths.queue) is None:
            raise missing_queue(self._paths)

    def current_board(self) -> Board:
        """For a verb, which must not act on an old view of the file."""
        self.follow()
        if self.problem:
            # An editor that is saving has moved the file away for a moment.
            raise (Busy if self._reader is None and self._seen is None else Refused)(self.problem)
        if not self.is_current:
            raise Busy(f"{self._paths.shown} is being saved. Try again in a moment.")
        return self.board

    def suspect(self) -> None:
        """Something may have changed that the file's size and times do not show."""
        if self.is_loaded:
            self._audit.begin()

    def rewritten(self, reader: Reader) -> int:
        """The file is now this one, without the finished lines. Returns how many there were."""
        self._reader, self._is_own_rewrite, self._own_version = reader, True, reader.stamp().version
        self.is_current = False
        if self._recorder.ledger.overtaken:  # The save may come before our next look.
            self.saves.note_stamp(reader)
        return self.board.sheet.drop_finished()  # The old sheet serves results until the reload.

    def follow(self) -> None:
        self._recorder.entries.check_log(self.board_if_any)
        if follow_clock(self._recorder.ledger, self._world.clock()):
            self.outdate()
        for _ in range(2):  # Settling can call for a new board.
            self._try_to_look()
            if not self.is_current or self.board.is_settled:
                return
            try:
                self._settle()
            except Stale:
                self.outdate()
            if not self.is_stale:
                return
            self.is_current = False

    def remember(self) -> bool:
        """See Saves.remember."""
        if self.is_settled and not self.is_stale:
            with contextlib.suppress(Stale):  # The next look meets the same change.
                return self.saves.remember(self.board, self.file)
        return False

    def forget_closed_editor(self) -> None:
        """It has quit without saving. It is looked for first, since one that saves and quits changes the file."""
        ledger = self._recorder.ledger
        if (
            ledger.overtaken
            and self.is_settled
            and not self._editors.has_one_open()
            and not self.has_changed()
        ):
            ledger.forget_changes()

    def _try_to_look(self) -> None:
        try:
            self._look()
            self._disregard_touch()
        except Stale:
            self.is_current = False
        except (Refused, OSError) as error:
            problem = str(error)
            if isinstance(error, OSError):
                problem = f"cannot read {explain(error)}. Check that it is a text file that you may read."
            if self.is_loaded and problem != self.problem:
                self._world.say("warning", f"{problem} (Nothing is handed out until then.)")
            self.problem, self.is_current = problem, False
            self.outdate()

    def _disregard_touch(self) -> None:
        """Reading may have changed the file's time. If an edit did, the audit that is due will find it."""
        seen = self._seen
        if seen and self._suspect_at is not None:
            stamp = self._world.disk.stamp(self._paths.queue)
            if stamp and stamp.same_file(seen) and stamp.size == seen.size:
                self._seen = stamp

    def _look(self) -> None:
        disk, now = self._world.disk, self._world.clock()
        stamp = disk.stamp(self._paths.queue)
        changed, before, self._seen = stamp != self._seen, self._seen, stamp
        self.missing_since = None if stamp else self.missing_since or now
        if self.is_loaded and self.is_gone:
            raise Refused(f"{self._paths.shown} is gone. Move it back, or create it anew.")
        if changed and stamp and not self._writers.is_local(stamp):
            self._suspect_at = now
        elif self._suspect_at is not None and not self._is_within(_COARSE_TIME_SECONDS, self._suspect_at):
            self._suspect_at = None
            self.suspect()
        if self.problem and not changed and stamp:
            return
        if changed and stamp and self._is_own_append(before, stamp):
            self.suspect()  # An edit in place may have come during our write.
            return self._extend(stamp.size, now)
        if stamp and (changed or not self._reader):
            try:
                self._reader = disk.open(self._paths.queue)
            except FileNotFoundError:
                self._seen = None
        if self._reader is None:
            raise missing_queue(self._paths)
        reader = self._reader
        if self.is_current and not self.is_stale:
            if not (changed or self.has_tail()):
                return self._reload(self.file.reader, now) if self._audit.finds_an_edit(now) else None
            if self._is_append(reader):
                size, self._had_writer = self._probe(reader)
                return self._extend(size, now)
        self._reload(reader, now)

    def _is_append(self, reader: Reader) -> bool:
        file, stamp = self.file, reader.stamp()
        if not stamp.same_file(file.opened_as) or stamp.size < file.size:
            return False
        if stamp.size > file.size and not file.terminated:
            return False
        # Through FUSE another file can have the same inode number, and on an overlay only this has our appends.
        file.reader = reader
        return self._audit.has_only_grown()

    def _probe(self, reader: Reader) -> tuple[int, bool]:
        """The size, and whether it may be in the middle of a write."""
        stamp = reader.stamp()
        return stamp.size, self._writers.is_writing(reader) or reader.stamp() != stamp

    def _extend(self, size: int, now: float) -> None:
        sheet = self.file.sheet
        start = len(sheet.marks)
        self.file.scan(size, not self._had_writer, now)
        if len(sheet.marks) > start:
            self._grown_at, removed = now, self._recorder.ledger.overtaken_keys
            if removed and any(
                not removed.isdisjoint(keys_of(lines)) for _, lines in sheet.chunks(STATE_OF, start)
            ):
                # A save in place looks like this if only the last lines were removed.
                return self._reload(self.file.reader, now)
            self.board.count_from(start, now)
            self.notices.on_lines(self.file, start)
            self.notices.on_append(len(sheet.marks) - start - sheet.marks.count(BLANK, start))

    def _reload(self, reader: Reader, now: float) -> None:
        recorder, self.is_current = self._recorder, False
        size, writing = self._probe(reader)
        if self._replaced_at is None:
            self._replaced_at = now
        if self.is_loaded and self.file.size and not (self._is_own_rewrite or self.problem):
            limit = EMPTY_SECONDS if not size else _SAVE_SECONDS if writing else 0
            if is_within(limit, self._replaced_at, now):
                return
        if self.is_loaded and not (self._is_own_rewrite or reader.stamp().same_file(self.file.opened_as)):
            self.finish_copy()
        file = QueueFile(reader, self._paths.shown, self.layouts.new_sieve())
        try:
            file.scan(size, not writing, now)
            logged = recorder.entries.logged() if recorder.settings.unique else None
            board = Board(file.sheet, recorder.ledger, recorder.entries.counting, logged)
            board.count_from(0, now)
            self.saves.last_seen.compare(file)
            if recorder.entries.log_has_moved():
                raise Stale
        except BaseException:
            file.discard()
            raise
        if self.is_loaded and not self._is_own_rewrite:
            self.notices.on_edit(self.file, file)
        self.notices.on_lines(file, 0)
        was_open = self._had_writer and self.is_loaded and reader.stamp().same_file(self.file.opened_as)
        self._loaded_at = self._grown_at = now
        self._patience = _PATIENCE_WITH_OLD_WRITER if was_open else _PATIENCE_SECONDS
        if self.is_loaded:
            self.file.discard()
        self.file, self.board, self._counted_revision = file, board, recorder.entries.revision
        self.scheduler = Scheduler(
            board,
            Rules(recorder.settings.retries, recorder.settings.backoff, recorder.settings.overlap),
            self._world.chance,
        )
        self.generation = self._world.token()
        self.is_loaded = self.is_current = True
        self._is_own_rewrite = False
        self._had_writer, self._replaced_at, self._audit = writing, None, Audit(file)
        if self.problem:
            self._world.say("info", f"{self._paths.shown} can be served again.")
            self.problem = None

    def finish_copy(self) -> None:
        """Of the version that the board shows, which is still open even if a save has replaced it."""
        with contextlib.suppress(Stale):
            while self.board.is_settled and self.saves.remember(self.board, self.file):
                pass

    def _settle(self) -> None:
        reader = self.file.reader
        if self.saves.must_be_whole(self.board) and (stamp := reader.stamp()).version != self._own_version:
            if not stamp.size and self._writers.quiet_for(stamp) < EMPTY_SECONDS:
                return
            is_whole = not self._writers.is_writing(reader) and reader.stamp().size == self.file.size
            if not is_whole and (
                self._is_within(self._patience, self._loaded_at)
                or (
                    self._is_within(_PATIENCE_SECONDS, self._grown_at)
                    and self._writers.will_overwrite(reader)
                )
            ):
                return
            if self.has_changed():  # Asked last, since the writer may have ended while we read or waited.
                return
        self.saves.settle(self.board, self.file)


def missing_queue(paths: Paths) -> Refused:
    return Refused(
        f"{paths.shown} does not exist. Fill it, for example with `find . -name '*.webm' > {paths.argument}`, "
        "or name another queue."
    )
