"""A disk in memory that loses what was not synced, fills up, and can be cut off at any write."""

import errno
import itertools
import os
from dataclasses import dataclass, field

from teaqueue.storage.disk import Stamp
from teaqueue.storage.file_systems import Trust


class Crash(BaseException):
    pass


@dataclass(eq=False)
class File:
    number: int
    data: bytes = b""
    synced: bytes = b""
    version: int = 0
    modified: float = 0.0
    writers: list = field(default_factory=list)  # For each, whether it only appends.


@dataclass
class NameChange:
    names: dict  # Atomic: each path, and the file that it now names or None.
    is_synced: bool = field(default=False)


class FakeReader:
    def __init__(self, disk, file):
        self.disk, self.file = disk, file

    def read(self, offset, size):
        return self.file.data[offset : offset + size]

    def stamp(self):
        return Stamp(
            1, self.file.number, len(self.file.data), int(self.file.modified * 1e9) + self.file.version, 0
        )

    def has_writer(self):
        return bool(self.file.writers) if self.disk.is_linux else None

    def visible_writers(self):
        return self.file.writers[:] if self.disk.is_linux else []

    def is_deleted(self):
        return self.file not in self.disk.files.values()


class FakeDisk:
    """Like the real one, it knows files by their place in the folder, whatever that is called now."""

    keeps_writes = True

    def __init__(self, chance, clock, is_linux):
        self.chance, self.clock, self.is_linux = chance, clock, is_linux
        self.files, self.synced_files, self.changes = {}, {}, []
        self.folders = {"/": 1, "/work": 2}
        self.numbers = itertools.count(10)
        self.fuse = None  # How many more writes succeed.
        self.intrusion = None  # A number of writes, and what another program does after them.
        self.is_full = False
        self.writes = 0
        self.has_links = True
        self.has_whole_sectors = False  # If so, no write that lies within one is torn.
        self.folder_name = "/work"  # None while it is unmounted.

    # What the engine calls.

    def open(self, path):
        return FakeReader(self, self._file(path))

    def stamp(self, path):
        if path in self.folders:
            return Stamp(1, self.folders[path], len(self.names(path)), 0, 0)
        return self.open(path).stamp() if path in self.files else None

    def trust(self, path):
        return Trust(is_local=self.has_links, is_direct=True)

    def locate_folder(self):
        return self.folder_name

    def current(self, path):
        return (self.folder_name or "/work") + path.removeprefix("/work")

    def resolve(self, path):
        return path

    def names(self, folder):
        return [name for path in self.files for parent, _, name in [path.rpartition("/")] if parent == folder]

    def is_writable(self, path):
        return True

    def append(self, path, data, *, sync):
        file = self._existing_or_new(path)
        self._write(file, data)
        if sync:
            self._sync(file)

    def create(self, path, pieces, *, twin_of=None):
        file = self._existing_or_new(path)
        self._set(file, b"")
        self._write(file, b"".join(pieces))
        self._sync(file)

    def truncate(self, path, size):
        self._step()
        file = self._file(path)
        self._set(file, file.data[:size])
        self._sync(file)

    def sync_file(self, path):
        self._sync(self._file(path))

    def sync_folder(self, folder):
        self._step()
        self._sync_names(lambda path: os.path.dirname(path) == folder)

    def make_folder(self, folder):
        while folder not in self.folders:
            self.folders[folder], folder = next(self.numbers), os.path.dirname(folder)

    def rename(self, source, target):
        self._step()
        self._rename({target: self._file(source), source: None})

    def link(self, source, target):
        self._step()
        if not self.has_links:
            raise OSError(errno.EPERM, "Operation not permitted", target)
        if target in self.files:
            raise FileExistsError(errno.EEXIST, "File exists", target)
        self._rename({target: self._file(source), source: self._file(source)})

    def exchange(self, first, second):
        if self.is_linux:
            self._step()
            self._rename({first: self._file(second), second: self._file(first)})
        return self.is_linux

    def remove(self, path):
        self._step()
        self._rename({path: None})

    # What other programs do, which is on disk at once.

    def content(self, path):
        return self.files[path].data if path in self.files else b""

    def user_writes(self, file, data):
        self._set(file, data)
        file.synced = data

    def user_saves(self, path, data, in_place):
        if not in_place or path not in self.files:
            self._rename({path: File(next(self.numbers))})
        self.user_writes(self.files[path], data)
        self._sync_names(path.__eq__)

    def user_removes(self, path):
        self._rename({path: None})
        self._sync_names(path.__eq__)

    def user_moves(self, source, target):
        self._rename({target: self.files[source], source: None})
        self._sync_names(target.__eq__)

    def user_removes_folder(self, folder):
        for name in self.names(folder):
            self.user_removes(f"{folder}/{name}")
        del self.folders[folder]

    def cut_power(self):
        dropped = set()
        for change in self.changes:
            if change.is_synced or (dropped.isdisjoint(change.names) and self.chance.random() < 0.5):
                self.synced_files |= change.names
            else:
                dropped.update(change.names)
        self.files, self.changes = {path: file for path, file in self.synced_files.items() if file}, []
        for file in dict.fromkeys(self.files.values()):
            if file.data != file.synced:
                base = file.synced if file.data.startswith(file.synced) else b""
                torn = file.data[: self.chance.randint(len(base), len(file.data))]
                if self._is_atomic(len(base), len(file.data)):
                    torn = base
                zeros = torn.ljust(len(file.data), b"\0")
                self.user_writes(file, self.chance.choice([file.synced, file.synced, torn, zeros, file.data]))

    def _file(self, path):
        if path not in self.files:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", path)
        return self.files[path]

    def _existing_or_new(self, path):
        if path not in self.files:
            if os.path.dirname(path) not in self.folders:
                raise FileNotFoundError(errno.ENOENT, "No such file or directory", path)
            self._step()
            if path not in self.files:
                self._rename({path: File(next(self.numbers))})
        return self.files[path]

    def _set(self, file, data):
        if data != file.data:
            file.data, file.version, file.modified = data, file.version + 1, self.clock()

    def _is_atomic(self, start, stop):
        return self.has_whole_sectors and start // 512 == (stop - 1) // 512

    def _write(self, file, data):
        is_torn = self.is_full or self.fuse == 0
        if is_torn and data and not self._is_atomic(len(file.data), len(file.data + data)):
            self._set(file, file.data + data[: self.chance.randrange(len(data))])
        self._step()
        if is_torn and data:
            raise OSError(errno.ENOSPC, "No space left on device")
        self._set(file, file.data + data)

    def _sync(self, file):
        self._step()
        file.synced = file.data

    def _rename(self, names):
        self.changes.append(NameChange(names))
        self.files = {path: file for path, file in (self.files | names).items() if file}

    def _sync_names(self, is_wanted):
        needed = set()
        for change in reversed(self.changes):
            if any(is_wanted(path) or path in needed for path in change.names):
                change.is_synced = True
                needed.update(change.names)
        while self.changes and self.changes[0].is_synced:
            self.synced_files |= self.changes.pop(0).names

    def _step(self):
        self.writes += 1
        if self.fuse is not None:
            self.fuse -= 1
            if self.fuse < 0:
                raise Crash
        if self.intrusion:
            count, intrude = self.intrusion
            self.intrusion = (count - 1, intrude) if count else None
            if not count:
                intrude()
