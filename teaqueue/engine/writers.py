"""Is somebody in the middle of writing the queue file?"""

import os

from teaqueue.core.clock import is_within
from teaqueue.engine.world import World
from teaqueue.storage.blocks import is_terminated
from teaqueue.storage.disk import Reader, Stamp
from teaqueue.storage.paths import Paths

# Where the system cannot tell, a file counts as being written for this long after a change.
QUIET_SECONDS = 0.5
QUIET_SECONDS_MID_LINE = 5.0
_SEARCH_SECONDS = 0.25  # A writer that was found is taken to be there for this long.


class Writers:
    def __init__(self, world: World, paths: Paths) -> None:
        self._world = world
        self._paths = paths
        self._changes: dict[tuple[int, int], tuple[Stamp, float]] = {}
        self._local_devices: dict[int, bool] = {}
        # The last one: its file, time and findings.
        self._search: tuple[Stamp, float, list[bool]] | None = None
        self._own_append: tuple[Stamp, Stamp] | None = None  # The file before and after our latest.

    def spare_folder(self) -> str:
        """A folder of ours on the same file system as the queue file, which a symlink may put elsewhere."""
        disk = self._world.disk
        target_folder, name = os.path.split(disk.resolve(self._paths.queue))
        there, here = disk.stamp(target_folder), disk.stamp(self._paths.state)
        is_elsewhere = there and here and there.device != here.device
        return os.path.join(target_folder, ".teaqueue", name + ".swap") if is_elsewhere else self._paths.state

    def is_local(self, stamp: Stamp) -> bool:
        """For the queue file, or one in the spare folder."""
        if stamp.device not in self._local_devices:
            self._local_devices[stamp.device] = self._world.disk.trust(self._paths.queue).is_local
        return self._local_devices[stamp.device]

    def is_open(self, reader: Reader) -> bool | None:
        """None where the system cannot tell. A lease does not see a writer on another mount or host."""
        return reader.has_writer() if self.is_local(reader.stamp()) else None

    def visible(self, reader: Reader) -> list[bool]:
        """For each writer that a search of this host's processes finds, whether it only appends."""
        stamp, now = reader.stamp(), self._world.clock()
        if self._search:
            known, at, found = self._search
            has_only_grown = stamp.same_file(known) and stamp.size >= known.size
            if (found and has_only_grown and is_within(_SEARCH_SECONDS, at, now)) or (
                not found and stamp == known
            ):
                return found
        self._search = (stamp, now, reader.visible_writers())
        return self._search[2]

    def is_writing(self, reader: Reader) -> bool:
        before, is_open = reader.stamp(), self.is_open(reader)
        if is_open is None:
            quiet = QUIET_SECONDS if is_terminated(reader, before.size) else QUIET_SECONDS_MID_LINE
            return self.quiet_for(before) < quiet or bool(self.visible(reader))
        return is_open or reader.stamp() != before

    def will_overwrite(self, reader: Reader) -> bool:
        """Whether a writer such as `find > queue.txt` would write over whatever is appended now."""
        return self.is_open(reader) is not False and not all(self.visible(reader))

    def quiet_for(self, stamp: Stamp) -> float:
        now = self._world.clock()
        known, since = self._changes.get(stamp[:2], (None, now))
        # Elsewhere a new time alone may mean nothing: rclone gives one to each new reader of a cached file.
        is_touched = known and known.modified_ns != stamp.modified_ns and self.is_local(stamp)
        if known is None or known.size != stamp.size or is_touched:
            # A change that we saw happen needs no trust in another host's clock.
            since = now if known else stamp.modified_ns / 1e9
        self._remember(stamp, min(since, now))
        return now - min(since, now)

    def wrote(self, before: Stamp, stamp: Stamp, quiet_before: float) -> None:
        """A write of our own does not disturb the quiet, and calls for no new search."""
        if self._search and self._search[0] == before and not self._search[2]:
            self._search = (stamp, *self._search[1:])
        self._remember(stamp, self._world.clock() - quiet_before)
        self._own_append = (before, stamp) if stamp.same_file(before) else None

    def is_own_append(self, before: Stamp | None, stamp: Stamp) -> bool:
        """Whether that is all that happened, and every reader of the file has it."""
        return self._own_append == (before, stamp) and self.is_local(stamp) and self._world.disk.keeps_writes

    def _remember(self, stamp: Stamp, since: float) -> None:
        self._changes.pop(stamp[:2], None)
        self._changes[stamp[:2]] = (stamp, since)
        if len(self._changes) > 32:
            del self._changes[next(iter(self._changes))]
