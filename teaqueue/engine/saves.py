"""What a save means, once it is whole: which lines the user has deleted, and which an old buffer has changed."""

import contextlib
from collections import Counter
from itertools import chain
from typing import TYPE_CHECKING

from teaqueue.core.board import Board
from teaqueue.core.joined import join_lines
from teaqueue.core.lease import key_of_run
from teaqueue.core.lines import key_of, keys_of, on_hold
from teaqueue.core.marks import STATE_OF
from teaqueue.core.records import FILE_STAMP, HAS_FIRST, OWN_END, SWAPPED_OUT, TAIL_IS_CUT, Place, SwappedOut
from teaqueue.core.sheet import Stale
from teaqueue.core.values import plural
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.world import World
from teaqueue.storage.blocks import digest_of, has_place
from teaqueue.storage.disk import Reader
from teaqueue.storage.last_seen import LastSeen
from teaqueue.storage.paths import Paths
from teaqueue.storage.queue_file import QueueFile

if TYPE_CHECKING:
    from teaqueue.core.old_buffer import Undone

_QUICKLY_SYNCED_BYTES = 4 * 1024 * 1024  # Syncing more would hold up the clients.


class Saves:
    def __init__(self, world: World, paths: Paths, recorder: Recorder) -> None:
        self.last_seen = LastSeen(world.disk, paths, recorder.ledger, world.token)
        self._world = world
        self._paths = paths
        self._recorder = recorder
        self._ledger = recorder.ledger

    def must_be_whole(self, board: Board) -> bool:
        """Whether settling half of a save would do harm."""
        may_lack_twins = self.last_seen.differs and board.has_past()
        may_get_results = board.unplaced or self._ledger.lost
        return bool(board.misses_lines() or may_get_results or self._ledger.overtaken or may_lack_twins)

    def settle(self, board: Board, file: QueueFile) -> None:
        ledger, was_saved = self._ledger, self.last_seen.differs
        deleted = self.last_seen.deleted_from(file) if ledger.overtaken or board.has_past() else Counter()
        undone = self._judge(board) if ledger.overtaken else None
        is_save = bool(undone) and (
            was_saved or self._has_lost_our_rewrite(file) or self._is_another_file(file)
        )
        with ledger.together():
            if was_saved or ledger.note(SWAPPED_OUT) is not None:
                self._follow_swap(board, file, may_be_back=not ledger.overtaken)
            if undone:
                deleted -= self._mend(board, undone, is_save)
            self._recorder.entries.spend(board.settle(deleted), board)
            if was_saved:
                self.last_seen.forget()
            if ledger.note(HAS_FIRST) and not board.sheet.count(STATE_OF):
                ledger.set_note(HAS_FIRST, None)
        if ledger.has_unwritten:
            self._recorder.sync()  # Before the user can put one of these lines back.
        if was_saved:
            self.last_seen.remove_strays()

    def _follow_swap(self, board: Board, file: QueueFile, may_be_back: bool) -> None:
        """`git stash` puts another list in the file's place. If the same bytes return, so do their counts."""
        ledger, entries = self._ledger, self._recorder.entries
        if (old := ledger.note(SWAPPED_OUT)) and may_be_back and _starts_as(file, old):
            keys = ledger.lines_of(SWAPPED_OUT)
            logged = [*entries.log.entries(old["log_offset"], ledger.log_end.offset), list(ledger.unlogged)]
            ended = set(keys[old["finished"] :]).intersection(chain.from_iterable(logged))
            ledger.drop([*keys[: old["finished"]], *ended])
            ledger.set_note(SWAPPED_OUT, None)
            board.outdate()
            self._world.say(
                "info", f"{self._paths.shown} is back as it was, so its finished lines stay finished."
            )
        elif (board.unmatched or board.unplaced) and (seen := self.last_seen.is_displaced_by(file)):
            finished, (size, digest, count) = list(Counter(board.unmatched).elements()), seen
            # A list that was all done, and is emptied and filled again, is meant to run again.
            if count > len(finished) or self._recorder.settings.no_rewrite:
                offset = ledger.log_end.offset + len(join_lines(ledger.unlogged))
                swapped = SwappedOut(size=size, digest=digest, finished=len(finished), log_offset=offset)
                ledger.set_note(SWAPPED_OUT, swapped, [*finished, *map(key_of_run, board.unplaced)])

    def _has_lost_our_rewrite(self, file: QueueFile) -> bool:
        """For a save that came before there was time to copy the new file."""
        own = self._ledger.note(OWN_END) if self._ledger.overtaken_keys else None
        if own is None or has_place(file.reader, Place.read(own)):
            return False
        if not file.is_intact(
            file.blocks
        ):  # The save has come since the scan, so the board does not show it.
            raise Stale
        return True

    def _is_another_file(self, file: QueueFile) -> bool:
        """Most editors save into a new file, which an append never makes."""
        known = self._ledger.note(FILE_STAMP)
        is_local = self._world.disk.trust(self._paths.queue).is_local
        return bool(known and is_local and known[0] != file.reader.stamp().inode)

    def _judge(self, board: Board) -> "Undone":
        wanted = {key for change in self._ledger.overtaken for key in change.touched()}
        present = Counter(
            key for _, lines in board.sheet.chunks(STATE_OF) for key in keys_of(lines) if key in wanted
        )
        from teaqueue.core.old_buffer import judge

        return judge(self._ledger.overtaken, present)

    def _mend(self, board: Board, undone: "Undone", was_saved: bool) -> Counter[bytes]:
        """Returns the keys of the lines that it puts back."""
        ledger = self._ledger
        tail_is_cut = ledger.note(TAIL_IS_CUT)
        # One line alone may be an `echo >>`, but not with others that earlier rewrites removed.
        is_tail_back = tail_is_cut is not None and undone.returned.total() > (0 if tail_is_cut else 1)
        if not (was_saved or undone.lacking or is_tail_back):
            # Only an append, so the save is yet to come.
            if undone.appended.added:
                lines, ends = undone.appended.flat()
                ledger.add_change(lines, ends=ends)
            return Counter()
        ledger.forget_changes()
        finished, lacking, said = Counter(board.unmatched), [], []
        for line in undone.lacking:
            finished[key := key_of(line)] -= 1
            if finished[key] < 0:
                lacking.append(line)
        if undone.returned:
            ledger.drop(list(undone.returned.elements()))
            board.outdate()
            said.append(f"{plural(undone.returned.total(), 'finished or cancelled line')} will not run again")
        if lacking:
            ledger.defer(list(map(on_hold, lacking)), as_is=True)
            said.append(
                f"{plural(len(lacking), 'added line')} that it lacked will be put back with hold, for you to take off"
            )
        if said:
            self._world.say(
                "alert",
                f"{self._paths.shown} was saved from a buffer that is older than teaqueue's changes: "
                f"{', and '.join(said)}. Your own edits apply. Reload the file before you edit it again.",
            )
        return Counter(keys_of(lacking))

    def keeps_a_copy(self, board: Board) -> bool:
        return bool(board.has_past() or self._ledger.overtaken)

    def remember(self, board: Board, file: QueueFile) -> bool:
        """Keep what is needed to understand the next save, or a rename. Returns whether there is more to copy."""
        if not self.keeps_a_copy(board):
            return False
        self.note_stamp(file.reader)
        return self.last_seen.catch_up(file)

    def copy_appended(self, offset: int, lines: bytes) -> None:
        """Unless the copy has a new line, deleting its finished twin would look like no change."""
        self.last_seen.extend(offset, lines)
        with contextlib.suppress(OSError):  # The lines are in, so nothing may refuse the add now.
            if self.last_seen.sync():
                self._recorder.sync_unless_routine()  # The copy's name is in the journal.

    def sync_copy_if_quick(self) -> None:
        if self.last_seen.unsynced_bytes <= _QUICKLY_SYNCED_BYTES:
            with contextlib.suppress(OSError):  # The journal meets the same trouble, and reports it.
                self.last_seen.sync()

    def note_stamp(self, reader: Reader) -> None:
        with contextlib.suppress(OSError):
            if self._ledger.note(FILE_STAMP) != (current := reader.stamp().likeness):
                self._ledger.set_note(FILE_STAMP, current)


def _starts_as(file: QueueFile, old: SwappedOut) -> bool:
    return file.size >= old["size"] and digest_of(file.reader, 0, old["size"]).hexdigest() == old["digest"]
