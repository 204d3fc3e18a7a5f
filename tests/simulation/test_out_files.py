"""--out on a disk that loses power at every write, and that must notice each fsync which is taken out."""

import errno
import os
import random

import pytest

from teaqueue.client.output.staging import Staging
from tests.simulation.disk import Crash, FakeDisk, File

# The last two share a folder that is not there yet, and the first replaces an older file.
FILES = {
    "/work/old/a.mp4": b"new a" * 9,
    "/work/b.mp4": b"b" * 40,
    "/work/out/deep/c.mp4": b"c" * 40,
    "/work/out/deep/d.mp4": b"d" * 40,
}
COMPANIONS = {"/work/b.mp4": {"b.index": b"index", "parts/b0.ts": b"segment"}}
OLD = {"/work/old/a.mp4": b"old a"}
FAILING = "/work/never/made/e.mp4"


class Folder(File):
    pass


class FakeTreeDisk(FakeDisk):
    """Its folders are names like any other, which a power cut takes away with all that is in them."""

    def __init__(self, seed):
        super().__init__(random.Random(seed), lambda: 0, is_linux=True)
        self.make_folder("/work/old")
        for path, data in OLD.items():
            self.user_saves(path, data, in_place=False)
        self.sync_folder("/work")
        self.writes = 0

    def _has_folder(self, path):
        return path in self.folders or isinstance(self.files.get(path), Folder)

    def _need_folder(self, path):
        if not self._has_folder(path):
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", path)

    def names(self, folder):
        self._need_folder(folder)
        return super().names(folder)

    def make_folder(self, folder):
        if not self._has_folder(folder):
            self.make_folder(os.path.dirname(folder))
            self._step()
            self._rename({folder: Folder(next(self.numbers))})

    def sync_folder(self, folder):
        self._need_folder(folder)
        super().sync_folder(folder)

    def _existing_or_new(self, path):
        self._need_folder(os.path.dirname(path))
        if path not in self.files:
            self._step()
            self._rename({path: File(next(self.numbers))})
        return self.files[path]

    def rename(self, source, target):
        self._need_folder(os.path.dirname(target))
        super().rename(source, target)

    def remove_empty_folder(self, folder):
        if self.names(folder):
            raise OSError(errno.ENOTEMPTY, "Directory not empty", folder)
        self._step()
        # What it once held must not turn up in a later folder of the same name.
        known = {*self.synced_files, *(path for change in self.changes for path in change.names)}
        self._rename(
            dict.fromkeys([folder, *sorted(path for path in known if path.startswith(f"{folder}/"))])
        )

    def remove_tree(self, folder):
        for path in sorted(self.files, reverse=True):
            if f"{path}/".startswith(f"{folder}/"):
                self.remove(path)

    def cut_power(self):
        super().cut_power()
        for path in sorted(self.files):
            if not self._has_folder(os.path.dirname(path)):
                del self.files[path]
        self.synced_files = dict(self.files)


def run_line(disk, staging, target, done):
    """Yields where another slot may get a turn. Nothing here syncs, as no worker does."""
    stage, data = staging.begin(target), FILES.get(target, b"half")
    yield
    staging.write(stage, data[:7])
    staging.write(stage, data[7:])
    yield
    for name, part in (companions := COMPANIONS.get(target, {})).items():
        disk.make_folder(os.path.dirname(f"{stage.folder}/{name}"))
        disk.append(f"{stage.folder}/{name}", part, sync=False)
    if target == FAILING:
        staging.discard(stage)
    else:
        staging.commit(stage, list(companions))
    done.add(target)


def run_client(disk, name, done, slots):
    """After a power cut, as on another host, it cannot be told that the last client is gone."""
    staging = Staging(disk, name, is_gone=lambda _: False)
    waiting = [run_line(disk, staging, target, done) for target in [*FILES, FAILING] if target not in done]
    disk.chance.shuffle(waiting)
    while waiting:
        line = disk.chance.choice(waiting[:slots])
        if next(line, "over"):
            waiting.remove(line)


def check_files(disk, done):
    for target, data in FILES.items():
        found = disk.content(target) if target in disk.files else None
        assert found == data if target in done else found in (data, OLD.get(target))
        for name, part in COMPANIONS.get(target, {}).items():
            path = f"{os.path.dirname(target)}/{name}"
            assert disk.content(path) == part or (target not in done and path not in disk.files)


def live(seed, fuses):
    """Each fuse ends a client. Even seeds cut the power then, and odd ones only kill it."""
    disk, done = FakeTreeDisk(seed), set()
    for number, disk.fuse in enumerate([*fuses, None]):
        try:
            run_client(disk, f"boot+{number}", done, slots=1 + seed % 3)
        except Crash:
            if seed % 2 == 0:
                disk.cut_power()
        check_files(disk, done)
    disk.cut_power()
    check_files(disk, done)
    assert set(disk.files) == {
        *FILES,
        "/work/old",
        "/work/out",
        "/work/out/deep",
        "/work/b.index",
        "/work/parts",
        "/work/parts/b0.ts",
    }
    return disk.writes


def live_through_every_write(seeds):
    for seed in range(seeds):
        for write in range(writes := live(seed, [])):
            live(seed, [write])
            live(seed, [write, random.Random(write * seed).randrange(writes)])


def test_a_done_line_has_its_whole_file_and_a_restart_leaves_nothing_else():
    live_through_every_write(seeds=18)


FSYNCS = {
    "the file": ("sync_file", lambda path, target: path.endswith(".mp4")),
    "a companion": ("sync_file", lambda path, target: path.endswith(".ts")),
    "a companion's folder": ("sync_folder", lambda path, target: path == "/work/parts"),
    "its folder": ("sync_folder", lambda path, target: path == "/work/out/deep"),
    "a folder that was made for it": ("sync_folder", lambda path, target: path == "/work/out"),
    "the folder that its stage was in": ("sync_folder", lambda path, target: ".teaqueue-out" in path),
    "the folder above that": ("sync_folder", lambda path, target: target == FAILING and path == "/work"),
    "a folder that was swept": ("sync_folder", lambda path, target: target is None),
}


@pytest.mark.parametrize("name", FSYNCS)
def test_without_an_fsync(name, monkeypatch):
    (method, is_skipped), discard, ending = FSYNCS[name], Staging.discard, [None]
    sync = getattr(FakeTreeDisk, method)

    def noting_the_target(self, stage, **more):
        ending.append(stage.target)
        try:
            discard(self, stage, **more)
        finally:
            ending.pop()

    def sync_unless_skipped(self, path):
        if not (self.synced_files.get("/work/old") and is_skipped(path, ending[-1])):
            sync(self, path)

    monkeypatch.setattr(Staging, "discard", noting_the_target)
    monkeypatch.setattr(FakeTreeDisk, method, sync_unless_skipped)
    with pytest.raises(AssertionError):
        live_through_every_write(seeds=200)
