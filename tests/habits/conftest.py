import subprocess

import pytest

from tests.support.mounts import Mount


@pytest.fixture
def mount(tmp_path):
    mounts = []
    yield lambda kind: mounts.append(Mount(kind, tmp_path)) or mounts[-1]
    for each in mounts:
        each.unmount()


@pytest.fixture
def half_done(here):
    """Starts a run of 1 to 8 in which 1 to 3 have finished, and 4 runs until it is released."""

    def start(*flags, folder=here, name="queue.txt", fill=True):
        if fill:
            folder.fill(*range(1, 9), name=name)
        folder.hold("4")
        started = len(folder.lines("started"))
        run = folder.start("teaqueue", "run", "-q", name, *flags, "./worker")
        folder.reaches("started", started + 4)
        folder.counts("-q", name, waiting=4, running=1)
        return run

    return start


@pytest.fixture
def slow_writer():
    def start(folder, redirect, name="queue.txt"):
        words = ["sh", "-c", f"exec {redirect} {name}; echo open >&2; exec cat"]
        return folder.start(*words, stdin=subprocess.PIPE, bufsize=0).says("open")

    return start
