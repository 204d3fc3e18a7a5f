"""Queue files that a rewrite has replaced, which a writer that opened one earlier may still write to."""

import contextlib
import os
from collections import Counter

from teaqueue.core.counting import without
from teaqueue.core.lines import filled_lines
from teaqueue.core.records import WATCHED, Watch
from teaqueue.engine.appender import Appender
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.world import World
from teaqueue.engine.writers import Writers
from teaqueue.errors import Busy
from teaqueue.storage.blocks import blocks, digest_before
from teaqueue.storage.disk import Reader
from teaqueue.storage.paths import Paths

PREFIX = "swap-"
_SETTLE_SECONDS = 2.0  # Longer than a program takes from finding a file to having it open.
_LATE_SAVE_SECONDS = 10.0  # After this, a change is the user editing previous.txt.
_KEPT_UNSURE = 8  # How many to watch where the system cannot tell that nobody has them open.
_ANY_LENGTH = 1 << 62


def _lines(reader: Reader, start: int, stop: int) -> list[bytes]:
    runs = blocks(reader, start, stop, spare=_ANY_LENGTH)
    return [line for _, _, data in runs for line in filled_lines(data or b"")]


class ReplacedFiles:
    def __init__(
        self, world: World, paths: Paths, recorder: Recorder, writers: Writers, appender: Appender
    ) -> None:
        self._world = world
        self._paths = paths
        self._recorder = recorder
        self._writers = writers
        self._appender = appender
        self._has_writer = False

    def _watched(self) -> dict[str, Watch]:
        return dict(self._recorder.ledger.note(WATCHED) or {})

    def watch(self, path: str, offset: int) -> None:
        """From now on, carry over what arrives in this file past `offset`."""
        digest = digest_before(self._world.disk.open(path), offset)
        entry = Watch(offset=offset, digest=digest, at=self._world.clock())
        self._recorder.ledger.set_note(WATCHED, self._watched() | {os.path.basename(path): entry})

    def whole_lines_end(self, reader: Reader, start: int) -> int:
        stamp = reader.stamp()
        if not self._writers.is_writing(reader) and reader.stamp() == stamp:
            return stamp.size
        return start + reader.read(start, stamp.size - start).rfind(b"\n") + 1

    def missing_from_queue(self, reader: Reader, stop: int) -> list[bytes]:
        """The lines of a save that landed in the old file, beyond those that the queue has."""
        queue = self._world.disk.open(self._paths.queue)
        return next(without([_lines(reader, 0, stop)], Counter(_lines(queue, 0, queue.stamp().size))))

    @property
    def has_writer(self) -> bool:
        """Whether, at the last look, a program was still writing to one."""
        return self._has_writer

    def carry_over(self) -> None:
        self._has_writer = False
        queue = self._world.disk.stamp(self._paths.queue)
        if not (watched := self._watched()) or queue is None:
            return
        folder = self._writers.spare_folder()
        for age_rank, name in enumerate(reversed(watched)):
            path = os.path.join(folder, name)
            stamp = self._world.disk.stamp(path)
            with contextlib.suppress(Busy):
                # It is the queue itself if the user has moved previous.txt back.
                if (
                    stamp is None
                    or (stamp.same_file(queue) and self._writers.is_local(queue))
                    or self._carry_over(name, self._world.disk.open(path), age_rank)
                ):
                    left = {other: entry for other, entry in self._watched().items() if other != name}
                    self._recorder.ledger.set_note(WATCHED, left or None)
                    self._recorder.sync()
                    self._world.disk.remove(path)

    def _carry_over(self, name: str, reader: Reader, age_rank: int) -> bool:
        """Returns whether the file needs no more watching."""
        entry = self._watched()[name]
        age, start = self._world.clock() - entry["at"], entry["offset"]
        is_open = self._writers.is_open(reader)
        self._has_writer |= bool(is_open)
        was_saved_over = digest_before(reader, start) != entry["digest"]
        # A save that came in time counts although we were stopped. The file's clock may be another host's.
        if was_saved_over and min(age, reader.stamp().modified_ns / 1e9 - entry["at"]) > _LATE_SAVE_SECONDS:
            return True
        if was_saved_over or reader.stamp().size > start:
            stop = self.whole_lines_end(reader, 0 if was_saved_over else start)
            lines = self.missing_from_queue(reader, stop) if was_saved_over else _lines(reader, start, stop)
            # It goes to the end of the list, since a file with a live writer must be the last to be given up.
            value = {other: known for other, known in self._watched().items() if other != name} | {
                name: Watch(offset=stop, digest=digest_before(reader, stop), at=entry["at"])
            }
            if lines:
                self._appender.append(lines, [WATCHED.becoming(value)])
            elif stop != start:
                self._recorder.ledger.set_note(WATCHED, value)
            return False
        if is_open is None:
            is_open = age_rank < _KEPT_UNSURE or bool(self._writers.visible(reader))
        return abs(age) > _SETTLE_SECONDS and not is_open

    def remove_strays(self) -> None:
        """Delete what unfinished rewrites left behind. The journal must be synced first."""
        folder, watched = self._writers.spare_folder(), self._watched()
        with contextlib.suppress(FileNotFoundError):
            for name in self._world.disk.names(folder):
                if name.startswith(PREFIX) and name not in watched:
                    self._world.disk.remove(os.path.join(folder, name))
