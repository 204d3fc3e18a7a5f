"""Locks that a crash cannot leave behind."""

import contextlib
import errno
import fcntl
import os

from teaqueue import system

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EINVAL)


class Lock:
    def __init__(self, path: str) -> None:
        self.rival_claim: str | None = None  # The claim file that was in the way, if it was one.
        self._path = path
        self._descriptor: int | None = None
        self._claim: str | None = None

    def acquire(self) -> bool:
        """Take the lock if it is free."""
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if error.errno in _NO_LOCKS:
                return self._acquire_by_claim()
            if error.errno not in (errno.EAGAIN, errno.EACCES):
                raise
            return False
        self._descriptor = descriptor
        return True

    def _acquire_by_claim(self) -> bool:
        """Without locks: put up a file named after this process, then yield to any other that lives."""
        folder, prefix = os.path.split(self._path + "@")
        own = f"{prefix}{os.uname().nodename}@{system.this_process()}@{os.urandom(4).hex()}"
        self._claim = os.path.join(folder, own)
        os.close(os.open(self._claim, os.O_WRONLY | os.O_CREAT, 0o666))
        for name in os.listdir(folder):
            if name.startswith(prefix) and name != own and name.count("@") == 3:
                _, host, process, _ = name.split("@")
                rebooted = host == os.uname().nodename and not process.startswith(system.process_space()[:13])
                if not (rebooted or system.is_gone(process)):
                    self.rival_claim = os.path.join(folder, name)
                    self.release()
                    return False
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(os.path.join(folder, name))
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            # Closing alone is not enough while a child that was just forked has the descriptor too.
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.close(self._descriptor)
        if self._claim is not None:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._claim)
        self._descriptor = self._claim = None
