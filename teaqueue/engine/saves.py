"""What a save means, once it is whole: which lines the user has deleted, and which an old buffer has changed."""

import contextlib
from collections import Counter

from teaqueue.core import old_buffer
from teaqueue.core.board import Board
from teaqueue.core.lines import key_of, keys_of, on_hold
from teaqueue.core.marks import STATE_OF
from teaqueue.core.records import HAS_FIRST, OWN_END, SIZE_AND_TIME, Place
from teaqueue.core.values import plural
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.world import World
from teaqueue.storage.blocks import has_place
from teaqueue.storage.last_seen import LastSeen
from teaqueue.storage.paths import Paths
from teaqueue.storage.queue_file import QueueFile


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
        return bool(board.misses_lines() or board.unplaced or self._ledger.overtaken or may_lack_twins)

    def settle(self, board: Board, file: QueueFile) -> None:
        ledger, was_saved = self._ledger, self.last_seen.differs
        deleted = self.last_seen.deleted_from(file) if ledger.overtaken or board.has_past() else Counter()
        undone = self._judge(board) if ledger.overtaken else None
        with ledger.together():
            if undone:
                deleted -= self._mend(board, undone, was_saved or self._has_lost_our_rewrite(file))
            self._recorder.entries.spend(board.settle(deleted), board)
            if was_saved:
                self.last_seen.forget()
            if ledger.note(HAS_FIRST) and not board.sheet.count(STATE_OF):
                ledger.set_note(HAS_FIRST, None)
        if ledger.has_unwritten:
            self._recorder.sync()  # Before the user can put one of these lines back.
        if was_saved:
            self.last_seen.remove_strays()

    def _has_lost_our_rewrite(self, file: QueueFile) -> bool:
        """For a save that came before there was time to copy the new file."""
        own = self._ledger.note(OWN_END) if self._ledger.overtaken_keys else None
        return own is not None and not has_place(file.reader, Place.read(own))

    def _judge(self, board: Board) -> old_buffer.Undone:
        wanted = {key for change in self._ledger.overtaken for key in change.touched()}
        present = Counter(
            key for _, lines in board.sheet.chunks(STATE_OF) for key in keys_of(lines) if key in wanted
        )
        return old_buffer.judge(self._ledger.overtaken, present)

    def _mend(self, board: Board, undone: old_buffer.Undone, was_saved: bool) -> Counter[bytes]:
        """Returns the keys of the lines that it puts back."""
        ledger = self._ledger
        if not (
            was_saved or undone.returned or undone.lacking
        ):  # Only an append, so the save is yet to come.
            if undone.retyped.added:
                lines, ends = undone.retyped.flat()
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
            said.append(f"{plural(len(lacking), 'added line')} that it lacked will be put back, on hold")
        if said:
            self._world.say(
                "alert",
                f"{self._paths.shown} was saved from a buffer that is older than teaqueue's changes: "
                f"{', and '.join(said)}. Your own edits apply. Reload the file before you edit it again.",
            )
        return Counter(keys_of(lacking))

    def remember(self, board: Board, file: QueueFile, most_bytes: int) -> bool:
        """Keep what is needed to understand the next save, or a rename. Returns whether there is more to copy."""
        if not (board.has_past() or self._ledger.overtaken):
            return False
        with contextlib.suppress(OSError):
            stamp = file.reader.stamp()
            if self._ledger.note(SIZE_AND_TIME) != (current := [stamp.size, stamp.modified_ns]):
                self._ledger.set_note(SIZE_AND_TIME, current)
        return self.last_seen.catch_up(file, most_bytes)
