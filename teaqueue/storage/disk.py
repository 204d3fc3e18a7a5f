"""The only code that touches a queue's files, so that tests can cut the power at any step."""

import contextlib
import errno
import fcntl
import os
import select
import stat
from collections.abc import Iterable
from typing import NamedTuple

from teaqueue import system
from teaqueue.storage import access
from teaqueue.storage.anchor import Anchor
from teaqueue.storage.file_systems import Trust, trust_in
from teaqueue.storage.paths import Paths

# How file systems say that they cannot sync a folder. Their files can still be synced.
_NO_FOLDER_SYNC = (
    errno.EINVAL,
    errno.ENOTSUP,
    errno.ENOSYS,
    errno.EACCES,
    errno.EPERM,
    errno.EBADF,
    errno.EIO,
)


class Stamp(NamedTuple):
    """Changes whenever the file does."""

    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @property
    def version(self) -> tuple[int, int]:
        """What is the same under every name of the file, on any file system."""
        return self.size, self.modified_ns

    @property
    def likeness(self) -> list[int]:
        """What a rename leaves as it is, in the form that the journal keeps."""
        return [self.inode, *self.version]

    def same_file(self, other: "Stamp | None") -> bool:
        return other is not None and self[:2] == other[:2]


def _stamp(found: os.stat_result) -> Stamp:
    return Stamp(found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


class Reader:
    """An open file, which stays readable when it is renamed or deleted. Closes when dropped."""

    _descriptor = -1

    def __init__(self, descriptor: int, path: str) -> None:
        self._descriptor = descriptor
        if not stat.S_ISREG(os.fstat(self._descriptor).st_mode):
            raise OSError(0, "Not a regular file", path)

    def __del__(self) -> None:
        if self._descriptor >= 0:
            with contextlib.suppress(OSError):  # Its file system has died.
                os.close(self._descriptor)

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, offset)

    def stamp(self) -> Stamp:
        return _stamp(os.fstat(self._descriptor))

    def is_deleted(self) -> bool:
        return not os.fstat(self._descriptor).st_nlink

    def has_writer(self) -> bool | None:
        """None if the system cannot tell. The answer means something only on a local file system."""
        return system.has_writer(self._descriptor)

    def visible_writers(self) -> list[bool]:
        """For each writer that can be seen on this host, whether it only appends. This is slow."""
        return [bool(flags & os.O_APPEND) for flags in system.writers_of(self._descriptor)]


class _Opened:
    """A descriptor for a `with` block, whose errors get the file's name. A generator would take twice as long."""

    def __init__(self, descriptor: int, name: str) -> None:
        self._descriptor = descriptor
        self._name = name

    def __enter__(self) -> int:
        return self._descriptor

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, OSError):
            error.filename = error.filename or self._name
        os.close(self._descriptor)


