"""Editing the queue with real programs, while it is served and while it is not."""

import signal
import subprocess

import psutil
import pytest

from teaqueue import Queue
from tests.support.folder import needs, wait_for

VIM = "vim -u DEFAULTS -c 'set backupskip=' -n --not-a-term -c '{}' -c wq queue.txt"
EDITS = [
    pytest.param(VIM.format("$m0"), "ebcd", marks=needs("vim"), id="vim"),
    pytest.param("sed -i.old '/c/d' queue.txt", "bde", id="sed"),
    pytest.param("sort -r -o queue.txt queue.txt", "edcb", id="sort"),
    pytest.param("echo f >> queue.txt", "bcdef", id="append"),
]


@pytest.mark.parametrize(("edit", "order"), EDITS)
def test_a_live_edit_takes_effect_on_the_next_line(anywhere, edit, order):
    anywhere.fill(*"0abcde")
    anywhere.hold("a")
    run = anywhere.start("teaqueue", "run", "--rate", "1000/s", "./worker")
    anywhere.reaches("started", 2)
    anywhere.shell(edit)
    anywhere.release("a")
    run.ends()
    assert "".join(anywhere.lines("started")) == "".join(anywhere.lines("done.txt")) == "0a" + order
    assert anywhere.lines() == []


@pytest.mark.parametrize(("edit", "order"), EDITS)
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_edit_while_stopped_takes_effect_and_the_client_carries_on(here, edit, order, stop):
    here.fill(*"0abcde")
    here.hold("a")
    server, client = here.server("--rate", "1000/s"), here.client("--exit-when-done", "./worker")
    here.reaches("started", 2)
    here.reaches("done.txt", 1)
    server.send_signal(stop)
    server.wait()
    here.shell(edit)
    here.release("a")
    here.server("--exit-when-done").ends()
    client.ends()
    assert "".join(here.lines("started")) == "".join(here.lines("done.txt")) == "0a" + order


def slow_writer(here, redirect):
    return here.start("sh", "-c", f"exec cat {redirect} queue.txt", stdin=subprocess.PIPE, bufsize=0)


def test_half_a_line_is_never_handed_out(anywhere):
    anywhere.fill()
    writer = slow_writer(anywhere, ">>")
    run = anywhere.start("teaqueue", "run", "--wait", "./worker").says("Serving")
    writer.stdin.write(b"first\nsec")
    assert anywhere.reaches("done.txt", 1) == ["first"]
    assert anywhere.status()["waiting"] == 0
    writer.stdin.write(b"ond\nlast")
    writer.stdin.close()
    assert anywhere.reaches("done.txt", 3) == anywhere.lines("started") == ["first", "second", "last"]
    run.interrupt()


def test_run_stays_for_as_long_as_a_writer_has_the_file_open(here):
    here.fill()
    writer = slow_writer(here, ">>")
    writer.stdin.write(b"a\n")
    here.reaches("queue.txt", 1)
    run = here.start("teaqueue", "run", "./worker")
    here.reaches("done.txt", 1)
    assert here.status()["server"]
    writer.stdin.write(b"b\n")
    writer.stdin.close()
    run.ends()
    assert here.lines("done.txt") == ["a", "b"]


def test_a_writer_that_stays_stops_the_rewrite_but_nothing_repeats(here):
    here.fill()
    writer = slow_writer(here, ">>")
    writer.stdin.write(b"a\n")
    run = here.start("teaqueue", "run", "--wait", "./worker")
    here.reaches("done.txt", 1)
    assert "The next start skips" in run.interrupt().err
    writer.stdin.write(b"b\n")
    writer.stdin.close()
    writer.ends()
    assert "Skipping 1 line" in here.teaqueue("run", "./worker").err
    assert here.lines("started") == ["a", "b"]


