"""Appending to the queue file: exactly once, and never where another program is writing."""

import contextlib
import os
from collections.abc import Callable, Sequence

from teaqueue.core.fields import Fields
from teaqueue.core.joined import join_lines
from teaqueue.core.records import APPEND, BARE_APPENDS, OWN_END, OWN_VERSION, AppendIntent, Effects, Place
from teaqueue.core.text import encode
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.world import World
from teaqueue.engine.writers import Writers
from teaqueue.errors import Busy
from teaqueue.storage.blocks import has_place, is_terminated
from teaqueue.storage.disk import Reader
from teaqueue.storage.paths import Paths

_SECTOR_BYTES = 512  # A disk writes so many whole or not at all.


class Askers(Fields):
    """Those who have asked for an add, and ask again until it is confirmed."""

    request_ids: Sequence[str] = ()
    are_local: bool = False  # They are on this host, so none of them outlives a power cut.

    def have_named(self, lines: Sequence[bytes]) -> bool:
        """Whether each line has the name of its request as its id, and so can have no twin."""
        body = join_lines(lines)
        return sum(encode(f" id={name}") in body for name in self.request_ids) == len(lines)


NOBODY = Askers()


class Opened(Fields):
    """The queue file, just before an append."""

    reader: Reader
    is_open: bool | None  # For writing, by anybody. None where the system cannot tell.
    is_own: bool  # Where it cannot: we made this file, and nobody else has written to it since.