class Disk:
    keeps_writes = True

    def __init__(self, paths: Paths | None = None) -> None:
        """With `paths`, it stays with that queue's folder, and what it creates is for that queue's users."""
        self._paths = paths
        self._anchor = Anchor(paths.folder) if paths else None
        self._trust: dict[int, Trust] = {}  # By device.
        self._can_exchange: bool | None = None

    def _at(self, path: str) -> tuple[int | None, str]:
        return self._anchor.at(path) if self._anchor else (None, path)

    def _stat(self, path: str) -> os.stat_result | None:
        folder, name = self._at(path)
        try:
            return os.stat(name, dir_fd=folder)
        except FileNotFoundError:
            return None

    def descriptor(self, path: str, flags: int) -> int:
        folder, name = self._at(path)
        if not (flags & os.O_CREAT and self._paths):
            return os.open(name, flags, 0o666, dir_fd=folder)
        try:
            return os.open(name, flags & ~os.O_CREAT, dir_fd=folder)
        except FileNotFoundError:
            mode = access.first_mode(self._stat(self._paths.queue))
        try:
            descriptor = os.open(name, flags | os.O_EXCL, mode, dir_fd=folder)
        # It has just appeared, or is a symlink to nothing yet. Then it is not ours to share.
        except FileExistsError:
            return os.open(name, flags, mode, dir_fd=folder)
        self._share(descriptor, path)
        return descriptor

    def _share(self, descriptor: int, path: str) -> None:
        if (
            self._paths
            and (parent := self._stat(os.path.dirname(path)))
            and (folder := self._stat(self._paths.folder))
        ):
            queue = None if path == self._paths.queue else self._stat(self._paths.queue)
            access.share(descriptor, parent, queue or folder, folder)

    def _opened(self, path: str, flags: int) -> _Opened:
        return _Opened(self.descriptor(path, flags), self._at(path)[1])

    def open(self, path: str) -> Reader:
        return Reader(self.descriptor(path, os.O_RDONLY | os.O_NONBLOCK), path)  # Opening a FIFO would hang.

    def stamp(self, path: str) -> Stamp | None:
        found = self._stat(path)
        return found and _stamp(found)

    def trust(self, path: str) -> Trust:
        """In the file system that this is on, or will be on."""
        while (found := self._stat(path)) is None:
            path = os.path.dirname(path) or "."
        if found.st_dev not in self._trust:
            with self._opened(path, getattr(os, "O_PATH", os.O_RDONLY | os.O_NONBLOCK)) as descriptor:
                self._trust[found.st_dev] = trust_in(descriptor)
        return self._trust[found.st_dev]

    def locate_folder(self) -> str | None:
        """The name that the queue's folder has now, or None if it is gone."""
        assert self._anchor
        return self._anchor.locate()

    def move_to_namesake(self, path: str, content: bytes) -> bool:
        """Our folder is gone. Go on in the one that has its name, if that has this content at this path."""
        assert self._anchor
        with contextlib.suppress(OSError):
            if Disk().open(self.current(path)).read(0, len(content) + 1) == content:
                self._anchor.move_to_namesake()
                self._trust.clear()
                return True
        return False

    def current(self, path: str) -> str:
        """What others must call it, since the folder may have been renamed."""
        return self._anchor.current(path) if self._anchor else path

    def resolve(self, path: str) -> str:
        return self._anchor.resolve(path) if self._anchor else os.path.realpath(path)

    def names(self, folder: str) -> list[str]:
        with self._opened(folder, os.O_RDONLY | os.O_DIRECTORY) as descriptor:
            return os.listdir(descriptor)

    def is_writable(self, path: str) -> bool:
        folder, name = self._at(path)
        # Root may write anything, but a file marked read-only is meant to stay as it is.
        return os.access(name, os.W_OK, dir_fd=folder) and bool(os.stat(name, dir_fd=folder).st_mode & 0o222)

    def append(self, path: str, data: bytes, *, sync: bool) -> None:
        with self._opened(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT) as descriptor:
            write_all(descriptor, data)
            if sync:
                _sync(descriptor)

    def create(self, path: str, pieces: Iterable[bytes], *, twin_of: str | None = None) -> None:
        """Write and sync a whole file. A twin has exactly the other's mode, owner and attributes."""
        with self._opened(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as descriptor:
            if twin_of:
                with self._opened(twin_of, os.O_RDONLY) as model:
                    access.imitate(descriptor, os.fstat(model))
                    system.copy_attributes(model, descriptor)
            for piece in pieces:
                write_all(descriptor, piece)
            _sync(descriptor)

    def truncate(self, path: str, size: int) -> None:
        with self._opened(path, os.O_WRONLY) as descriptor:
            os.ftruncate(descriptor, size)
            _sync(descriptor)

    def sync_file(self, path: str) -> None:
        with self._opened(path, os.O_RDONLY) as descriptor:
            _sync(descriptor)

    def sync_folder(self, folder: str) -> None:
        """Make its renames, and its new and removed names, survive a power cut."""
        try:
            with self._opened(folder, os.O_RDONLY) as descriptor:
                _sync(descriptor)
        except OSError as error:
            if error.errno not in _NO_FOLDER_SYNC:
                raise

    def make_folder(self, folder: str) -> None:
        if self._stat(folder) is None:
            self.make_folder(os.path.dirname(folder) or ".")
            parent, name = self._at(folder)
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, dir_fd=parent)
                with self._opened(folder, os.O_RDONLY | os.O_NOFOLLOW) as descriptor:
                    self._share(descriptor, folder)

    def rename(self, source: str, target: str) -> None:
        (from_folder, old), (to_folder, new) = self._at(source), self._at(target)
        os.replace(old, new, src_dir_fd=from_folder, dst_dir_fd=to_folder)

    def link(self, source: str, target: str) -> None:
        (from_folder, old), (to_folder, new) = self._at(source), self._at(target)
        os.link(old, new, src_dir_fd=from_folder, dst_dir_fd=to_folder)

    def exchange(self, ours: str, other: str) -> bool:
        """Swap two files in one step. False, with nothing done, if the file system cannot."""
        if self._can_exchange is None:
            self._can_exchange = self._try_exchange(ours + ".a", ours + ".b")
        return self._can_exchange and system.exchange(self._at(ours), self._at(other))

    def _try_exchange(self, first: str, second: str) -> bool:
        """Some shared folders of virtual machines report success, but do a plain rename."""
        try:
            for path in (first, second):
                self.append(path, b"", sync=False)
            return system.exchange(self._at(first), self._at(second)) and self.stamp(first) is not None
        finally:
            self.remove(first)
            self.remove(second)

    def remove(self, path: str) -> None:
        folder, name = self._at(path)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name, dir_fd=folder)


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:  # Whoever shares a pipe or a terminal with us has made it non-blocking.
            select.select([], [descriptor], [])


def _sync(descriptor: int) -> None:
    if hasattr(fcntl, "F_FULLFSYNC"):  # On macOS, fsync stops at the drive's cache.
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)