def test_without_leases_an_idle_writer_loses_nothing_to_rewrites(here):
    here.env["TEST_WITHOUT"] = "linux"
    here.fill()
    writer = slow_writer(here, ">>")
    run = here.start("teaqueue", "run", "--wait", "./worker")
    for count, line in enumerate([b"a\n", b"b\n", b"c\n"], 1):
        writer.stdin.write(line)
        here.reaches("done.txt", count)
        assert here.objects("tidy") == [{"count": 1}]
    run.interrupt()
    writer.stdin.write(b"d\n")
    writer.stdin.close()
    writer.ends()
    wait_for(lambda: here.listed() == ["d"])


def test_refilling_the_file_slowly_does_not_repeat_finished_lines(here):
    here.fill("a", "b")
    run = here.start("teaqueue", "run", "--wait", "./worker")
    here.reaches("done.txt", 2)
    writer = slow_writer(here, ">")
    writer.stdin.write(b"new\n")
    here.reaches("done.txt", 3)
    writer.stdin.write(b"a\nb\nlast\n")
    writer.stdin.close()
    here.reaches("done.txt", 4)
    run.interrupt()
    assert here.lines("started") == ["a", "b", "new", "last"]


def test_a_deleted_running_line_finishes_and_cancels_no_later_copy(here):
    here.fill("a", "b #tq: hold")
    here.hold("a")
    server, _ = here.server(), here.client()
    here.reaches("started", 1)
    here.fill("b #tq: hold")
    server.says("0 added, 1 removed")
    here.release("a")
    here.reaches("done.txt", 1)
    server.crash()
    here.append("a")
    here.server()
    assert here.reaches("done.txt", 2) == ["a", "a"]


def test_a_file_that_goes_bad_is_served_again_once_mended(here):
    here.fill("a")
    server = here.server()
    (here / "queue.txt").write_bytes("a\nb\n".encode("utf-16"))
    server.says("is UTF-16")
    here.client().says("Joined")
    assert here.status()["running"] == 0 and here.lines("started") == []
    here.fill("a", "b")
    assert here.reaches("done.txt", 2) == ["a", "b"]


def test_a_missing_file_changes_nothing(here):
    here.fill("a", "b")
    here.hold("a")
    run = here.start("teaqueue", "run", "--wait", "./worker")
    here.reaches("started", 1)
    (here / "queue.txt").rename(here / "away")
    here.release("a")
    here.reaches("done.txt", 2)
    here.append("c", name="away")
    (here / "away").rename(here / "queue.txt")
    here.reaches("done.txt", 3)
    run.interrupt()
    assert here.lines("started") == ["a", "b", "c"] and here.lines() == []


def test_an_edit_in_the_middle_of_a_large_file_is_noticed_beside_an_append(here):
    lines = [f"line {number:07} #tq: hold".ljust(60, " ") for number in range(100_000)]
    here.fill(*lines)
    here.server(), here.client().says("Joined")
    with open(here / "queue.txt", "r+b") as file:
        file.seek(61 * 90_000)
        file.write(b"freed #tq:".ljust(60))
        file.seek(0, 2)
        file.write(b"appended\n")
    assert sorted(here.reaches("done.txt", 2)) == ["appended", "freed"]


def test_changing_an_option_takes_effect_live(here):
    here.fill("a #tq: hold", "b #tq: at=2999-01-01", "c #tq: priorty=9")
    server = here.server().says("line 3 is held: 'priorty=9' is not an option")
    here.client()
    assert [here.status()[state] for state in ("held", "delayed", "waiting")] == [2, 1, 0]
    here.fill("a", "b #tq: AT=2001-01-01 Priority=7", "c #tq: priority=9")
    assert here.reaches("done.txt", 3) == ["c", "b", "a"]
    server.interrupt()


def test_replaced_versions_of_the_file_are_let_go(here):
    here.fill("a")
    server = psutil.Process(here.server().pid)
    queue = Queue(here / "queue.txt")
    queue.status()
    before = server.num_fds()
    for number in range(20):
        here.fill(number, name="saved")
        (here / "saved").replace(here / "queue.txt")
        assert [line.line for line in queue.list()] == [str(number)]
    assert server.num_fds() < before + 10
