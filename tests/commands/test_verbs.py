"""Each verb through the real command: with no server, with one, and from another folder by --host."""

import os

import pytest

from tests.support.folder import wait_for


@pytest.fixture(params=["stopped", "served", "remote"])
def queue(request, here, make_folder):
    """A queue in which `done` has finished and `bad` has failed, and a way to run verbs on it."""
    here.fill("done", "bad")
    server = here.server()
    here.client(
        "--exit-when-done", "--capture", "sh", "-c", "./worker || { echo why >&2; exit 3; }; echo fine"
    ).ends(1)
    here.append(
        "a",
        "b #tq: priority=9 meta.team=data",
        "c #tq: id=see",
        "later #tq: at=2999-01-01T00:00Z",
        "kept #tq: hold",
    )
    if request.param == "stopped":
        server.interrupt()
    here.caller = here
    if request.param == "remote":
        here.caller = make_folder("elsewhere")
        here.caller.env["TEAQUEUE_HOST"] = f"localhost:{here.port()}"
    here.is_served = request.param != "stopped"
    return here


def test_status_and_list(queue):
    status = queue.caller.status()
    counts = {"waiting": 3, "delayed": 1, "held": 1, "running": 0, "done": 1, "failed": 1, "cancelled": 0}
    assert {state: status[state] for state in counts} == counts
    text = queue.caller.teaqueue("status", "--check", code=1).out
    assert ("No client is connected" if queue.is_served else "No server is running") in text
    assert queue.caller.listed() == ["b", "a", "c", "later", "kept", "bad"]
    assert queue.caller.listed("--state", "failed", "--state", "DONE") == ["bad", "done"]
    assert queue.caller.objects("list", "--meta", "team=data") == [
        {"line": "b", "state": "waiting", "priority": 9, "meta": {"team": "data"}}
    ]


def test_add(queue):
    caller = queue.caller
    caller.teaqueue("add", "one", "text #tq: hold", "ends in CR\r")
    caller.teaqueue(
        "add", "--priority", "10", "--timeout", "1h30m", "--meta", "k=a b", input=b"\xef\xbb\xbfpiped\r\n\r\n"
    )
    caller.teaqueue("add", "--front", "top")
    caller.teaqueue("add", "--id", "see", "--delay", "1h", "replaced")
    assert caller.objects("add", "--unique", "done", "a", "new", "new") == [
        {"added": 1, "replaced": 0, "skipped": 3}
    ]
    assert caller.listed("--state", "waiting") == [
        "piped",
        "b",
        "top",
        "a",
        "one",
        "text #tq: hold",
        "ends in CR\r",
        "new",
    ]
    assert caller.listed("--state", "delayed") == ["replaced", "later"]
    assert "piped #tq: priority=10 timeout=5400 'meta.k=a b'" in queue.lines()


def test_cancel(queue):
    caller = queue.caller
    caller.teaqueue("cancel", "nothing", code=1)
    assert caller.objects("cancel", "a", "--id", "see", "--match", "^la") == [{"count": 3}]
    assert queue.lines() == ["bad", "b #tq: priority=9 meta.team=data", "kept #tq: hold"]
    assert sorted(caller.listed("--state", "cancelled")) == ["a", "c", "later"]
    caller.teaqueue("cancel", "--all")
    assert queue.lines() == [] and caller.status()["cancelled"] == 6 and queue.lines("done.txt") == ["done"]


def test_retry_redo_and_front(queue):
    caller = queue.caller
    for verb in ("retry", "redo", "front"):
        caller.teaqueue(verb, "nothing", code=1)
    caller.teaqueue("retry", "--all")
    caller.teaqueue("redo", "done")
    caller.teaqueue("front", "--id", "see")
    assert caller.listed("--state", "waiting") == ["b", "c", "bad", "a", "done"]


def test_pause_resume_wait_stop_and_tidy(queue):
    caller = queue.caller
    caller.teaqueue("tidy")
    assert queue.lines()[0] == "bad"
    caller.teaqueue("cancel", "later")
    caller.teaqueue("pause")
    server = queue.processes[0] if queue.is_served else queue.server()
    queue.client()
    wait_for(lambda: caller.status()["clients"])
    caller.teaqueue("wait", "--timeout", "0.3", code=2)
    assert caller.status()["paused"] and len(queue.lines("started")) == 2
    caller.teaqueue("resume")
    caller.teaqueue("wait", code=1)
    caller.teaqueue("stop")
    server.ends()
    assert queue.lines() == ["bad", "kept #tq: hold"]
    queue.teaqueue("wait", code=1)
    assert queue.objects("stop") == [{"stopping": False}]


