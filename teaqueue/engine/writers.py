"""Is somebody in the middle of writing the queue file?"""

import os

from teaqueue.engine.world import World
from teaqueue.storage import state_folder
from teaqueue.storage.blocks import is_terminated
from teaqueue.storage.disk import Reader, Stamp
from teaqueue.storage.paths import Paths

# Where the system cannot tell, a file counts as being written for this long after a change.
QUIET_SECONDS = 0.5
QUIET_SECONDS_MID_LINE = 5.0


class Writers:
    def __init__(self, world: World, paths: Paths) -> None:
        self._world = world
        self._paths = paths
        self._changes: dict[tuple[int, int], tuple[Stamp, float]] = {}

    def spare_folder(self) -> str:
        """A folder of ours on the same file system as the queue file, which a symlink may put elsewhere."""
        disk = self._world.disk
        target_folder, name = os.path.split(disk.resolve(self._paths.queue))
        there, here = disk.stamp(target_folder), disk.stamp(self._paths.state)
        is_elsewhere = there and here and there.device != here.device
        return os.path.join(target_folder, ".teaqueue", name + ".swap") if is_elsewhere else self._paths.state

    def is_open(self, reader: Reader) -> bool | None:
        if not (found := reader.has_writer()):
            return found
        # On NFSv4 every file seems to have a writer, so ask about one that has none.
        disk, folder = self._world.disk, self.spare_folder()
        if not disk.is_writable(os.path.dirname(os.path.dirname(folder))):
            return None
        state_folder.prepare(disk, folder)
        control = os.path.join(folder, ".gitignore")
        return None if disk.stamp(control) is None or disk.open(control).has_writer() else True

    def is_writing(self, reader: Reader) -> bool:
        before, is_open = reader.stamp(), self.is_open(reader)
        if is_open is None:
            quiet = QUIET_SECONDS if is_terminated(reader, before.size) else QUIET_SECONDS_MID_LINE
            return self.quiet_for(before) < quiet
        return is_open or reader.stamp() != before

    def quiet_for(self, stamp: Stamp) -> float:
        now = self._world.clock()
        known, since = self._changes.get(stamp[:2], (None, now))
        if known is None or known[2:4] != stamp[2:4]:
            # A change that we saw happen needs no trust in another host's clock.
            since = now if known else stamp.modified_ns / 1e9
        self._remember(stamp, min(since, now))
        return now - min(since, now)

    def wrote(self, stamp: Stamp, quiet_before: float) -> None:
        """A write of our own does not disturb the quiet."""
        self._remember(stamp, self._world.clock() - quiet_before)

    def _remember(self, stamp: Stamp, since: float) -> None:
        self._changes.pop(stamp[:2], None)
        self._changes[stamp[:2]] = (stamp, since)
        if len(self._changes) > 32:
            del self._changes[next(iter(self._changes))]
