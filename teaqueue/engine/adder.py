"""Putting lines into the queue file: now if that is safe, and otherwise from the journal when it is."""

from collections.abc import Sequence
from itertools import compress, takewhile
from typing import NamedTuple

from teaqueue.core.board import Board, name_of
from teaqueue.core.clock import is_within
from teaqueue.core.joined import Joined, join_lines
from teaqueue.core.lines import fresh_id, key_of, keys_of, split_lines, split_options, with_options
from teaqueue.core.marks import UNFINISHED
from teaqueue.core.records import Addition, Effects, remembering_requests, undeferring
from teaqueue.core.sheet import Stale
from teaqueue.core.text import check_encoding
from teaqueue.engine.appender import NOBODY, Appender, Askers
from teaqueue.engine.edit import Edit
from teaqueue.engine.editors import Editors
from teaqueue.engine.follower import Follower
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.replacing import any_has_a_name, namesakes, plan_replacements
from teaqueue.engine.rewriter import Rewriter
from teaqueue.engine.world import World
from teaqueue.engine.writers import Writers
from teaqueue.errors import Busy, Refused
from teaqueue.storage.blocks import blocks
from teaqueue.storage.paths import Paths

_PATIENCE_SECONDS = 2.0  # Then an add that needs a rewrite stops waiting for a writer that only appends.


class Added(NamedTuple):
    added: int
    replaced: int
    skipped: int
    lines: Sequence[bytes]  # As they were written, or as given if they were skipped.
    is_earlier: bool = False  # They went in before this request, or were there already.


