"""A disk that keeps its writes in memory, so that the engine can recover and answer without changing a byte."""

import errno
import itertools
import os
from collections.abc import Iterable

from teaqueue.storage.disk import Disk, Reader, Stamp
from teaqueue.storage.file_systems import Trust


class _File(Reader):
    """The first bytes of a real file, if there is one, followed by what we have written."""

    def __init__(self, base: Reader | None, inode: int = 0) -> None:
        self._base = base
        self._first = base.stamp() if base else Stamp(0, inode, 0, 0, 0)
        self._kept = self._first.size
        self._tail = bytearray()
        self._writes = 0

    def read(self, offset: int, size: int) -> bytes:
        head = (
            self._base.read(offset, min(size, self._kept - offset))
            if self._base and offset < self._kept
            else b""
        )
        return head + self._tail[max(0, offset - self._kept) : max(0, offset + size - self._kept)]

    def stamp(self) -> Stamp:
        return self._first._replace(size=self._kept + len(self._tail), changed_ns=self._writes)

    def is_deleted(self) -> bool:
        return False

    def has_writer(self) -> bool | None:
        return self._base.has_writer() if self._base else False

    def visible_writers(self) -> list[bool]:
        return self._base.visible_writers() if self._base else []

    def change(self, size: int, data: bytes) -> None:
        """Cut it to `size`, then append."""
        self._kept = min(self._kept, size)
        self._tail[size - self._kept :] = data
        self._writes += 1


class OverlayDisk(Disk):
    keeps_writes = False

    def __init__(self, real: Disk) -> None:
        self._real = real
        self._files: dict[str, _File | None] = {}  # None for one that we have removed.
        self._folders: set[str] = set()
        self._inodes = itertools.count(1)

    def _own(self, path: str, may_create: bool = False) -> _File:
        path = self.resolve(path)
        if self.stamp(path) is None and may_create:
            self._files[path] = _File(None, next(self._inodes))
        elif path not in self._files:
            self._files[path] = _File(self._real.open(path))
        if (file := self._files[path]) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return file

    def open(self, path: str) -> Reader:
        return self._own(path) if self._files and self.resolve(path) in self._files else self._real.open(path)

    def stamp(self, path: str) -> Stamp | None:
        if self._files and (resolved := self.resolve(path)) in self._files:
            return file.stamp() if (file := self._files[resolved]) else None
        return self._real.stamp(path) or (Stamp(0, 0, 0, 0, 0) if path in self._folders else None)

    def descriptor(self, path: str, flags: int) -> int:
        assert flags == os.O_RDONLY
        return self._real.descriptor(path, flags)

    def trust(self, path: str) -> Trust:
        return self._real.trust(path)

    def current(self, path: str) -> str:
        return self._real.current(path)

    def resolve(self, path: str) -> str:
        return self._real.resolve(path)

    def names(self, folder: str) -> list[str]:
        real = [] if self._real.stamp(folder) is None else self._real.names(folder)
        own = {
            os.path.basename(path): file
            for path, file in self._files.items()
            if os.path.dirname(path) == folder
        }
        return [name for name in dict.fromkeys([*real, *own]) if own.get(name, True)]

    def is_writable(self, path: str) -> bool:
        return True

    def append(self, path: str, data: bytes, *, sync: bool) -> None:
        file = self._own(path, may_create=True)
        file.change(file.stamp().size, data)

    def create(self, path: str, pieces: Iterable[bytes], *, twin_of: str | None = None) -> None:
        file = self._files[self.resolve(path)] = _File(None, next(self._inodes))
        file.change(0, b"".join(pieces))

    def truncate(self, path: str, size: int) -> None:
        self._own(path).change(size, b"")

    def sync_file(self, path: str) -> None:
        pass

    def sync_folder(self, folder: str) -> None:
        pass

    def make_folder(self, folder: str) -> None:
        while self.stamp(folder) is None:
            self._folders.add(folder)
            folder = os.path.dirname(folder)

    def rename(self, source: str, target: str) -> None:
        self.link(source, target)
        self.remove(source)

    def link(self, source: str, target: str) -> None:
        self._files[self.resolve(target)] = self._own(source)

    def exchange(self, ours: str, other: str) -> bool:
        return False

    def remove(self, path: str) -> None:
        self._files[self.resolve(path)] = None
