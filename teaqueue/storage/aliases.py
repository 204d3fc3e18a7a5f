"""One state folder for all the names of a file. It stays with the name under which the file was first used."""

import contextlib
import os

from teaqueue.errors import Refused
from teaqueue.storage import state_folder
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths

_POINTER = "known-as"  # In the state folder of a symlink's target: the path of the link that has the state.


def first_name(paths: Paths) -> Paths:
    """The paths under which this queue's state is. Messages still call it what the user did."""
    is_link = os.path.islink(paths.queue)
    target = Paths(os.path.realpath(paths.queue)) if is_link else paths
    found = _pointed_to(target)
    # Format 1 had no pointers, so there a link and its target may each have a state of their own.
    if found is None and is_link and _format(target) and (_is_locked(target) or _format(paths) != 1):
        found = target
    if found is None:
        return paths
    found.shown = paths.shown
    return found


def _format(paths: Paths) -> int | None:
    with contextlib.suppress(OSError):
        return state_folder.check_format(Disk(), paths)
    return None


def _is_locked(paths: Paths) -> bool:
    with contextlib.suppress(OSError):
        return any(name.startswith("server.lock@") for name in os.listdir(paths.state))
    return False


def _pointed_to(target: Paths) -> Paths | None:
    with contextlib.suppress(OSError, ValueError), open(target.in_state(_POINTER), "rb") as pointer:
        link = Paths(os.path.join(target.folder, os.fsdecode(pointer.read(4096).removesuffix(b"\n"))))
        if os.path.realpath(link.queue) == target.queue:  # It may lead elsewhere by now.
            return link
    return None


def leave_pointer(disk: Disk, paths: Paths) -> None:
    """If the queue is a symlink, let the file's other names find its state."""
    if (real := disk.resolve(paths.queue)) == paths.queue or disk.stamp(real) is None:
        return
    target = Paths(real)
    if (known := _pointed_to(target)) is None or known.queue != paths.queue:
        with contextlib.suppress(OSError, Refused):  # Then nobody can keep a second state there either.
            state_folder.prepare(disk, target.state)
            disk.create(
                target.in_state(_POINTER), [os.fsencode(os.path.relpath(paths.queue, target.folder)) + b"\n"]
            )
