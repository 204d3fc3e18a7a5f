"""A queue file that was renamed while it had finished lines in it."""

import contextlib
import os

from teaqueue.core.records import FILE_STAMP
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.world import World
from teaqueue.errors import Refused
from teaqueue.storage.lock import Lock
from teaqueue.storage.paths import Paths


def take_over_counts(world: World, paths: Paths, recorder: Recorder) -> None:
    """For a queue that has no state yet. If it is a neighbour's missing file, that one's entries move here."""
    if recorder.entries.log.size() or (former := _former_name(world, paths)) is None:
        return
    lock = Lock(world.disk, former.in_state("lock"))
    try:
        if not (lock.acquire() if world.disk.keeps_writes else lock.share()):
            raise Refused(
                f"{paths.shown} was {former.shown}, whose server is still running. "
                f"Move the file back, or end that server first: teaqueue stop{former.flags}"
            )
        old = Recorder(world, former, None)
        old.commit(None)
        recorder.ledger.set_checkpoint(
            [key for batch in old.entries.counting() for key in batch], mark=recorder.ledger.log_end
        )
        recorder.ledger.defer_all(old.ledger.deferred)
        recorder.sync()
        with old.ledger.together():
            old.ledger.set_checkpoint(mark=old.ledger.log_end)
            old.ledger.undefer(count=len(old.ledger.deferred))
            old.ledger.set_note(FILE_STAMP, None)
        old.sync()
    finally:
        lock.release()
    world.say("info", f"{paths.shown} was {former.shown}, so the lines that finished there stay finished.")


def _former_name(world: World, paths: Paths) -> Paths | None:
    """A copy can have the same size and time, and a new file can get a deleted one's inode, but hardly all three."""
    disk, stamp = world.disk, world.disk.stamp(paths.queue)
    if stamp is None or not disk.trust(paths.queue).is_local:
        return None
    looking = world.for_a_look()
    for name in disk.names(os.path.dirname(paths.state)):
        former = Paths(os.path.join(os.path.dirname(paths.shown), name))
        if former.folder == paths.folder and disk.stamp(former.queue) is None:
            with contextlib.suppress(OSError, Refused):
                known = Recorder(looking, former, None).ledger.note(FILE_STAMP)
                if known == stamp.likeness:
                    return former
    return None
