"""Halting, forgetting, rates and cron, with real servers and clients."""

import json
import statistics
from datetime import datetime

from tests.support.folder import wait_for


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
