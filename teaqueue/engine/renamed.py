"""A queue file that was renamed while it had finished lines in it."""

import contextlib
import dataclasses
import os

from teaqueue.core.records import SIZE_AND_TIME
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.world import World
from teaqueue.errors import Refused, say_nothing
from teaqueue.storage.lock import Lock
from teaqueue.storage.overlay import OverlayDisk
from teaqueue.storage.paths import Paths


def take_over_counts(world: World, paths: Paths, recorder: Recorder) -> None:
    """For a queue that has no state yet. If it is a neighbour's missing file, that one's entries count here."""
    disk, stamp = world.disk, world.disk.stamp(paths.queue)
    if stamp is None or recorder.entries.log.size():
        return
    for name in disk.names(os.path.dirname(paths.state)):
        former = Paths(os.path.join(os.path.dirname(paths.shown), name))
        if former.folder != paths.folder or disk.stamp(former.queue) is not None:
            continue
        old = None
        with contextlib.suppress(OSError, Refused):
            old = Recorder(dataclasses.replace(world, say=say_nothing, disk=OverlayDisk(disk)), former, None)
            old.entries.check_log(None)
        if old and old.ledger.note(SIZE_AND_TIME) == [stamp.size, stamp.modified_ns]:
            lock = Lock(disk, former.in_state("lock"))
            is_free = lock.share()
            lock.release()
            if not is_free:
                raise Refused(
                    f"{paths.shown} was {former.shown}, whose server is still running. "
                    f"Move the file back, or end that server first: teaqueue stop{former.flags}"
                )
            counted = [key for batch in old.entries.counting() for key in batch]
            recorder.ledger.set_checkpoint(counted, mark=recorder.ledger.log_end)
            return
