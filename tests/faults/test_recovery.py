"""Crashes, and what users do to the files around them."""

import signal

import pytest

from teaqueue.storage.state_folder import FORMAT
from tests.support.folder import wait_for


def crashed_after(here, *finished, left=("last #tq: hold",)):
    here.fill(*finished, *left)
    server = here.server()
    here.client("--exit-when-done", "./worker").ends()
    return server


def test_results_that_a_client_could_not_report_are_delivered_by_the_next(here):
    here.fill("a", "b")
    here.hold("a")
    server, client = here.server(), here.client()
    here.reaches("started", 1)
    server.crash()
    client.send_signal(signal.SIGINT)
    client.says("Letting")
    here.release("a")
    assert "1 result kept on disk" in client.ends().err
    here.server()
    here.client("--exit-when-done", "./worker").ends()
    assert here.lines("started") == here.lines("done.txt") == ["a", "b"]
    assert not list((here / "../home").rglob("unreported/*"))


def test_a_client_that_has_given_up_on_the_server_still_keeps_its_running_line(here):
    here.fill("a", "b")
    here.hold("a")
    server = here.server()
    client = here.python(
        "import sys, teaqueue.cli.main, teaqueue.client.feeding.policy as policy\npolicy.NO_SERVER_SECONDS = 5\n"
        "sys.argv[1:] = ['--exit-when-done', './worker']\nteaqueue.cli.main.client()"
    )
    here.reaches("started", 1)
    server.interrupt()
    client.says("so leaving")
    here.server().says("joined")
    here.release("a")
    assert client.ends().err.count("so leaving") == 1
    assert here.lines("done.txt") == here.lines("started") == ["a"]


def test_the_lines_of_a_killed_client_on_this_host_run_again_without_the_wait(here):
    here.fill("a")
    here.hold("a")
    server, client = here.server("--lost-after", "1h"), here.client()
    events = here.start("teaqueue", "events").says("Listening")
    here.reaches("started", 1)
    client.kill()
    server.says("1 line will run again")
    here.release("a")
    here.client("--exit-when-done", "./worker").ends()
    assert here.lines("done.txt") == ["a"]
    wait_for(lambda: '"recovered"' in events.out)


def test_a_server_that_was_stopped_for_a_while_blames_no_client(here):
    here.fill("a")
    here.hold("a")
    server, first = here.server("--lost-after", "2"), here.client()
    here.reaches("started", 1)
    here.client().says("Joined")
    server.freeze()
    here.teaqueue("status", "--host", "localhost", code=2)  # Gives up well after --lost-after.
    server.thaw()
    first.says("The server is back")
    here.release("a")
    assert here.reaches("done.txt", 1) == here.lines("started") == ["a"]


def test_a_client_stays_with_its_own_queue(here, make_folder):
    other = make_folder("other")
    here.fill("a")
    other.fill("a", "b")
    here.hold("a")
    server, client = here.server(), here.client("--host", "localhost", "./worker")
    here.reaches("started", 1)
    server.interrupt()
    impostor = other.server()
    assert other.port() == here.port()
    here.release("a")
    client.says("another queue")
    impostor.interrupt()
    here.server()
    assert here.reaches("done.txt", 1) == here.lines("started") == ["a"] and other.lines() == ["a", "b"]


@pytest.mark.parametrize(
    "rotate", ["rm done.txt", "mv done.txt done.1", ": > done.txt", "sed -i.old 1d done.txt"]
)
def test_a_running_server_keeps_its_counts_when_done_txt_is_rotated(here, rotate):
    server = crashed_after(here, "a", "b")
    here.shell(rotate)
    here.append("c")
    here.client("--exit-when-done", "./worker").ends()
    server.crash()
    here.teaqueue("run", "./worker")
    assert here.lines("started") == ["a", "b", "c"] and here.lines("done.txt")[-1] == "c"


def test_a_done_txt_that_was_replaced_while_stopped_is_only_a_log(here):
    crashed_after(here, "a").interrupt()
    here.fill("b", "c", name="done.txt")
    here.fill("b")
    assert here.teaqueue("run", "cat").out == "b\n"


def test_a_spent_entry_cancels_no_later_copy_across_a_crash(here):
    server = crashed_after(here, "a", "b")
    here.fill("b")
    server.says("removed")
    here.status()
    server.crash()
    here.append("a")
    assert here.teaqueue("run", "cat").out == "a\n"


def test_a_torn_entry_never_counts_for_a_shorter_line(here):
    crashed_after(here, "file10", left=["file1 #tq: hold"]).crash()
    journal = here / ".teaqueue/queue.txt/journal"
    records = journal.read_bytes()
    journal.write_bytes(records[: records.rindex(b"\n", 0, records.rindex(b'["log_end"')) + 1])
    (here / "done.txt").write_bytes(b"file1")
    here.fill("file10", "file1")
    assert here.teaqueue("run", "cat").out == "file1\n"
    assert here.lines("done.txt") == ["file10", "file1"]


def test_a_damaged_journal_means_a_message_and_repeats_not_losses(here):
    crashed_after(here, "a").crash()
    for name in ("journal", "address", "history.tsv", "format"):
        (here / ".teaqueue/queue.txt" / name).write_bytes(b"\xff\0 rubbish\n")
    run = here.teaqueue("run", "cat")
    assert run.out == "a\n" and "damaged" in run.err
    assert len(here.objects("history")) == 1


def test_a_newer_format_is_refused_untouched(here):
    crashed_after(here, "a").crash()
    (here / ".teaqueue/queue.txt/format").write_text(f"{FORMAT + 1}\n")

    def contents():
        return {path: path.read_bytes() for path in here.path.rglob("*") if path.is_file()}

    before = contents()
    for words in (["run", "cat"], ["status"], ["add", "b"]):
        assert "Upgrade teaqueue" in here.teaqueue(*words, code=2).err
    assert contents() == before
