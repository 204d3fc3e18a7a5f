"""Remembering our changes to a file that an editor has open, since its next save may undo them."""

from collections.abc import Iterable, Sequence

from teaqueue.core.ledger import Ledger
from teaqueue.core.lines import keys_of, text_of
from teaqueue.core.marks import MARKS_OF, STATE_OF, UNFINISHED, Mark
from teaqueue.core.records import STAGED, Change, Effects, forgetting_changes, overtaking_editor
from teaqueue.core.sheet import Sheet
from teaqueue.engine.edit import Edit
from teaqueue.engine.world import World
from teaqueue.storage.paths import Paths
from teaqueue.storage.queue_file import QueueFile

_SEARCH_SECONDS = 1.0  # A search of all processes is too slow to make for each add.
_SEARCHED_LINES = 8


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

    def remembering_append(self, file: QueueFile | None, lines: Sequence[bytes]) -> Effects:
        if not (self._ledger.overtaken or self.has_one_open()):
            return ()
        change = Change(added=lines)
        # Searching the bytes is many times quicker than splitting them, and most added lines are new.
        if file and (len(lines) > _SEARCHED_LINES or any(map(file.may_contain, map(text_of, lines)))):
            change = change._replace(twins=_copies(file.sheet, STATE_OF, change.touched(), set()))
        return self._stage(change)

    def remembering_rewrite(self, sheet: Sheet, edit: Edit) -> Effects:
        if not self.has_one_open(is_thorough=True):
            return [forgetting_changes()] if self._ledger.overtaken else ()
        leaving = {*edit.remove, *edit.replace}
        removed = [key for _, lines in sheet.chunks(MARKS_OF["done"]) for key in keys_of(lines)]
        removed += keys_of([sheet.line(position) for position in sorted(leaving)])
        change = Change(removed, added=[*edit.prepend, *edit.replace.values(), *edit.append])
        return self._stage(change._replace(twins=_copies(sheet, UNFINISHED, change.touched(), leaving)))

    def _stage(self, change: Change) -> Effects:
        lines, ends = change.flat()
        if not lines:
            return ()
        self._ledger.set_note(STAGED, ends, lines)
        return [overtaking_editor()]


def _copies(sheet: Sheet, marks: Iterable[Mark], keys: set[bytes], left_out: set[int]) -> list[bytes]:
    return [
        key
        for positions, lines in sheet.chunks(marks)
        for position, key in zip(positions, keys_of(lines), strict=True)
        if key in keys and position not in left_out
    ]
