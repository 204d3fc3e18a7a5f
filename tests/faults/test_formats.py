"""What a release has stored opens whole."""

import shutil
from pathlib import Path

from teaqueue import Queue


def restore(here, name):
    """Each fixture was left by a killed server. Never regenerate one: later formats get their own."""
    shutil.copytree(Path(__file__).parent / name, here.path, dirs_exist_ok=True)
    (here / ".teaqueue").mkdir()
    (here / "state").rename(here / ".teaqueue/queue.txt")


def test_a_folder_of_format_3_opens_whole(here):
    """A row was in the journal and not yet in the results file, and a line had failed for good."""
    restore(here, "format_3")
    assert here.teaqueue("results").out == "of finished\nof later\n"
    item = Queue(here / "queue.txt").get("first")
    assert (item.state, item.meta, item.output) == ("done", {"team": "data"}, "of finished\n")
    assert [row["reason"] for row in here.objects("history", "--failed")] == ["no such file"]
    here.teaqueue("run", "cat", code=1)
    here.teaqueue("retry", "--all")
    here.teaqueue("run", "cat")
    assert here.teaqueue("results").out == "of finished\nfor good\nwas running\nof later\nmerge\n"


def test_a_folder_of_format_2_opens_whole(here):
    """An add was waiting for a writer, and an editor had the file open since before a cancel."""
    restore(here, "format_2")
    assert here.listed() == ["was running", "twin", "twin", "deferred", "bad"]
    here.fill("# a comment", "twin", "finished", "bad", "was running", "cancelled", "mine")
    assert here.teaqueue("run", "cat").out == "twin\nbad\nwas running\nmine\ndeferred\n"
    assert here.lines() == ["# a comment"]


def test_a_folder_of_format_1_opens_whole(here):
    restore(here, "format_1")
    Queue(here / "queue.txt").retry("bad with retries")  # In case its backoff has not passed yet.
    states = {(row["line"], row["state"]) for row in here.objects("list") if not row.get("cron")}
    assert states == {
        ("was running", "waiting"),
        ("old", "waiting"),
        ("spent", "waiting"),
        ("caf\udce9", "held"),
        ("bad with retries", "waiting"),
        ("bad", "failed"),
    }
    status = here.status()
    assert (status["done"], status["cancelled"], status["paused"]) == (3, 1, True)
    assert [row["stdout"] for row in here.objects("history", "--output", "finished")] == [
        "output of finished\n"
    ]
    assert here.objects("backup", "restore", "backup.jsonl", "-q", "restored.txt")[0]["count"] == 11
    here.teaqueue("cancel", "yearly")
    here.teaqueue("resume")
    run = here.teaqueue("run", "sh", "-c", 'echo "$(cat) $TEAQUEUE_ATTEMPT"')
    assert sorted(run.out.splitlines()) == [
        "bad 1",
        "bad with retries 2",
        "old 1",
        "spent 1",
        "was running 1",
    ]
