"""The writes of --out, by which a file appears whole or not at all.

A run writes to FOLDER/.teaqueue-out-UID/FILE'S DIGEST+PROCESS+NUMBER/NAME. FOLDER is the deepest one on the file's
path that exists, so the rename stays on one file system, and a run that fails has made no folder. Each attempt has a
place of its own, since a worker may outlive its client. Whoever next works below FOLDER removes what a crash has left.
"""

import contextlib
import itertools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from teaqueue.storage.disk import Disk

_REMEMBERED_FOLDERS = 10_000
_TRIES = 100


class TreeDisk(Disk):
    def remove_empty_folder(self, folder: str) -> None:
        os.rmdir(folder)

    def remove_tree(self, folder: str) -> None:
        try:
            os.rmdir(folder)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)


class Stage(NamedTuple):
    target: str
    folder: str  # This run's own.

    @property
    def file(self) -> str:
        return os.path.join(self.folder, os.path.basename(self.target))

    def place_of(self, name: str) -> str:
        """Where this path inside the folder is to end up."""
        return os.path.join(os.path.dirname(self.target), name)


def _folders_above(path: str) -> Iterator[str]:
    """From the nearest up to the root, or for a relative path to the current folder."""
    while (parent := os.path.dirname(path) or os.curdir) != path:
        yield (path := parent)


def _digest(target: str, folder: str) -> str:
    """The same on every host, wherever it has mounted the folder."""
    return xxh3_64_hexdigest(os.fsencode(target.removeprefix(os.path.join(folder, ""))))


class Staging:
    """Any thread may use it. Paths have no symlinks or `..` in their folders."""

    def __init__(self, disk: TreeDisk, process: str, is_gone: Callable[[str], bool]) -> None:
        self._disk = disk
        self._name = f".teaqueue-out-{os.geteuid()}"
        self._process = process
        self._is_gone = is_gone
        self._numbers = itertools.count()
        self._lasting: set[str] = set()  # Folders whose own names are known to be on disk.

    def begin(self, target: str) -> Stage:
        existing = [folder for folder in _folders_above(target) if self._disk.stamp(folder)]
        for folder in existing:
            self.sweep(folder, _digest(target, folder))
        name = f"{_digest(target, existing[0])}+{self._process}+{next(self._numbers)}"
        stage = Stage(target, os.path.join(existing[0], self._name, name))
        for _ in range(_TRIES):
            # Another run may be the last to leave just now, and remove the common folder.
            with contextlib.suppress(FileNotFoundError):
                self._disk.make_folder(stage.folder)
                return stage
        self._disk.make_folder(stage.folder)
        return stage

    def sweep(self, folder: str, digest: str = "") -> None:
        """Remove what dead clients have left here, and any other client's attempt at the file with this digest.

        We cannot see whether a client on another host is dead. But its line is ours now.
        """
        common = os.path.join(folder, self._name)
        try:
            names = self._disk.names(common)
        except OSError:
            return
        stale = [name for name in names if self._is_stale(name, digest)]
        if stale or not names:
            self._remove(common, stale)
            self._sync([common, folder])

    def _is_stale(self, name: str, digest: str) -> bool:
        its_digest, _, rest = name.partition("+")
        process = rest.rpartition("+")[0]
        return process != self._process and (its_digest == digest or self._is_gone(process))

    def _remove(self, common: str, names: Iterable[str]) -> None:
        for name in names:
            self._disk.remove_tree(os.path.join(common, name))
        with contextlib.suppress(OSError):  # Other runs are using it.
            self._disk.remove_empty_folder(common)

    def _sync(self, folders: Iterable[str]) -> None:
        for folder in dict.fromkeys(folders):
            with contextlib.suppress(FileNotFoundError):
                self._disk.sync_folder(folder)

    def write(self, stage: Stage, data: bytes) -> None:
        self._disk.append(stage.file, data, sync=False)

    def commit(self, stage: Stage, companions: Sequence[str] = ()) -> None:
        """When this returns, the file is in its place and no trace is left, whatever happens to the power.

        So are its companions, which are paths inside the stage's folder. They appear first.
        """
        names = [*companions, os.path.basename(stage.target)]
        for name in names:
            self._disk.sync_file(os.path.join(stage.folder, name))
        changed, folders = list[str](), list[str]()
        for name in names:
            above = list(_folders_above(target := stage.place_of(name)))
            if not self._disk.stamp(above[0]):
                self._lasting.difference_update(above)
                self._disk.make_folder(above[0])
            self._disk.rename(os.path.join(stage.folder, name), target)
            # A folder that is there may have been made a moment ago, by a run that has not synced its name yet.
            changed += [
                above[0],
                *(up for down, up in itertools.pairwise(above) if self._may_vanish(down, up)),
            ]
            folders += above
        self.discard(stage, also_sync=changed)
        if len(self._lasting) > _REMEMBERED_FOLDERS:
            self._lasting.clear()
        self._lasting.update(folders)

    def _may_vanish(self, folder: str, parent: str) -> bool:
        # One that cannot be written may be on a file system that cannot be synced.
        return folder not in self._lasting and self._disk.is_writable(parent)

    def discard(self, stage: Stage, also_sync: Iterable[str] = ()) -> None:
        common, name = os.path.split(stage.folder)
        self._remove(common, [name])
        self._sync([*also_sync, common, os.path.dirname(common)])
