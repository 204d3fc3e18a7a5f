"""Creating .teaqueue/NAME/, and telling which queue and format it belongs to."""

import os
from collections.abc import Mapping
from typing import Any

from teaqueue.errors import Refused, explain
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths

FORMAT = 1


def prepare(disk: Disk, folder: str) -> None:
    """Create a folder of ours if need be, out of git's sight."""
    ignore = os.path.join(folder, ".gitignore")
    try:
        if disk.stamp(ignore) is None:
            disk.make_folder(folder)
            parent = os.path.dirname(folder)
            disk.sync_folder(parent)
            disk.sync_folder(os.path.dirname(parent))
            disk.create(ignore, [b"*\n"])
    except OSError as error:
        raise Refused(
            f"cannot create {folder} ({explain(error)}). Make the folder writable, or move the queue to one that is."
        ) from None


def check_format(disk: Disk, paths: Paths) -> bool:
    """Whether the folder has been used before. Refuses a format that is newer than ours."""
    try:
        text = disk.open(paths.in_state("format")).read(0, 18).strip()
    except (FileNotFoundError, NotADirectoryError):
        return False
    if text.isdigit() and int(text) > FORMAT:
        raise Refused(
            f"{paths.state} has format {int(text)}, and this teaqueue knows only format {FORMAT}. Upgrade teaqueue."
        )
    return True


def mark_format(disk: Disk, paths: Paths) -> None:
    disk.create(paths.in_state("format"), [b"%d\n" % FORMAT])
    disk.sync_folder(paths.state)


def home(disk: Disk, paths: Paths) -> dict[str, Any]:
    stamp = disk.stamp(paths.state)
    return {"path": paths.state, "inode": stamp and stamp.inode}


def is_home(disk: Disk, paths: Paths, recorded: Mapping[str, Any]) -> bool:
    """False for a copy. A move keeps the inode, and a file system with unstable inodes keeps the path."""
    return any(recorded.get(name) == value for name, value in home(disk, paths).items())
