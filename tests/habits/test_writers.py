"""An add beside other programs that write the queue, and deleting one of two copies."""

import pytest

from teaqueue import Queue
from tests.support.folder import wait_for


@pytest.mark.parametrize("is_served", [False, True])
@pytest.mark.parametrize("first", [b"", b"a.webm\n", b"a.we"])
@pytest.mark.parametrize("flags", [[], ["--front"], ["--unique"]])
def test_an_add_survives_a_program_that_is_filling_the_file(here, slow_writer, is_served, first, flags):
    writer = slow_writer(here, ">")
    writer.stdin.write(first)
    wait_for(lambda: (here / "queue.txt").read_bytes() == first)
    server = is_served and here.server()
    here.teaqueue("add", *flags, "urgent-video.webm")
    assert "urgent-video.webm" in here.listed()
    writer.stdin.write(b"a.webm\nb.webm\n"[len(first) :])
    writer.stdin.close()
    writer.ends()
    if server:
        here.reaches("queue.txt", 3)
        server.crash()
    ran = here.teaqueue("run", "cat").out.split()
    assert ran.pop(0 if flags == ["--front"] else 2) == "urgent-video.webm" and ran == ["a.webm", "b.webm"]


@pytest.mark.parametrize("first", [b"", b"a.webm\n"])
def test_an_add_survives_a_writer_that_cannot_be_seen(here, slow_writer, first):
    here.env["TEST_WITHOUT"] = "linux"
    writer = slow_writer(here, ">")
    writer.stdin.write(first)
    wait_for(lambda: (here / "queue.txt").read_bytes() == first)
    here.teaqueue("add", "urgent-video.webm")
    writer.stdin.write(b"b.webm\n")
    writer.stdin.close()
    writer.ends()
    assert here.teaqueue("run", "cat").out.split() == [*first.decode().split(), "urgent-video.webm", "b.webm"]


def test_a_deferred_line_is_waiting_and_cannot_slip_past_a_cancel_or_the_end_of_a_run(here, slow_writer):
    writer = slow_writer(here, ">")
    item = Queue(here / "queue.txt").add("x")
    assert item.state == "waiting" and "will go in when" in " ".join(here.status()["advice"])
    assert "is writing" in here.teaqueue("cancel", "x", code=2).err
    assert here.objects("add", "--unique", "x")[0]["skipped"] == 1
    run = here.start("teaqueue", "run", "cat").says("Serving")
    writer.stdin.close()
    assert run.ends().out == "x\n"


@pytest.mark.parametrize("flags", [[], ["--front"]])
def test_an_add_does_not_wait_for_a_program_that_only_appends(anywhere, slow_writer, flags):
    anywhere.fill("held #tq: hold")
    writer = slow_writer(anywhere, ">>")
    run = anywhere.start("teaqueue", "run", "--wait", "./worker").says("Serving")
    anywhere.teaqueue("add", *flags, "added")
    anywhere.reaches("done.txt", 1)
    writer.stdin.write(b"tailed\n")
    assert anywhere.reaches("done.txt", 2) == ["added", "tailed"]
    assert writer.poll() is None and run.poll() is None


@pytest.mark.parametrize(
    "again", ["teaqueue add a", "teaqueue redo a", "echo a >> queue.txt; teaqueue status"]
)
@pytest.mark.parametrize(
    "delete", ["sed -i 1d queue.txt", 'rest=$(tail -n +2 queue.txt); echo "$rest" > queue.txt']
)
@pytest.mark.parametrize("is_killed", [False, True])
def test_deleting_the_finished_one_of_two_copies_leaves_the_waiting_one(here, again, delete, is_killed):
    here.fill(*"abcd")
    here.hold("b")
    server, client = here.server(), here.client("--exit-when-done", "./worker")
    here.reaches("done.txt", 1)
    here.shell(again)
    wait_for(
        lambda: [path.read_text() for path in here.path.glob(".teaqueue/*/seen-*")] == ["a\nb\nc\nd\na\n"]
    )
    if is_killed:
        server.crash()
    here.shell(delete)
    if is_killed:
        here.server()
    here.release("b")
    client.ends()
    assert here.lines("started") == [*"abcda"]


@pytest.mark.parametrize("first", ["running", "bad"])
def test_deleting_a_running_or_failed_copy_leaves_the_waiting_one(here, first):
    here.fill(first, "slow")
    here.hold("running", "slow")
    server, _ = here.server(), here.client()
    here.counts(running=1, failed=int(first == "bad"))
    here.teaqueue("add", first)
    here.shell("sed -i 1d queue.txt")
    server.says("1 removed")
    here.release("running", "slow")
    assert here.reaches("started", 3) == [first, "slow", first]


def test_a_waiting_copy_stays_in_a_large_file_that_is_edited_in_place_while_no_server_runs(here):
    held = [f"line {number:060} #tq: hold" for number in range(100_000)]
    here.fill("a", *held, "a #tq: hold")
    here.teaqueue("run", "--no-rewrite", "./worker")
    here.fill(*held[:-1], "a")
    here.teaqueue("run", "./worker")
    assert here.lines("started") == ["a", "a"]


def test_with_no_server_an_add_to_the_front_does_not_hold_up_later_ones_behind_an_appender(here, slow_writer):
    here.fill("a")
    slow_writer(here, ">>")
    here.teaqueue("add", "--front", "first")
    wait_for(lambda: here.teaqueue("add", "--unique", "last") and here.lines() == ["first", "a", "last"])
