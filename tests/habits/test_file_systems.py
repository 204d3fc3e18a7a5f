"""Shares, memory cards and cloud folders."""

import os

import pytest

from tests.support.folder import EIGHT, wait_for
from tests.support.mounts import needs_mount


def on(*kinds):
    return pytest.mark.parametrize("kind", [pytest.param(kind, marks=needs_mount(kind)) for kind in kinds])


EVERY_KIND = on("bindfs", "sshfs", "mergerfs", "exfat", "rclone")


@EVERY_KIND
@pytest.mark.parametrize("is_served", [False, True])
def test_verbs_and_rewrites_work(here, mount, kind, is_served):
    point = mount(kind).point
    here.env["TEAQUEUE_QUEUE"] = str(point / "queue.txt")
    here.fill(*"abc", name=point / "queue.txt")
    server = is_served and here.server()
    here.shell("teaqueue add --front urgent; teaqueue cancel b; teaqueue add d; teaqueue add e")
    assert here.lines(point / "queue.txt") == ["urgent", *"acde"]
    if server:
        server.crash()
    assert here.teaqueue("run", "cat").out.split() == here.lines(point / "done.txt") == ["urgent", *"acde"]
    assert here.lines(point / "queue.txt") == [] and here.teaqueue("run", "cat").out == ""
    assert here.lines(point / ".teaqueue/queue.txt/previous.txt") == ["urgent", *"acde"]


@EVERY_KIND
def test_live_edits_and_a_stop(here, mount, half_done, kind):
    name = mount(kind).point / "queue.txt"
    run = half_done(name=name)
    here.shell(f"sed '/6/d' {name} > {name}.new; mv {name}.new {name}")
    run.says("1 removed")
    here.append("9", name=name)
    run.says("1 added")
    here.finish_after_ctrl_c(run, "4")
    assert here.lines(name) == [*"5789"]
    here.teaqueue("run", "-q", name, "./worker")
    assert here.lines("started") == [*"12345789"]


@on("bindfs", "sshfs", "exfat")
def test_an_add_survives_a_program_that_is_filling_the_file(here, mount, slow_writer, kind):
    name = mount(kind).point / "queue.txt"
    writer = slow_writer(here, ">", name)
    writer.stdin.write(b"a.webm\n")
    here.reaches(name, 1)
    here.teaqueue("add", "-q", name, "urgent-video.webm")
    writer.stdin.write(b"b.webm\n")
    writer.stdin.close()
    writer.ends()
    assert sorted(here.teaqueue("run", "-q", name, "cat").out.split()) == [
        "a.webm",
        "b.webm",
        "urgent-video.webm",
    ]


@on("bindfs")
@pytest.mark.parametrize("without", ["", "linux"], ids=["seen", "unseen"])
def test_a_writer_on_the_backing_folder_is_waited_for_and_loses_nothing(
    here, mount, slow_writer, kind, without
):
    mounted = mount(kind)
    here.env = {"TEAQUEUE_QUEUE": str(mounted.point / "queue.txt"), "TEST_WITHOUT": without}
    writer = slow_writer(here, ">>", mounted.backing / "queue.txt")
    here.start("teaqueue", "run", "--wait", "./worker").says("Serving")
    writer.stdin.write(b"first\nsec")
    here.reaches("started", 1)
    assert "is writing" in here.teaqueue("tidy", code=2).err
    writer.stdin.write(b"ond\n")
    here.reaches(mounted.backing / "done.txt", 2)
    here.teaqueue("tidy", code=0 if without else 2)
    writer.stdin.write(b"third\n")
    assert here.reaches("started", 3) == ["first", "second", "third"]


@on("rclone without a cache")
@pytest.mark.parametrize("words", ["add b", "run cat"])
def test_a_file_system_that_cannot_append_is_refused_with_the_fix(here, mount, kind, words):
    mounted = mount(kind)
    here.fill("a", name=(name := mounted.point / "queue.txt"))
    assert "--vfs-cache-mode" in here.teaqueue(*words.split(), env={"TEAQUEUE_QUEUE": str(name)}, code=2).err
    assert here.listed("-q", name) == here.lines(name) == ["a"]


@on("exfat")
def test_the_token_can_be_made_where_there_are_no_links(here, mount, kind):
    home = str(mount(kind).point)
    here.env = {"TEAQUEUE_TOKEN": "", "HOME": home, "XDG_CACHE_HOME": home}
    here.fill("a")
    assert here.teaqueue("run", "cat").out == "a\n"
    assert len(token := here.teaqueue("token").out) > 32 and here.teaqueue("token").out == token


@pytest.mark.parametrize("error", ["ENOTSUP", "EACCES", "EIO"])
def test_a_folder_that_cannot_be_synced_is_served(here, error):
    here.fill("a", "bad")
    here.teaqueue("run", "./worker", env={"TEST_FOLDER_SYNC": error}, code=1)
    assert (here.lines("done.txt"), here.lines()) == (["a"], ["bad"])


@pytest.mark.parametrize("without", ["true exchange", "true exchange,links"])
def test_an_exchange_that_is_only_a_rename_is_not_used(here, without):
    here.env["TEST_WITHOUT"] = without
    here.fill(*EIGHT)
    replaced = os.open(here / "queue.txt", os.O_RDONLY)
    here.teaqueue("cancel", *EIGHT[1:])
    assert here.lines(".teaqueue/queue.txt/previous.txt") == EIGHT
    with open(f"/dev/fd/{replaced}", "a") as late_writer:
        late_writer.write("late\n")
    os.close(replaced)
    wait_for(lambda: here.listed() == ["1", "late"])


@on("sshfs")
def test_a_run_does_not_end_before_lines_that_the_shares_cache_hides(
    here, mount, half_done, slow_writer, kind
):
    mounted = mount(kind)
    run = half_done(name=mounted.point / "queue.txt")
    writer = slow_writer(here, ">>", mounted.backing / "queue.txt")
    writer.stdin.write(b"9\n")
    here.release("4")
    here.reaches("started", 9)
    writer.stdin.write(b"10\n")
    writer.stdin.close()
    run.ends()
    assert here.lines("started") == [*EIGHT, "9", "10"]
