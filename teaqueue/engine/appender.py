"""Appending to the queue file: exactly once, and never where another program is writing."""

import contextlib
import os
from collections.abc import Sequence

from teaqueue.core.joined import join_lines
from teaqueue.core.records import APPEND, OWN_END, OWN_GROWTH, AppendIntent, Effects, Place
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.world import World
from teaqueue.engine.writers import Writers
from teaqueue.errors import Busy
from teaqueue.storage.blocks import has_place, is_terminated
from teaqueue.storage.paths import Paths


class Appender:
    def __init__(self, world: World, paths: Paths, recorder: Recorder, writers: Writers) -> None:
        self._disk = world.disk
        self._paths = paths
        self._recorder = recorder
        self._writers = writers
        self._is_own_file = False  # Only our own record says that the file has no writer.

    def append(self, lines: Sequence[bytes], effects: Effects = (), is_request: bool = False) -> None:
        """On disk when this returns. If it raises, nothing was added.

        If it `is_request`, which is sent again until it is confirmed, a single line needs one sync fewer.
        """
        ledger = self._recorder.ledger
        start, lead = self._end()
        # Were the user to delete the last of several lines, recovery would take the append for a torn one.
        is_light = is_request and len(lines) == 1
        ledger.set_note(APPEND, AppendIntent(at=start + len(lead), sequel=effects, light=is_light), lines)
        data = lead + join_lines(lines)
        try:
            self._recorder.sync()
            self._write(data)
        except OSError:
            ledger.set_note(APPEND, None)
            with contextlib.suppress(OSError):
                if (torn := self._read(start, len(data) + 1)) and data.startswith(torn):
                    self._disk.truncate(self._paths.queue, start)
            raise
        if self._is_own_file:
            ledger.set_note(OWN_GROWTH, start + len(data))
        self._close(effects, sync=not is_light)

    def _end(self) -> tuple[int, bytes]:
        """The size, and the newline that the last line needs if it has none."""
        reader = self._disk.open(self._paths.queue)
        if self._writers.will_overwrite(reader):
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

    def _close(self, effects: Effects, sync: bool) -> None:
        with self._recorder.ledger.together():
            self._recorder.ledger.take_effect(effects)
            self._recorder.ledger.set_note(APPEND, None)
        # Once the user may edit the file again, recovery could no longer tell that these lines went in.
        with contextlib.suppress(OSError):
            self._recorder.sync() if sync else self._recorder.flush()

    def may_have_hidden_writer(self) -> bool:
        """Whether a writer that we cannot see might write over an append."""
        reader, self._is_own_file = self._disk.open(self._paths.queue), False
        is_open = self._writers.is_open(reader)
        if is_open is None and (own := self._recorder.ledger.note(OWN_END)):
            end = Place.read(own)
            has_shrunk = reader.stamp().size < (self._recorder.ledger.note(OWN_GROWTH) or 0)
            if end.offset and has_place(reader, end) and not has_shrunk:
                self._is_own_file = True
                return False  # We made this file, and nobody has emptied it since to fill it anew.
        if is_open is False or self._writers.visible(reader):
            return False
        return self._writers.is_open(reader) is not False  # It may have left during the search.

    def create(self) -> None:
        self._disk.append(self._paths.queue, b"", sync=True)
        self._disk.sync_folder(os.path.dirname(self._disk.resolve(self._paths.queue)))

    def recover(self) -> None:
        """Complete an append that a crash cut off."""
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
                self._write(self._end()[1] + data)
            except Busy:
                self._recorder.ledger.defer(self._recorder.ledger.lines_of(APPEND), as_is=True)
        self._close(effects, sync=True)
