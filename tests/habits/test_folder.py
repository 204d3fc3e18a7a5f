"""Renaming, unmounting and cleaning a queue's folder, and reaching its file by other names."""

import os
import shutil
import signal

import pytest

from tests.support.folder import EIGHT, needs, wait_for
from tests.support.mounts import needs_mount


def test_a_server_follows_its_folder_and_leaves_the_old_path_alone(here, half_done, tmp_path):
    run, old = half_done(), here.path
    here.path = old.rename(tmp_path / "renamed")
    old.mkdir()
    run.says("is now")
    assert here.status()["queue"] == str(here / "queue.txt") and here.status()["server"]
    here.teaqueue("add", "9")
    here.release("4")
    run.ends()
    assert here.lines("started") == here.lines("done.txt") == [*EIGHT, "9"]
    assert here.lines() == [] and not os.listdir(old)


@pytest.mark.parametrize("kind", [pytest.param(kind, marks=needs_mount(kind)) for kind in ("bind", "sshfs")])
@pytest.mark.parametrize("comes_back", [False, True])
def test_while_its_file_system_is_unmounted_it_hands_out_nothing(here, mount, half_done, kind, comes_back):
    mounted = mount(kind)
    here.fill(*EIGHT, name=(name := mounted.point / "queue.txt"))
    run = half_done(name=name, fill=False)
    mounted.unmount()
    run.says("is gone")
    here.release("4")
    here.reaches(mounted.backing / "done.txt", 4)
    assert here.lines("started") == EIGHT[:4] and not os.listdir(mounted.point)
    if comes_back:
        mounted.mount()
        run.says("is back").ends()
    else:
        run.interrupt(130)
        assert not os.listdir(mounted.point)
        here.teaqueue("run", "-q", mounted.backing / "queue.txt", "./worker")
    assert here.lines("started") == here.lines(mounted.backing / "done.txt") == EIGHT


def test_a_deleted_folder_is_not_made_again(here, half_done, tmp_path):
    (tmp_path / "lists").mkdir()
    run = half_done(name=tmp_path / "lists/queue.txt")
    run.freeze()
    shutil.rmtree(tmp_path / "lists")
    run.thaw().says("is gone")
    here.finish_after_ctrl_c(run, "4")
    assert here.lines("started") == EIGHT[:4] and not (tmp_path / "lists").exists()


def test_a_renamed_queue_file_is_not_served_or_made_again_and_keeps_its_counts(here, half_done):
    run = half_done()
    (here / "queue.txt").rename(here / "batch.txt")
    run.says("queue.txt is gone")
    assert "is gone" in here.teaqueue("add", "9", code=2).err
    assert "teaqueue stop" in here.teaqueue("run", "-q", "batch.txt", "./worker", code=2).err
    here.release("4")
    here.reaches("done.txt", 4)
    run.interrupt(130)
    assert here.lines("started") == EIGHT[:4] and not (here / "queue.txt").exists()
    assert here.listed("-q", "batch.txt") == EIGHT[4:]
    here.teaqueue("run", "-q", "batch.txt", "./worker")
    assert here.lines("started") == EIGHT and here.lines("batch.txt") == []
    here.fill(*EIGHT)
    assert here.teaqueue("run", "cat").out.split() == EIGHT


def test_a_copy_of_a_deleted_list_does_not_get_its_counts(here):
    here.shell("seq 3 > a.txt; cp -p a.txt b.txt; teaqueue run -q a.txt --no-rewrite true; rm a.txt")
    assert here.teaqueue("run", "-q", "b.txt", "cat").out == "1\n2\n3\n"


def test_a_link_that_is_pointed_at_another_list_uses_that_lists_counts(here):
    here.shell("echo a > a.txt; echo b > b.txt; ln -s a.txt current.txt; teaqueue run -q current.txt true")
    here.shell(
        "teaqueue run -q b.txt --no-rewrite true; ln -sf b.txt current.txt; teaqueue add -q current.txt c"
    )
    assert here.teaqueue("run", "-q", "b.txt", "--no-rewrite", "cat").out == "c\n"


def test_deleting_the_state_again_and_again_under_a_busy_run_repeats_nothing(here):
    here.fill(*range(300))
    run = here.start("teaqueue", "run", "--wait", "--rate", "150/s", "./worker")
    here.reaches("done.txt", 1)
    for count in range(1, 6):
        here.shell("until rm -rf .teaqueue; do :; done")
        run.says("has been put back", count)
    here.teaqueue("wait")
    run.interrupt()
    assert (
        here.lines("started") == here.lines("done.txt") == list(map(str, range(300))) and here.lines() == []
    )