class Adder:
    def __init__(
        self,
        world: World,
        paths: Paths,
        recorder: Recorder,
        follower: Follower,
        writers: Writers,
        appender: Appender,
        rewriter: Rewriter,
        editors: Editors,
    ) -> None:
        self._world = world
        self._paths = paths
        self._recorder = recorder
        self._ledger = recorder.ledger
        self._follower = follower
        self._writers = writers
        self._appender = appender
        self._rewriter = rewriter
        self._editors = editors

    def add(self, addition: Addition, askers: Askers) -> Added:
        """On disk when this returns: in the queue file, or while a writer is in the way, in the journal."""
        request_ids = list(askers.request_ids)
        if request_ids and request_ids[0] in self._ledger.requests:  # The reply to it was lost.
            return Added(len(addition.lines), 0, 0, addition.lines, is_earlier=True)
        self.prepare_file()
        self.catch_up()
        effects = [remembering_requests(request_ids)] if request_ids else []
        if not self._ledger.deferred:
            try:
                return self._put_in(addition, effects, askers)
            except Stale:
                self._follower.outdate()
            except Busy:
                pass
        return self._defer(addition, request_ids, effects)

    def prepare_file(self) -> None:
        disk, paths, follower = self._world.disk, self._paths, self._follower
        if disk.stamp(paths.queue) is None:
            if follower.is_loaded:
                follower.follow()
                if not follower.is_gone:
                    raise Busy(f"{paths.shown} is being saved. Try again in a moment.")
                if not follower.file.reader.is_deleted():  # It was moved, and a new file would be in its way.
                    raise Refused(follower.problem)
            self._appender.create()
        if not disk.is_writable(paths.queue):
            raise Refused(f"{paths.shown} is read-only. Make it writable to add lines.")

    def _defer(self, addition: Addition, request_ids: list[str], effects: Effects) -> Added:
        ledger, lines = self._ledger, addition.lines
        if addition.front:
            self._rewriter.refuse_if_impossible()
        if addition.unique or self._recorder.settings.unique:
            self._follower.follow()
        if self._follower.is_loaded and not addition.as_is:  # As far as can be told now.
            lines = self._only_new(lines) if addition.unique else self._unskippable(lines)
        if lines:
            with ledger.together():
                ledger.defer(
                    lines,
                    front=addition.front,
                    unique=addition.unique,
                    at=self._world.clock(),
                    as_is=addition.as_is,
                )
                ledger.take_effect(effects)
            try:
                self._recorder.sync()
            except OSError:
                ledger.take_back_deferred(ids=request_ids)
                raise
        return Added(
            len(lines),
            0,
            len(addition.lines) - len(lines),
            lines or self._in_place_of(addition),
            is_earlier=not lines,
        )

    def catch_up(self) -> None:
        """Put in the deferred lines, in their order, as far as that is safe now."""
        disk, deferred = self._world.disk, self._ledger.deferred
        while deferred and disk.stamp(self._paths.queue):
            if self._writers.will_overwrite(disk.open(self._paths.queue)):
                return
            plain = list(takewhile(_is_plain, deferred))
            addition = (
                Addition(Joined(b"".join(join_lines(each.lines) for each in plain))) if plain else deferred[0]
            )
            count, first = len(plain) or 1, deferred[0]
            is_overdue = not is_within(_PATIENCE_SECONDS, first.at, self._world.clock())
            try:
                try:
                    self._put_in(addition, [undeferring(count)], despite_writers=is_overdue)
                except Busy:
                    raise
                except Refused:  # The file cannot be rewritten after all, but the lines were promised.
                    self._put_in(Addition(addition.lines, as_is=True), [undeferring(count)])
            except (Refused, Stale):
                return
            if deferred and deferred[0] is first:  # All were skipped, so nothing was written.
                self._ledger.undefer(count=count)

    def _put_in(
        self,
        addition: Addition,
        effects: Effects,
        askers: Askers = NOBODY,
        despite_writers: bool = False,
    ) -> Added:
        lines, front, unique, _, as_is = addition
        is_put_back = as_is and bool(self._ledger.deferred)
        has_names = not (as_is or unique) and any_has_a_name(join_lines(lines), askers.request_ids)
        board = self._board(bool(unique or front or has_names or self._recorder.settings.unique))
        edit = Edit()
        if board and not as_is:
            lines = self._only_new(lines, count_deferred=False) if unique else lines
            lines = plan_replacements(self._follower.scheduler, lines, edit) if has_names else lines
            if not unique:
                lines = self._unskippable(lines)
                self._make_replacements_unskippable(edit)
            self._ensure_own_run(board, lines)
        replacements = list(edit.replace.values())
        if front:
            edit.prepend, edit.remove, edit.replace = (
                [*replacements, *lines],
                [*edit.remove, *edit.replace],
                {},
            )
        elif (
            board and not edit.remove and all(board.sheet.line(p) == line for p, line in edit.replace.items())
        ):
            edit.replace = {}
        if edit:
            edit.append = [] if front else lines
            self._rewriter.rewrite(edit, effects, despite_writers)
        elif lines:
            self._append(board, lines, effects, askers, is_put_back)
        skipped = len(addition.lines) - len(lines) - len(replacements)
        written = [*replacements, *lines] if replacements else lines
        return Added(
            len(lines),
            len(replacements),
            skipped,
            written or self._in_place_of(addition),
            is_earlier=not written,
        )

    def _append(
        self, board: Board | None, lines: Sequence[bytes], effects: Effects, askers: Askers, is_put_back: bool
    ) -> None:
        file = self._follower.file if board else None
        remembering = self._editors.remembering_append(file, lines, is_put_back)
        saves = self._follower.saves
        if (
            may_have_past_twin := board is not None
            and saves.keeps_a_copy(board)
            and not askers.have_named(lines)
        ):
            self._follower.finish_copy()
        opened = self._appender.open()
        # A writer that we cannot see keeps the old file, so it cannot write over lines that go into a new one.
        if (
            not is_put_back
            and self._appender.may_have_hidden_writer(opened)
            and not self._rewriter.obstacle()
        ):
            if self._append_by_rewrite(lines, effects):
                return
            opened = self._appender.open()
        # If an editor saves over the line, only the record of the append shows that it was confirmed.
        self._appender.append(
            lines,
            [*effects, *remembering],
            NOBODY if remembering else askers,
            opened,
            saves.copy_appended if may_have_past_twin else None,
        )

    def _append_by_rewrite(self, lines: Sequence[bytes], effects: Effects) -> bool:
        """False if the file cannot be replaced."""
        self._board(is_needed=True)
        try:
            self._rewriter.rewrite(Edit(append=lines), effects, despite_writers=True)
        except Busy:
            raise
        except Refused:
            return False
        return True

    def _board(self, is_needed: bool) -> Board | None:
        ledger, follower = self._ledger, self._follower
        has_past = self._recorder.entries.are_any() or ledger.leases or ledger.overtaken or ledger.dropped
        if not (is_needed or follower.is_loaded or has_past or self._editors.has_one_open()):
            # With nothing to count, the queue need not be read.
            reader = self._world.disk.open(self._paths.queue)
            for _, _, data in blocks(reader, 0, reader.stamp().size):
                check_encoding(data or b"", self._paths.shown, is_start=True)
                break
            return None
        if not (board := follower.current_board()).is_settled:
            raise Busy(f"another program is refilling {self._paths.shown}. Try again when it ends.")
        return board

    def _keys_as_served(self, lines: Sequence[bytes]) -> list[bytes]:
        return keys_of(
            split_lines(join_lines(lines), trim=True) if self._recorder.settings.trim else list(lines)
        )

    def _are_new(self, lines: Sequence[bytes], count_deferred: bool) -> list[bool]:
        """For each line, whether it is in neither file nor earlier in this list."""
        fresh = list(dict.fromkeys(keys := self._keys_as_served(lines)))
        for known in (self._recorder.entries.logged(), self._follower.board.keys.current()):
            fresh = list(compress(fresh, known.lacks(fresh)))
        unclaimed = dict.fromkeys(fresh, True)
        for addition in self._ledger.deferred if count_deferred else ():
            unclaimed |= dict.fromkeys(self._keys_as_served(addition.lines), False)
        return [unclaimed.pop(key, False) for key in keys]

    def _only_new(self, lines: Sequence[bytes], count_deferred: bool = True) -> list[bytes]:
        """Nor does one of them replace a line that has its id."""
        fresh = list(compress(lines, self._are_new(lines, count_deferred)))
        if not any_has_a_name(join_lines(fresh)):
            return fresh
        taken = dict.fromkeys(self._namesakes(fresh, count_deferred), False)
        free = dict.fromkeys(map(name_of, fresh), True) | taken
        return [line for line in fresh if not (name := name_of(line)) or free.pop(name, False)]

    def _namesakes(self, lines: Sequence[bytes], count_deferred: bool = True) -> dict[bytes, bytes]:
        deferred = (line for each in self._ledger.deferred if count_deferred for line in each.lines)
        return {name_of(line): line for line in deferred} | namesakes(self._follower.board, lines)

    def _in_place_of(self, addition: Addition) -> Sequence[bytes]:
        """For an addition that was all skipped: the line that its caller's item should follow."""
        if not (addition.unique and len(addition.lines) == 1 and (name := name_of(addition.lines[0]))):
            return addition.lines
        return [self._namesakes(addition.lines).get(name, addition.lines[0])]

    def _unskippable(self, lines: Sequence[bytes]) -> Sequence[bytes]:
        """So that the server's --unique does not skip a line that the user has asked for again."""
        if not self._recorder.settings.unique:
            return lines
        pairs = zip(lines, self._are_new(lines, count_deferred=False), strict=True)
        return [line if is_new else self._with_fresh_id(line) for line, is_new in pairs]

    def _make_replacements_unskippable(self, edit: Edit) -> None:
        for position, line in edit.replace.items() if self._recorder.settings.unique else ():
            if not all(self._recorder.entries.logged().lacks([key_of(line)])):
                edit.replace[position] = self._with_fresh_id(line)

    def _with_fresh_id(self, line: bytes) -> bytes:
        _, line_id, options = split_options(line)
        if options.cron:  # Each firing has an id of its own already.
            return line
        return with_options(line, id=fresh_id(line_id, self._world.token()))

    def _ensure_own_run(self, board: Board, lines: Sequence[bytes]) -> None:
        """A run that began before the line was added must not count for it."""
        if board.unplaced or self._ledger.lost:
            keys = set(self._keys_as_served(lines))
            board.detach_unplaced(keys)
            lost = keys & self._ledger.lost.keys()
            for _, chunk in board.sheet.chunks(UNFINISHED if lost else ()):
                lost.difference_update(keys_of(chunk))  # A late result will count for that copy.
            self._follower.scheduler.close_lost(lost)


def _is_plain(addition: Addition) -> bool:
    return not (
        addition.front or addition.unique or addition.as_is or any_has_a_name(join_lines(addition.lines))
    )
