"""Who may use a file or folder that teaqueue creates: those who may use the queue, whoever creates it."""

import contextlib
import os
import stat


def first_mode(queue: os.stat_result | None) -> int:
    """A new file lets in nobody whom the queue keeps out."""
    return queue.st_mode & 0o666 | 0o600 if queue else 0o666


def share(descriptor: int, parent: os.stat_result, queue: os.stat_result, folder: os.stat_result) -> None:
    """For something just created in `parent`. `folder` is the queue's own."""
    with contextlib.suppress(OSError):  # Some file systems have neither owners nor modes.
        made = os.fstat(descriptor)
        is_in_folder = os.path.samestat(parent, folder)
        if is_in_folder and stat.S_ISDIR(made.st_mode) and folder.st_mode & stat.S_IWOTH:
            # As in /tmp, everybody's queues keep their state below this one.
            return os.fchmod(descriptor, stat.S_IMODE(folder.st_mode))
        # Elsewhere, a symlink or a remembered --done could make root give away a file in /etc.
        is_owners_place = is_in_folder or parent.st_uid == queue.st_uid or parent.st_mode & stat.S_IWOTH
        if os.geteuid() == 0 and queue.st_uid != 0 and is_owners_place:
            os.fchown(descriptor, queue.st_uid, queue.st_gid)
        # Those who may write both the queue and its folder can replace all our files in any case.
        writers = 0 if folder.st_mode & stat.S_ISVTX else queue.st_mode & folder.st_mode & 0o022
        if writers & stat.S_IWGRP and queue.st_gid != folder.st_gid:
            writers &= ~stat.S_IWGRP
        if writers & stat.S_IWGRP and made.st_gid != queue.st_gid:
            os.fchown(descriptor, -1, queue.st_gid)
        wanted = writers | writers << 1 | (writers >> 1 if stat.S_ISDIR(made.st_mode) else 0)
        if wanted & ~made.st_mode:
            os.fchmod(descriptor, stat.S_IMODE(made.st_mode) | wanted)


def imitate(descriptor: int, model: os.stat_result) -> None:
    """Give exactly the model's owner and mode."""
    made = os.fstat(descriptor)
    if (made.st_uid, made.st_gid) != (model.st_uid, model.st_gid):
        os.fchown(descriptor, model.st_uid, model.st_gid)
    if made.st_mode != model.st_mode:
        os.fchmod(descriptor, stat.S_IMODE(model.st_mode))