def test_an_add_makes_a_deleted_queue_file_anew(here):
    here.fill("a #tq: hold")
    server, _ = here.server(), here.client()
    (here / "queue.txt").unlink()
    server.says("is gone")
    here.teaqueue("add", "b")
    assert here.reaches("done.txt", 1) == ["b"]


@needs("git")
def test_git_clean_during_a_run(here, half_done):
    run = half_done()
    here.shell("git init -q; git add queue.txt worker started finished hold")
    wait_for(lambda: any("history" in os.readlink(fd.path) for fd in os.scandir(f"/proc/{run.pid}/fd")))
    run.freeze()  # So that the second one is there before the first has noticed.
    here.shell("git clean -qfdx")
    assert "already served" in here.teaqueue("run", "./worker", code=2).err
    run.thaw().says("has been put back")
    assert [row["line"] for row in here.objects("history")] == EIGHT[:3]
    here.teaqueue("pause")
    here.release("4")
    here.counts(running=0, waiting=4, server=True)
    run.crash()
    here.teaqueue("resume")
    here.teaqueue("run", "./worker")
    assert here.lines("started") == EIGHT


def test_a_server_whose_locks_another_has_taken_ends_without_writing(here):
    here.env["TEST_WITHOUT"] = "linux"
    here.fill("a")
    first = here.server()
    first.freeze()
    shutil.rmtree(here / ".teaqueue")
    second = here.server()
    assert f"process {second.pid}" in first.thaw().ends(2).err
    assert here.status()["server"]


@needs("rsync")
def test_a_sync_tool_that_puts_back_an_old_state_folder_does_no_harm(here, half_done):
    here.fill("old")
    here.teaqueue("run", "true")
    here.shell("cp -a .teaqueue ..")
    run = half_done()
    run.freeze()
    here.shell("rsync -aI --delete ../.teaqueue .")
    run.thaw().says("has been put back")
    here.teaqueue("pause")
    here.release("4")
    here.reaches("done.txt", 5)
    run.crash()
    assert here.listed() == EIGHT[4:]


@pytest.mark.parametrize(
    "names", [("queue.txt", "current.txt"), ("current.txt", "queue.txt"), ("hold/far", "current.txt")]
)
def test_every_name_of_a_file_meets_the_same_lock_and_counts(anywhere, half_done, names):
    first, second = names
    anywhere.fill(*EIGHT)
    (anywhere / "current.txt").symlink_to("queue.txt")
    (anywhere / "hold/far").symlink_to("../queue.txt")
    run = half_done(name=first, fill=False)
    assert f"process {run.pid}" in anywhere.teaqueue("run", "-q", second, "./worker", code=2).err
    anywhere.teaqueue("pause", "-q", second)
    anywhere.release("4")
    anywhere.counts("-q", second, running=0, done=4, server=True)
    run.send_signal(signal.SIGKILL)
    run.wait()
    anywhere.teaqueue("resume", "-q", second)
    anywhere.teaqueue("run", "-q", second, "./worker")
    assert anywhere.lines("started") == EIGHT


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=needs_mount(kind)) for kind in ("bind", "bindfs", "sshfs")]
)
@pytest.mark.parametrize("order", [1, -1])
def test_another_mount_of_the_folder_meets_the_same_lock(here, mount, half_done, kind, order):
    mounted = mount(kind)
    first, second = (mounted.point / "queue.txt", mounted.backing / "queue.txt")[::order]
    run = half_done(name=first)
    assert "already served" in here.teaqueue("run", "-q", second, "./worker", code=2).err
    here.teaqueue("add", "-q", second, "9")
    here.release("4")
    run.ends()
    assert here.lines("started") == [*EIGHT, "9"]


def test_a_moved_folder_is_the_same_queue_and_a_copy_is_another(here, tmp_path):
    here.fill("done", "a")
    here.hold("a")
    server, client = here.server("--done", "log.txt"), here.client("--host", "localhost", "./worker")
    here.reaches("started", 2)
    here.reaches("log.txt", 1)
    server.crash()
    shutil.copytree(here.path, tmp_path / "copy")
    assert here.teaqueue("run", "--port", "0", "cat", cwd=tmp_path / "copy").out == "a\n"
    here.path = here.path.rename(tmp_path / "moved")
    here.server()
    client.says("The server is back")
    here.release("a")
    assert here.reaches("log.txt", 2) == here.lines("started") == ["done", "a"]


def test_a_copy_of_a_served_folder_does_not_reach_the_original(here, tmp_path):
    here.fill("a")
    here.server()
    shutil.copytree(here.path, tmp_path / "copy")
    here.teaqueue("cancel", "a", cwd=tmp_path / "copy")
    assert here.lines() == ["a"]
