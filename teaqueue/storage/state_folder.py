"""Creating .teaqueue/NAME/, and telling which queue and format it belongs to."""

import errno
import os
from collections.abc import Mapping
from typing import Any

from teaqueue.errors import Refused, explain
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths

FORMAT = 3


def prepare(disk: Disk, folder: str) -> None:
    """Create a folder of ours if need be, out of git's sight."""
    ignore = os.path.join(folder, ".gitignore")
    try:
        if disk.stamp(ignore) is None:
            disk.make_folder(folder)
            parent = os.path.dirname(folder)
            disk.sync_folder(parent)
            disk.sync_folder(os.path.dirname(parent))
            disk.create(ignore, [b"*"])
            _check_appending(disk, ignore)
    except OSError as error:
        raise Refused(
            f"cannot create {folder} ({explain(error)}). Make the folder writable, or move the queue to one that is."
        ) from None


def _check_appending(disk: Disk, path: str) -> None:
    try:
        disk.append(path, b"\n", sync=False)
    except OSError as error:
        disk.remove(path)
        if error.errno not in (errno.ESPIPE, errno.EPERM, errno.ENOTSUP):
            raise
        raise Refused(
            f"the file system of {os.path.dirname(path)} cannot append to a file. Keep the queue on another, "
            "or mount this one with a write cache (for rclone, --vfs-cache-mode writes)."
        ) from None


def check_format(disk: Disk, paths: Paths) -> int | None:
    """The folder's format, 0 if that is unreadable, or None if it was never used. Refuses one newer than ours."""
    try:
        text = disk.open(paths.in_state("format")).read(0, 18).strip()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if text.isdigit() and int(text) > FORMAT:
        raise Refused(
            f"{paths.state} has format {int(text)}, and this teaqueue knows only format {FORMAT}. Upgrade teaqueue."
        )
    return int(text) if text.isdigit() else 0


def mark_format(disk: Disk, paths: Paths) -> None:
    disk.create(paths.in_state("format"), [b"%d\n" % FORMAT])
    disk.sync_folder(paths.state)


def home(disk: Disk, paths: Paths) -> dict[str, Any]:
    """Where the folder is. Through FUSE, an inode number may be another file's after the next mount."""
    stamp = disk.stamp(paths.state) if disk.trust(paths.state).is_direct else None
    return {"path": disk.current(paths.state), "inode": stamp and stamp.inode}


def is_home(disk: Disk, paths: Paths, recorded: Mapping[str, Any]) -> bool:
    """False for a copy. A move keeps the inode, and a file system with unstable inodes keeps the path."""
    return any(value and recorded.get(name) == value for name, value in home(disk, paths).items())
