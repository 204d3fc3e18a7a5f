"""With no server, a look changes nothing, whoever looks. What root or a colleague must create stays the owner's."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import pytest

from teaqueue import Queue
from tests.support.folder import EIGHT, needs, wait_for

LOOKS = ["status", "list --json", "history --failed --output", "top --once", "run --dry-run cat", "stop"]
OWNER, COLLEAGUE, TEAM = 61001, 61002, 61000


def as_user(uid):
    """It may read anything, since the interpreter may be in root's home folder."""
    caps = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", f"--groups={TEAM}", *caps, "teaqueue"]


@pytest.fixture
def theirs(make_folder):
    """A folder of another user's, outside pytest's, which only root may enter."""
    os.chmod(parent := Path(tempfile.mkdtemp()), 0o755)
    folder = make_folder("theirs", parent)
    folder.fill("a", "bad", "b #tq: hold")
    subprocess.run(["chown", "-R", f"{OWNER}:{TEAM}", folder.path], check=True)
    yield folder
    folder.close()
    shutil.rmtree(parent)


@pytest.mark.parametrize("past", ["none", "killed and edited"])
def test_no_look_writes_a_byte_or_creates_a_file(here, half_done, tmp_path, past):
    here.fill(*EIGHT)
    if past != "none":
        half_done().crash()
        here.shell("sed -i 2d queue.txt; echo 8 >> done.txt; printf torn >> .teaqueue/queue.txt/journal")
        wait_for(lambda: not here.status()["running"])
    before, here.env = here.contents(), {"TEAQUEUE_TOKEN": "", "XDG_CACHE_HOME": str(tmp_path / "home")}
    for look in [*LOOKS, f"backup create {tmp_path}/saved.jsonl"]:
        here.teaqueue(*look.split())
    web = here.start("teaqueue", "web", "--port", "0")
    address, key = wait_for(lambda: web.out.strip()).split("/?key=")
    request = urllib.request.Request(f"{address}/metrics", headers={"Authorization": f"Bearer {key}"})
    assert b"waiting" in urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
    assert here.contents() == before and not os.listdir(tmp_path / "home")


def test_in_python_a_queue_that_does_not_exist_yet_is_empty(here):
    before = here.contents()
    for path in (here / "new.txt", here / "no folder/new.txt"):
        queue = Queue(path)
        assert (queue.status().left, list(queue.list()), list(queue.history())) == (0, [], [])
        assert (queue.cancel(all=True), queue.tidy(), queue.wait(), queue.stop()) == (0, 0, 0, False)
    assert here.contents() == before
    Queue(here / "new.txt").pause()
    assert here.status("-q", "new.txt")["paused"]


@needs("mount", "umount", root=True)
@pytest.mark.parametrize("trouble", ["full", "read-only"])
def test_looks_work_on_a_full_or_read_only_disk(here, tmp_path, trouble):
    (small := tmp_path / "small").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", small], check=True)
    try:
        here.env["TEAQUEUE_QUEUE"] = str(small / "queue.txt")
        here.fill("a", "bad", name=small / "queue.txt")
        server = here.server()
        here.client("--exit-when-done", "./worker").ends(1)
        server.crash()
        with contextlib.suppress(OSError):
            (small / "ballast").write_bytes(bytes(2 << 20 if trouble == "full" else 0))
        if trouble == "read-only":
            subprocess.run(["mount", "-o", "remount,ro", small], check=True)
        for look in LOOKS:
            here.teaqueue(*look.split())
        assert [row["line"] for row in here.objects("history", "--failed")] == here.listed() == ["bad"]
    finally:
        subprocess.run(["umount", "--lazy", small], check=True)


@needs("setpriv", root=True)
@pytest.mark.parametrize(
    "words", ["status", "add c", "cancel b", "pause", "run --capture echo", "add -q new.txt c"]
)
def test_after_root_has_used_a_queue_it_is_still_its_owners(theirs, words):
    theirs.teaqueue(*words.split())
    assert {path.lstat().st_uid for path in theirs.path.rglob("*")} == {OWNER}
    for own in ("resume", "add d", "run true"):
        theirs.start(*as_user(OWNER), *own.split()).ends()
    assert "d" in theirs.lines("done.txt")


@needs("setpriv", root=True)
def test_another_user_can_look_but_not_change(theirs):
    theirs.start(*as_user(OWNER), "run", "./worker").ends(1)
    before = theirs.contents()
    for look in LOOKS:
        theirs.start(*as_user(COLLEAGUE), *look.split()).ends()
    assert "Permission denied" in theirs.start(*as_user(COLLEAGUE), "add", "c").ends(2).err
    assert theirs.contents() == before


@needs("setpriv", root=True)
def test_a_colleague_who_comes_first_does_not_lock_the_owner_out(theirs):
    theirs.path.chmod(0o775)
    (theirs / "queue.txt").chmod(0o664)
    theirs.start(*as_user(COLLEAGUE), "add", "c", umask=0o077).ends()
    assert theirs.start(*as_user(OWNER), "run", "cat").ends().out.split() == ["a", "bad", "c"]
    assert not any(path.stat().st_mode & 0o002 for path in theirs.path.rglob("*"))


@needs("setpriv", root=True)
def test_root_gives_away_no_file_outside_the_owners_folders(theirs):
    theirs.teaqueue("run", "--done", log := theirs.path.parent / "log.txt", "true")
    assert log.stat().st_uid == 0


@needs("setpriv", root=True)
def test_in_a_folder_that_all_may_write_each_queue_stays_its_owners(theirs):
    os.chown(theirs.path, 0, 0)
    theirs.path.chmod(0o1777)
    for uid in (OWNER, COLLEAGUE):
        theirs.fill("a", name=f"{uid}.txt")
        os.chown(theirs / f"{uid}.txt", uid, uid)
        theirs.teaqueue("add", "-q", f"{uid}.txt", "b")
    for uid in (OWNER, COLLEAGUE):
        assert theirs.start(*as_user(uid), "run", "-q", f"{uid}.txt", "cat").ends().out == "a\nb\n"