class Appender:
    def __init__(self, world: World, paths: Paths, recorder: Recorder, writers: Writers) -> None:
        self._disk = world.disk
        self._paths = paths
        self._recorder = recorder
        self._writers = writers

    def open(self) -> Opened:
        reader = self._disk.open(self._paths.queue)
        is_open = self._writers.is_open(reader)
        return Opened(reader, is_open, is_open is None and self._is_own(reader))

    def append(
        self,
        lines: Sequence[bytes],
        effects: Effects = (),
        askers: Askers = NOBODY,
        opened: Opened | None = None,
        on_written: Callable[[int, bytes], None] | None = None,
    ) -> None:
        """On disk when this returns. If it raises, nothing was added. docs/architecture.md has light and bare."""
        ledger, opened = self._recorder.ledger, opened or self.open()
        start, lead = self._end(opened)
        data = lead + join_lines(lines)
        # Were the user to delete the last of several lines, recovery would take the append for a torn one.
        is_light = bool(askers.request_ids) and len(lines) == 1
        # If a power cut can neither tear it nor leave anybody to ask again, the intent is only for a kill.
        fits_a_sector = start % _SECTOR_BYTES + len(data) <= _SECTOR_BYTES
        is_bare = is_light and askers.are_local and opened.is_open is False and fits_a_sector and not lead
        if is_bare and not ledger.note(BARE_APPENDS):
            ledger.set_note(BARE_APPENDS, True)
        ledger.set_note(APPEND, AppendIntent(at=start + len(lead), sequel=effects, light=is_light), lines)
        try:
            if is_bare:
                self._recorder.sync_unless_routine()
            else:
                self._recorder.sync()
            self._write(data)
        except OSError:
            ledger.set_note(APPEND, None)
            with contextlib.suppress(OSError):
                if (torn := self._read(start, len(data) + 1)) and data.startswith(torn):
                    self._disk.truncate(self._paths.queue, start)
            raise
        if on_written:  # Before any record says that the request is done.
            on_written(start, data)
        if (
            opened.is_own
            and (stamp := self._disk.stamp(self._paths.queue))
            and stamp.size == start + len(data)
        ):
            ledger.set_note(OWN_VERSION, list(stamp.version))
        self._close(effects)
        if not is_light:
            self._sync_closing()

    def _end(self, opened: Opened) -> tuple[int, bytes]:
        """The size, and the newline that the last line needs if it has none."""
        reader = opened.reader
        if opened.is_open is not False and self._writers.will_overwrite(reader):
            raise Busy(f"another program is filling {self._paths.shown}. Try again when it ends.")
        size = reader.stamp().size
        if is_terminated(reader, size):
            return size, b""
        if self._writers.is_writing(reader) or reader.stamp().size != size:
            raise Busy(
                f"another program is in the middle of a line of {self._paths.shown}. Try again when it ends."
            )
        return size, b"\n"

    def _read(self, offset: int, size: int) -> bytes:
        return self._disk.open(self._paths.queue).read(offset, size)

    def _write(self, data: bytes) -> None:
        before = self._disk.stamp(self._paths.queue)
        quiet = self._writers.quiet_for(before) if before else 0
        self._disk.append(self._paths.queue, data, sync=True)
        after = self._disk.stamp(self._paths.queue)
        if before and after and after.same_file(before) and after.size == before.size + len(data):
            self._writers.wrote(before, after, quiet)

    def _close(self, effects: Effects) -> None:
        with self._recorder.ledger.together():
            self._recorder.ledger.take_effect(effects)
            self._recorder.ledger.set_note(APPEND, None)

    def _sync_closing(self) -> None:
        """Once the user may edit the file again, recovery could no longer tell that these lines went in."""
        with contextlib.suppress(OSError):
            self._recorder.sync()

    def may_have_hidden_writer(self, opened: Opened) -> bool:
        """Whether a writer that we cannot see might write over an append."""
        if opened.is_open is False or opened.is_own or self._writers.visible(opened.reader):
            return False
        return self._writers.is_open(opened.reader) is not False  # It may have left during the search.

    def _is_own(self, reader: Reader) -> bool:
        if not (own := self._recorder.ledger.note(OWN_END)):
            return False
        end = Place.read(own)
        is_as_we_left_it = list(reader.stamp().version) == self._recorder.ledger.note(OWN_VERSION)
        return bool(end.offset and is_as_we_left_it and has_place(reader, end))

    def create(self) -> None:
        self._disk.append(self._paths.queue, b"", sync=True)
        self._disk.sync_folder(os.path.dirname(self._disk.resolve(self._paths.queue)))

    def recover(self) -> None:
        """Complete an append that a crash cut off."""
        if self._recorder.ledger.note(BARE_APPENDS):
            self._remove_zeros()
            self.end_bare_appends()
        intent = self._recorder.ledger.note(APPEND)
        if intent is None or (stamp := self._disk.stamp(self._paths.queue)) is None:
            return
        self._recorder.sync()  # A killed server may not have, and the intent must outlast what is done about it.
        data = join_lines(self._recorder.ledger.lines_of(APPEND))
        start, effects = intent["at"], intent["sequel"]
        if start and self._read(start - 1, 1) == b"\0":  # Where the newline before the lines was to go.
            start -= 1
        found = self._read(start, max(0, stamp.size - start))
        written = found.rstrip(b"\0")  # A power cut can leave zeros in place of the data.
        if len(written) < len(found) and data.startswith(written):
            self._disk.truncate(self._paths.queue, start + len(written))
        if written and data.startswith(written):
            self._write(data[len(written) :])
        elif b"\n" + data in b"\n" + written:
            self._write(b"")
        elif intent.get("light"):  # It was never confirmed, or the user has deleted or moved it since.
            effects = ()
        else:
            try:
                self._write(self._end(self.open())[1] + data)
            except Busy:
                self._recorder.ledger.defer(self._recorder.ledger.lines_of(APPEND), as_is=True)
        self._close(effects)
        self._sync_closing()

    def end_bare_appends(self) -> None:
        if self._recorder.ledger.note(BARE_APPENDS):
            self._recorder.ledger.set_note(BARE_APPENDS, None)

    def _remove_zeros(self) -> None:
        """A power cut can leave them in place of a line that was not yet confirmed."""
        if stamp := self._disk.stamp(self._paths.queue):
            start = max(0, stamp.size - _SECTOR_BYTES - 1)
            kept = (tail := self._read(start, stamp.size - start)).rstrip(b"\0")
            follows_a_line = kept.endswith(b"\n") or not (kept or start)
            if kept != tail and follows_a_line and b"\0" not in kept:  # Else it may be UTF-16.
                self._disk.truncate(self._paths.queue, start + len(kept))