def test_history(queue):
    caller = queue.caller
    rows = [row.split("\t") for row in caller.teaqueue("history").out.splitlines()]
    assert [(row[2], row[3], row[6]) for row in rows] == [("done", "0", "done"), ("failed", "3", "bad")]
    (failure,) = caller.objects("history", "--failed", "--output")
    assert (failure["line"], failure["exit"], failure["stdout"], failure["stderr"]) == ("bad", 3, "", "why\n")
    assert caller.teaqueue("history", "--output", "--last", "1", "done").out.endswith("\tdone\n    fine\n")


def test_backup_delete_everything_restore(queue):
    caller = queue.caller
    queue.append(
        os.fsdecode(b"caf\xe9"), "a", "tick #tq: cron='0 9 1 1 *'", "odd #tq: bogus", "x #tq: y #tq:", "gone"
    )
    caller.teaqueue("cancel", "gone")

    def picture(folder):
        states = [
            f"--state={state}" for state in ("waiting", "delayed", "held", "failed", "done", "cancelled")
        ]
        return folder.objects("list", *states), [folder.status()[state[8:]] for state in states]

    before, file = picture(caller), caller.teaqueue("backup", "create").out.strip()
    assert [row["file"] for row in caller.objects("backup", "list")] == [file]
    if queue.is_served:
        queue.processes[0].interrupt()
    queue.shell("rm -r queue.txt done.txt .teaqueue")
    assert [row["count"] for _ in range(2) for row in queue.objects("backup", "restore", caller / file)] == [
        13,
        0,
    ]
    assert picture(queue) == before and b"caf\xe9\n" in (queue / "queue.txt").read_bytes()
    caller.teaqueue("backup", "delete", os.path.basename(file))
    assert caller.objects("backup", "list") == []
    queue.teaqueue("backup", "delete", "queue.txt", code=2)


def test_status_of_several_queues_has_a_total(here):
    here.fill("a", "b")
    here.fill("c", name="other.txt")
    assert [row["waiting"] for row in here.objects("status", "queue.txt", "other.txt")] == [2, 1, 3]
    assert here.teaqueue("status", "queue.txt", "other.txt").out.splitlines()[3].split()[:2] == ["total", "3"]
    here.teaqueue("run", "true")
    here.teaqueue("status", "--check")


def test_a_running_line_is_cancelled_only_when_asked(here):
    here.fill("a", "b")
    here.hold("a")
    run = here.start("teaqueue", "run", "./worker")
    here.reaches("started", 1)
    assert "--running" in here.teaqueue("cancel", "a", code=1).err
    here.teaqueue("cancel", "--running", "a")
    run.ends()
    assert here.lines("finished") == here.lines("done.txt") == ["b"] and here.lines() == []


@pytest.mark.parametrize("without", ["", "locks"])
def test_verbs_and_a_starting_server_take_turns(here, without):
    here.env["TEST_WITHOUT"] = without
    here.fill()
    adders = [
        here.start("sh", "-c", 'for n in 1 2 3 4; do teaqueue add "$0 $n" || exit; done', number)
        for number in range(4)
    ]
    for _ in range(2):
        here.server().interrupt()
    for adder in adders:
        adder.ends()
    assert sorted(here.lines()) == [f"{a} {n}" for a in range(4) for n in range(1, 5)]


def test_a_pattern_that_backtracks_is_refused_and_the_server_goes_on(here):
    here.fill("a" * 60 + "!")
    server = here.server()
    assert "Simplify" in here.teaqueue("cancel", "--match", "(a|aa)+$", code=2).err
    server.interrupt()


def test_a_dry_run_beside_a_writer_and_the_log_of_a_queue_with_no_extension(here):
    here.fill("a", name="jobs")
    with open(here / "jobs", "a"):
        assert here.teaqueue("run", "-q", "jobs", "--dry-run", "echo", "{}").out == "echo a\n"
    here.teaqueue("run", "-q", "jobs", "true")
    assert here.lines("jobs.done") == ["a"]
