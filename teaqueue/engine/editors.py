"""Remembering our changes to a file that an editor has open, since its next save may undo them."""

from collections.abc import Iterable, Sequence

from stringzilla import contains

from teaqueue.core.ledger import Ledger
from teaqueue.core.lines import filled_lines, key_of, keys_of, text_of
from teaqueue.core.marks import BLANK, MARKS_OF, STATE_OF, UNFINISHED, Mark
from teaqueue.core.records import STAGED, TAIL_IS_CUT, Change, Effects, forgetting_changes, overtaking_editor
from teaqueue.core.sheet import Sheet
from teaqueue.engine.edit import Edit
from teaqueue.engine.world import World
from teaqueue.storage.paths import Paths
from teaqueue.storage.queue_file import QueueFile

_SEARCH_SECONDS = 1.0  # A search of all processes is too slow to make for each add.
_SEARCHED_LINES = 32


class Editors:
    def __init__(self, world: World, paths: Paths, ledger: Ledger) -> None:
        self._world = world
        self._paths = paths
        self._ledger = ledger
        self._searched_in_vain_at: float | None = None

    def has_one_open(self, is_thorough: bool = False) -> bool:
        now, last = self._world.clock(), self._searched_in_vain_at
        is_thorough = is_thorough or last is None or not 0 <= now - last < _SEARCH_SECONDS
        is_found = self._world.has_editor(self._world.disk.current(self._paths.queue), is_thorough)
        if is_thorough:
            self._searched_in_vain_at = None if is_found else now
        return is_found

    def remembering_append(
        self, file: QueueFile | None, lines: Sequence[bytes], is_put_back: bool
    ) -> Effects:
        """What is put back begins no new memory, or the user could never delete it in the editor."""
        if not (self._ledger.overtaken or (not is_put_back and self.has_one_open())):
            return ()
        change = Change(added=lines)
        return self._stage(change._replace(twins=_twins_in(file, change.touched())) if file else change)

    def remembering_rewrite(self, sheet: Sheet, edit: Edit) -> Effects:
        if not self.has_one_open(is_thorough=True):
            return [forgetting_changes()] if self._ledger.overtaken else ()
        leaving = {*edit.remove, *edit.replace}
        removed = [key for _, lines in sheet.chunks(MARKS_OF["done"]) for key in keys_of(lines)]
        removed += keys_of([sheet.line(position) for position in sorted(leaving)])
        change = Change(
            removed, added=[*edit.prepend, *edit.replace.values(), *edit.insert.values(), *edit.append]
        )
        effects = self._stage(change._replace(twins=_copies(sheet, UNFINISHED, change.touched(), leaving)))
        last = len(sheet.marks.rstrip(bytes([BLANK]))) - 1
        if last in leaving:
            return [*effects, TAIL_IS_CUT.becoming(True)]
        # If only a twin of the last line goes, the new file may still be the start of the old.
        if removed and key_of(sheet.line(last)) in removed:
            # One finished line that comes back at the end is more likely from `echo >>`, and in doubt we repeat.
            is_first = not self._ledger.dropped and self._ledger.note(TAIL_IS_CUT) is None
            return [*effects, TAIL_IS_CUT.becoming(len(removed) > 1 or not is_first)]
        return effects

    def _stage(self, change: Change) -> Effects:
        lines, ends = change.flat()
        if not lines:
            return ()
        self._ledger.set_note(STAGED, ends, lines)
        return [overtaking_editor()]


def _twins_in(file: QueueFile, keys: set[bytes]) -> list[bytes]:
    from teaqueue.engine.selection import may_have_text

    if len(keys) > _SEARCHED_LINES or file.sheet.trim:
        return _copies(file.sheet, STATE_OF, keys, set())
    # Searching the bytes is many times quicker than splitting them, and most added lines are new.
    texts, twins = list(map(text_of, keys)), []
    for block in file.blocks:
        data = b"" if block.too_long else file.data(block)
        if any(may_have_text(data, text) for text in texts if contains(data, text)):
            twins += [key for key in keys_of(filled_lines(data)) if key in keys]
    return twins


def _copies(sheet: Sheet, marks: Iterable[Mark], keys: set[bytes], left_out: set[int]) -> list[bytes]:
    return [
        key
        for positions, lines in sheet.chunks(marks)
        for position, key in zip(positions, keys_of(lines), strict=True)
        if key in keys and position not in left_out
    ]
