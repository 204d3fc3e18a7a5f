"""Who may open the engine: one server, or while there is none, one verb at a time, or any number that only look."""

import os
import shlex

from teaqueue.engine.follower import missing_queue
from teaqueue.errors import Refused, explain
from teaqueue.storage import state_folder
from teaqueue.storage.disk import Disk
from teaqueue.storage.lock import Lock
from teaqueue.storage.paths import Paths


class AlreadyServed(Refused):
    pass


def check_queue(disk: Disk, paths: Paths) -> bool:
    """Refuse what cannot be a queue, before anything is written beside it. Returns whether it exists."""
    try:
        if not paths.name or os.path.isdir(paths.queue):
            raise Refused(f"{paths.shown} is a folder. Name the queue file in it, such as queue.txt.")
        return state_folder.check_format(disk, paths) is not None or disk.stamp(paths.queue) is not None
    except OSError as error:
        raise Refused(f"cannot read {explain(error)}. Check the path and its permissions.") from None


def prepare_folder(disk: Disk, paths: Paths, may_create: bool = False) -> None:
    if not check_queue(disk, paths):
        if not may_create:
            raise missing_queue(paths)
        if disk.stamp(paths.folder) is None:
            raise Refused(f"the folder of {paths.shown} does not exist. Create it first.")
    state_folder.prepare(disk, paths.state)


def try_lock(lock: Lock) -> bool:
    try:
        return lock.acquire()
    except OSError as error:
        raise Refused(f"cannot write {explain(error)}. Make the folder writable, or use --host.") from None


def foreign_claim(lock: Lock, paths: Paths) -> str | None:
    """What to say if the lock was refused for another host, which may have crashed."""
    if lock.rival is None or lock.rival.host == os.uname().nodename:
        return None
    claims = shlex.quote(paths.state) + "/*lock@*"
    return f"{lock.rival.host} is using {paths.shown}. If it has crashed there, run: rm {claims}"
