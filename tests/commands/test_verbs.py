"""Each verb through the real command: with no server, with one, and from another folder by --host."""

import json
import os
import statistics
import subprocess
from datetime import datetime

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


def test_restore_selects_by_queue_and_state_and_skips_what_has_run_since(here):
    here.fill("a", "b #tq: hold", "c")
    here.fill("x", name="other.txt")
    here.teaqueue("backup", "create", "all.jsonl", "-q", "queue.txt", "-q", "other.txt")
    here.fill("a")
    here.fill(name="other.txt")
    here.server()
    here.client("--exit-when-done", "true").ends()
    here.teaqueue("backup", "restore", "all.jsonl", "-q", "queue.txt", "--state", "waiting")
    assert here.listed() == ["c"] and here.lines("other.txt") == []


def test_a_backup_replaces_only_a_backup_or_an_empty_file(here):
    here.fill("a #tq: hold")
    here.fill('{"queue": "mail", "to": "ada"}', name="other.txt")
    os.mkfifo(here / "pipe")
    for name in ("other.txt", "pipe"):
        assert "is not a backup" in here.teaqueue("backup", "create", name, code=2).err
    assert here.lines("other.txt") == ['{"queue": "mail", "to": "ada"}']
    here.fill(name="saved")
    for lines in (["a #tq: hold"], ["a", "b"], ["a", "b", "c"]):
        here.fill(*lines)
        here.teaqueue("backup", "create", "saved")
        assert len(here.lines("saved")) == len(lines)


def test_a_backup_cannot_choose_a_file_elsewhere(here):
    (here / "b.jsonl").write_text('{"queue": "../outside.txt", "state": "waiting", "line": "x"}\n')
    assert "-q" in here.teaqueue("backup", "restore", "b.jsonl", code=2).err
    assert not (here / "../outside.txt").exists()


def test_status_of_several_queues_has_a_total(here):
    here.fill("a", "b")
    here.fill("c", name="other.txt")
    assert [row["waiting"] for row in here.objects("status", "queue.txt", "other.txt")] == [2, 1, 3]
    assert here.teaqueue("status", "queue.txt", "other.txt").out.splitlines()[3].split()[:2] == ["total", "3"]
    here.teaqueue("run", "true")
    here.teaqueue("status", "--check")


ITEMS = ["plain", {"line": "opts", "Priority": 9, "meta": {"n": 1, "unset": None}}, {"to": "é"}, 7]


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps(ITEMS, indent=2).encode("utf-16"),
        "\r\n\r\n".join(map(json.dumps, ITEMS)).encode("utf-8-sig"),
    ],
    ids=["array", "lines"],
)
def test_add_from_json(here, saved):
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    here.teaqueue("add", "--from-json", "-", input=saved, env=ascii_locale)
    assert here.objects("list", env=ascii_locale)[2]["line"] == '{"to": "é"}'
    assert here.lines() == ["plain", "opts #tq: priority=9 meta.n=1", '{"to": "é"}', "7"]


@pytest.mark.parametrize(
    "bad",
    [
        '{"line": "b", "priority": 11}',
        '{"line": "b", "priorty": 1}',
        '"two\\nlines"',
        '" "',
        "null",
        '{"line": "b", "at": "1/2/2027"}',
    ],
)
def test_a_bad_item_is_named_by_position_and_nothing_is_added(here, bad):
    here.fill()
    assert "item 2" in here.teaqueue("add", "--from-json", "-", input=f'["a", {bad}]'.encode(), code=2).err
    assert "item 2" in here.teaqueue("add", "a", " ", code=2).err
    assert here.lines() == []


def test_add_ends_a_last_line_that_has_no_newline(here):
    (here / "queue.txt").write_text("a")
    here.teaqueue("add", "b")
    assert here.lines() == ["a", "b"]


def test_add_and_redo_cause_one_more_run_even_under_unique(here):
    here.fill("a")
    here.teaqueue("run", "--unique", "true")
    here.teaqueue("add", "a")
    here.teaqueue("redo", "a")
    assert here.teaqueue("run", "--unique", "cat").out == "a\na\n"


def test_add_causes_a_run_of_its_own_while_a_deleted_copy_still_runs(here):
    here.fill("a", "b #tq: hold")
    here.hold("a")
    server, _ = here.server(), here.client()
    here.reaches("started", 1)
    here.fill("b #tq: hold")
    server.says("1 removed")
    here.teaqueue("add", "a")
    here.release("a")
    assert here.reaches("done.txt", 2) == ["a", "a"]


def test_a_running_line_is_cancelled_only_when_asked(here):
    here.fill("a", "b")
    here.hold("a")
    run = here.start("teaqueue", "run", "./worker")
    here.reaches("started", 1)
    assert "--running" in here.teaqueue("cancel", "a", code=1).err
    here.teaqueue("cancel", "--running", "a")
    run.ends()
    assert here.lines("finished") == here.lines("done.txt") == ["b"] and here.lines() == []


def test_stop_finishes_what_runs(here):
    here.fill("a", "b")
    here.hold("a")
    server, _ = here.server(), here.client()
    here.reaches("started", 1)
    here.teaqueue("stop")
    here.release("a")
    server.ends()
    assert here.lines() == ["b"]


def test_events(here):
    here.fill("a #tq: id=1", "bad #tq: retries=1")
    server = here.server("--backoff", "0", "--exit-when-done")
    events = here.start("teaqueue", "events").says("Listening")
    here.client()
    server.ends(1)
    seen = [json.loads(row) for row in events.ends().out.splitlines()]
    assert [
        (event["event"], event.get("line"), event.get("will_retry"))
        for event in seen
        if event["event"] != "start"
    ] == [
        ("done", "a", None),
        ("fail", "bad", True),
        ("fail", "bad", False),
        ("drained", None, None),
    ]
    assert (seen[0]["event"], seen[0]["id"]) == ("start", "1")
    assert "no server" in here.teaqueue("events", code=2).err


