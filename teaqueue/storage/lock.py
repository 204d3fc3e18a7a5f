"""Locks that a crash cannot leave behind, and that hold whichever way the folder is reached."""

import contextlib
import errno
import fcntl
import os

from xxhash import xxh32_intdigest

from teaqueue import system
from teaqueue.core.fields import Fields
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EINVAL)
_EVERYWHERE, _NOWHERE = "all", "none"


class Claim(Fields):
    """A file whose name says who has a lock. A lock through sshfs or bindfs is not seen through any other mount."""

    path: str
    host: str
    process: str
    reach: str  # Who sees its flock: _EVERYWHERE, _NOWHERE, or those on the one mount that this names.

    def has_ended(self) -> bool:
        has_rebooted = self.host == os.uname().nodename and not self.process.startswith(_boot())
        return has_rebooted or system.is_gone(self.process)


def _boot() -> str:
    return system.process_space()[:13]


class Lock:
    def __init__(self, disk: Disk, path: str) -> None:
        self.rival: Claim | None = None  # What was in the way, if it was a claim.
        self._disk = disk
        self._path = path
        self._descriptor: int | None = None
        self._claim: str | None = None

    def acquire(self) -> bool:
        """Take the lock if it is free. Of two that claim it at once, at least one sees the other."""
        if (reach := self._flock(os.O_RDWR | os.O_CREAT, fcntl.LOCK_EX)) is None:
            return False
        try:
            self._claim = (
                f"{self._path}@{os.uname().nodename}@{system.this_process()}@{reach}.{os.urandom(4).hex()}"
            )
            self._disk.append(self._claim, b"", sync=False)
            for claim in self._claims():
                if self._stands(claim, reach):
                    self.rival = claim
                    self.release()
                    return False
                self._disk.remove(claim.path)
        except OSError:
            self.release()
            raise
        return True

    def share(self) -> bool:
        """Keep writers out until `release`, without writing anything. False if one has the lock."""
        try:
            reach = self._flock(os.O_RDONLY, fcntl.LOCK_SH)
        except (FileNotFoundError, NotADirectoryError):
            return True
        self.rival = next((claim for claim in self._claims() if reach and self._stands(claim, reach)), None)
        if self.rival:
            self.release()
        return bool(reach) and not self.rival

    def is_claimed_through_another_mount(self) -> bool:
        try:
            return any(self._stands(claim, self._reach()) for claim in self._claims())
        except OSError:
            return False

    def _reach(self) -> str:
        if self._disk.trust(self._path).is_direct:
            return _EVERYWHERE
        folder = self._disk.stamp(os.path.dirname(self._path))
        return f"{_boot()}-{folder and folder.device}"

    def _flock(self, flags: int, kind: int) -> str | None:
        """Returns the reach of our lock, or None if somebody has it."""
        descriptor = self._disk.descriptor(self._path, flags)
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if error.errno in _NO_LOCKS:
                return _NOWHERE
            if error.errno not in (errno.EAGAIN, errno.EACCES):
                raise
            return None
        self._descriptor = descriptor
        return self._reach()

    def _claims(self) -> list[Claim]:
        """Those of others."""
        folder, lock = os.path.split(self._path)
        return [
            Claim(path, parts[1], parts[2], parts[3].rpartition(".")[0])
            for name in self._disk.names(folder)
            if len(parts := name.split("@")) == 4 and parts[0] == lock
            if (path := os.path.join(folder, name)) != self._claim
        ]

    @staticmethod
    def _stands(claim: Claim, reach: str) -> bool:
        """If its maker's flock would have stopped ours, the claim is left over from a crash, or was copied."""
        return not (claim.reach == reach != _NOWHERE or claim.has_ended())

    def is_intact(self) -> bool:
        """False once our files are deleted, since another could then take the same lock."""
        if self._descriptor is not None:
            stamp = self._disk.stamp(self._path)
            if stamp is None or stamp.inode != os.fstat(self._descriptor).st_ino:
                return False
        return self._claim is not None and self._disk.stamp(self._claim) is not None

    def release(self) -> None:
        with contextlib.suppress(OSError):  # The file system may have gone.
            if self._claim is not None:
                self._disk.remove(self._claim)
        with contextlib.suppress(OSError):
            if self._descriptor is not None:
                # Closing alone is not enough while a child that was just forked has the descriptor too.
                fcntl.flock(self._descriptor, fcntl.LOCK_UN)
                os.close(self._descriptor)
        self._descriptor = self._claim = None


class NameLock:
    """A server's mark on the folder that has the queue file. Unlike a lock file, it cannot be deleted."""

    _folder: int | None = None

    def __init__(self, disk: Disk, paths: Paths) -> None:
        folder, name = os.path.split(disk.resolve(paths.queue))
        self._offset = xxh32_intdigest(os.fsencode(name))
        with contextlib.suppress(OSError):
            self._folder = disk.descriptor(folder, os.O_RDONLY)

    def is_taken(self) -> bool:
        return self._folder is not None and system.is_byte_marked(self._folder, self._offset)

    def acquire(self) -> bool:
        if self._folder is not None:
            system.mark_byte(self._folder, self._offset, True)
        return not self.is_taken()

    def release(self) -> None:
        if self._folder is not None:
            system.mark_byte(self._folder, self._offset, False)
            with contextlib.suppress(OSError):
                os.close(self._folder)
            self._folder = None

    __del__ = release
