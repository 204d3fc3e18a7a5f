"""What a release has stored opens whole."""

import shutil
from pathlib import Path

from teaqueue import Queue


def test_a_folder_of_format_1_opens_whole(here):
    """The fixture was left by a killed server. Never regenerate it: later formats get fixtures of their own."""
    fixture = Path(__file__).parent / "format_1"
    shutil.copytree(fixture, here.path, dirs_exist_ok=True)
    (here / ".teaqueue").mkdir()
    (here / "state").rename(here / ".teaqueue/queue.txt")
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