def test_a_reader_of_events_that_stalls_is_dropped_and_stalls_nothing(here):
    here.fill(*(f"{number:01000}" for number in range(30_000)))
    here.server()
    events = here.start("teaqueue", "events", stdout=subprocess.PIPE).says("Listening")
    here.client("--exit-when-done", "--stream", "cat").ends()
    events.stdout.read()
    assert "behind" in events.ends(2).err


def test_events_that_the_server_could_not_wait_to_send_are_not_dropped_silently(here):
    here.fill(*(f"{number:01000}" for number in range(7_500)))  # Twice this is just short of the limit.
    server = here.server("--exit-when-done")
    events = here.start("teaqueue", "events").says("Listening")
    events.freeze()
    here.client("--stream", "cat")
    server.ends()
    assert "may be missing" in events.thaw().ends(2).err


def test_list_into_head_ends_quietly(here):
    here.fill(*range(300_000))
    listing = here.shell("teaqueue list | head -1; teaqueue list --json | head -1")
    assert listing.out.startswith("0\n{") and listing.err == ""


def test_halt_after(here):
    here.fill("bad 1", "a", "bad 2", "b")
    assert "Halting" in here.teaqueue("run", "--halt-after", "2", "--rate", "50/s", "./worker", code=1).err
    assert here.lines() == ["bad 1", "bad 2", "b"]


def test_no_line_that_was_fetched_ahead_starts_after_the_failure_that_halts(here):
    here.fill(*range(100), "bad 1", *range(100, 200), "bad 2", *range(200, 300))
    server = here.server("--halt-after", "2")
    here.client("--exit-when-done", "./worker").ends(1)
    server.ends(1)
    assert here.lines("started")[-2:] == ["199", "bad 2"] and len(here.lines()) == 102


def test_a_run_that_is_stopped_with_lines_left_does_not_exit_0(here):
    here.fill("a", "b")
    here.hold("a")
    run = here.start("teaqueue", "run", "./worker")
    here.reaches("started", 1)
    here.teaqueue("stop")
    here.release("a")
    assert "To go on" in run.ends(143).err


def test_a_halt_is_exit_1_also_when_a_cron_line_caused_it(here):
    here.fill("tick #tq: cron='* * * * * *'")
    assert "Halting" in here.teaqueue("run", "--halt-after", "1", "false", code=1).err


def test_forget_keeps_both_files_short_and_no_history_keeps_none(here):
    here.fill(*range(25_000))
    run = here.start("teaqueue", "run", "--wait", "--forget", "--no-history", "--stream", "tee", "-a", "seen")
    here.reaches("seen", 25_000)
    wait_for(lambda: len(here.lines()) < 12_500 and len(here.lines("done.txt")) < 12_500)
    run.interrupt()
    assert len(here.lines("seen")) == 25_000 and here.lines() == here.lines("done.txt") == []
    assert not (here / ".teaqueue/queue.txt/history.tsv").exists()


def test_a_cron_line_fires_stays_and_keeps_run_open(here):
    here.teaqueue("add", "--cron", "* * * * * *", "tick")
    here.teaqueue("add", "--cron", "* * * * * *", "--priority", "7", "tick")
    run = here.start("teaqueue", "run", "./worker")
    first, second = here.reaches("done.txt", 2)[:2]
    assert first.startswith("tick #tq: id=2") and first < second
    run.interrupt(130)
    assert here.lines() == ["tick #tq: cron='* * * * * *' priority=7"]


def test_a_rate_holds_over_three_clients(here):
    here.fill()
    here.server("--rate", "20/s")
    for _ in range(3):
        here.client("true").says("Joined")
    events = here.start("teaqueue", "events").says("Listening")
    here.append(*range(101))
    here.teaqueue("wait")
    wait_for(lambda: events.out.count('"start"') == 101)

    starts = [
        datetime.fromisoformat(e["time"])
        for e in map(json.loads, events.out.splitlines())
        if e["event"] == "start"
    ]
    # A stall of the machine can only slow it, and spoils only the stretches that it falls in.
    rates = [
        10 / (later - earlier).total_seconds() for earlier, later in zip(starts, starts[10:], strict=False)
    ]
    assert 19 <= statistics.median(rates) <= 21 and 100 / (starts[-1] - starts[0]).total_seconds() <= 21
    assert all(client["done"] for client in here.status()["clients"])


def test_twenty_adders_beside_a_working_server_and_tidy_lose_and_splice_nothing(anywhere):
    anywhere.fill()
    run = anywhere.start("teaqueue", "run", "--wait", "--stream", "cat").says("Serving")
    tidier = anywhere.start("sh", "-c", "until [ -e enough ]; do teaqueue tidy; done")
    loop = 'for round in 1 2 3; do seq -f "$0 $round %g of a line that is not short" 200 | teaqueue add || exit; done'
    for adder in [anywhere.start("sh", "-c", loop, number) for number in range(20)]:
        adder.ends(seconds=120)
    anywhere.teaqueue("wait")
    (anywhere / "enough").touch()
    assert "Removed" in tidier.ends().err
    run.interrupt()
    expected = [
        f"{a} {r} {n} of a line that is not short"
        for a in range(20)
        for r in (1, 2, 3)
        for n in range(1, 201)
    ]
    assert sorted(anywhere.lines("done.txt")) == sorted(expected)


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
