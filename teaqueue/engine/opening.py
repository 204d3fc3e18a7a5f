"""Who may open the engine: one server, or while there is none, one verb at a time."""

import os

from teaqueue.engine.follower import missing_queue
from teaqueue.engine.world import World
from teaqueue.errors import Refused, explain
from teaqueue.storage import state_folder
from teaqueue.storage.lock import Lock
from teaqueue.storage.paths import Paths


def prepare_folder(world: World, paths: Paths, may_create: bool = False) -> None:
    """Refuse what cannot be a queue before anything is written beside it."""
    disk = world.disk
    try:
        if not paths.name or os.path.isdir(paths.queue):
            raise Refused(f"{paths.shown} is a folder. Name the queue file in it, such as queue.txt.")
        if not state_folder.check_format(disk, paths) and disk.stamp(paths.queue) is None:
            if not may_create:
                raise missing_queue(paths)
            if disk.stamp(paths.folder) is None:
                raise Refused(f"the folder of {paths.shown} does not exist. Create it first.")
    except OSError as error:
        raise Refused(f"cannot read {explain(error)}. Check the path and its permissions.") from None
    state_folder.prepare(disk, paths.state)


def try_lock(paths: Paths, name: str) -> tuple[Lock, bool]:
    lock = Lock(paths.in_state(name))
    try:
        return lock, lock.acquire()
    except OSError as error:
        raise Refused(f"cannot write {explain(error)}. Make the folder writable, or use --host.") from None
