"""The only code that touches a queue's files, so that tests can cut the power at any step."""

import contextlib
import errno
import fcntl
import os
import select
import stat
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from teaqueue import system


class Stamp(NamedTuple):
    """Changes whenever the file does."""

    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    def same_file(self, other: "Stamp | None") -> bool:
        return other is not None and self[:2] == other[:2]


def _stamp(found: os.stat_result) -> Stamp:
    return Stamp(found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


class Reader:
    """An open file, which stays readable when it is renamed or deleted. Closes when dropped."""

    _descriptor = -1

    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # Opening a FIFO would hang.
        if not stat.S_ISREG(os.fstat(self._descriptor).st_mode):
            raise OSError(0, "Not a regular file", path)

    def __del__(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, offset)

    def stamp(self) -> Stamp:
        return _stamp(os.fstat(self._descriptor))

    def has_writer(self) -> bool | None:
        return system.has_writer(self._descriptor)


class Disk:
    def open(self, path: str) -> Reader:
        return Reader(path)

    def stamp(self, path: str) -> Stamp | None:
        try:
            return _stamp(os.stat(path))
        except FileNotFoundError:
            return None

    def resolve(self, path: str) -> str:
        return os.path.realpath(path)

    def names(self, folder: str) -> list[str]:
        return os.listdir(folder)

    def is_writable(self, path: str) -> bool:
        # Root may write anything, but a file marked read-only is meant to stay as it is.
        return os.access(path, os.W_OK) and bool(os.stat(path).st_mode & 0o222)

    def append(self, path: str, data: bytes, *, sync: bool, like: str | None = None) -> None:
        """If this creates the file, it lets in nobody whom the file `like` keeps out."""
        with _opened(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, like) as descriptor:
            write_all(descriptor, data)
            if sync:
                _sync(descriptor)

    def create(
        self, path: str, pieces: Iterable[bytes], *, like: str | None = None, twin: bool = False
    ) -> None:
        """Write and sync a whole file. A `twin` of `like` has exactly its mode, owner and attributes."""
        with _opened(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, like) as descriptor:
            if twin and like:
                model, made = os.stat(like), os.fstat(descriptor)
                if (made.st_uid, made.st_gid) != (model.st_uid, model.st_gid):
                    os.fchown(descriptor, model.st_uid, model.st_gid)
                if made.st_mode != model.st_mode:
                    os.fchmod(descriptor, stat.S_IMODE(model.st_mode))
                system.copy_attributes(like, descriptor)
            for piece in pieces:
                write_all(descriptor, piece)
            _sync(descriptor)

    def truncate(self, path: str, size: int) -> None:
        with _opened(path, os.O_WRONLY) as descriptor:
            os.ftruncate(descriptor, size)
            _sync(descriptor)

    def sync_folder(self, folder: str) -> None:
        """Make its renames, and its new and removed names, survive a power cut."""
        with _opened(folder, os.O_RDONLY) as descriptor:
            try:
                _sync(descriptor)
            except OSError as error:
                if error.errno != errno.EINVAL:  # Some network file systems have nothing to sync.
                    raise

    def make_folder(self, folder: str) -> None:
        os.makedirs(folder, exist_ok=True)

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)

    def link(self, source: str, target: str) -> None:
        os.link(source, target)

    def exchange(self, first: str, second: str) -> bool:
        return system.exchange(first, second)

    def remove(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)


class ReadOnlyDisk(Disk):
    """Drops every write, for a dry run."""

    def _drop(self, *arguments: object, **options: object) -> Any:
        return None

    append = create = truncate = sync_folder = make_folder = rename = link = exchange = remove = _drop


@contextlib.contextmanager
def _opened(path: str, flags: int, like: str | None = None) -> Iterator[int]:
    mode = 0o666
    if like:
        with contextlib.suppress(FileNotFoundError):
            mode = os.stat(like).st_mode & 0o666 | 0o600
    descriptor = os.open(path, flags, mode)
    try:
        yield descriptor
    except OSError as error:
        error.filename = error.filename or path
        raise
    finally:
        os.close(descriptor)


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
