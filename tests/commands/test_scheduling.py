"""Barriers, needs, limits for each site, --overlap, `jobs` and --no-retry-on, with real clients."""

import asyncio
import bisect
import sys
import threading
import time

import pytest

from tests.support.folder import EIGHT, LONG, wait_for

FETCH = """
import socket, sys, teaqueue, urllib.parse
def fetch(url):
    parts = urllib.parse.urlsplit(url)
    with socket.create_connection((parts.hostname, parts.port)) as connection:
        connection.sendall(f"GET {parts.path} HTTP/1.0\\r\\n\\r\\n".encode())
        assert connection.makefile("rb").read().startswith(b"HTTP/1.0 200")
teaqueue.Queue(host="localhost").work(fetch, jobs=6, exit_when_done=True)
"""


class Site:
    def __init__(self, loop):
        self.arrivals, self.open, self.most_open = [], 0, 0
        self.server = asyncio.run_coroutine_threadsafe(
            asyncio.start_server(self.answer, "127.0.0.1"), loop
        ).result()
        self.url = f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"

    async def answer(self, reader, writer):
        self.arrivals.append(time.monotonic())
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        await reader.readuntil(b"\r\n\r\n")
        # So each limit is in turn the tighter.
        await asyncio.sleep(0.05 if len(self.arrivals) % 200 < 6 else 0.001)
        self.open -= 1
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
        writer.close()

    def most_within(self, seconds):
        return max(
            bisect.bisect(self.arrivals, start + seconds) - index for index, start in enumerate(self.arrivals)
        )


@pytest.fixture
def sites():
    loop = asyncio.new_event_loop()
    (thread := threading.Thread(target=loop.run_forever)).start()
    yield (made := [Site(loop) for _ in range(3)])
    for site in made:
        loop.call_soon_threadsafe(site.server.close)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.mark.timeout(1800)
def test_urls_sorted_by_site_keep_each_site_within_its_limits_and_all_of_them_busy(here, sites):
    each, rate, at_once = 33_334 if LONG else 400, 200, 3
    here.fill(*(f"{site.url}/{number}" for site in sites for number in range(each)))
    here.teaqueue("pause")
    server = here.server("--per", "{host}", "--at-once", at_once, "--rate", f"{rate}/s", "--exit-when-done")
    clients = [here.start(sys.executable, "-c", FETCH) for _ in range(2)]
    server.says("joined", times=2)
    here.teaqueue("resume")
    for process in (server, *clients):
        process.ends(seconds=1700)
    first_end = min(site.arrivals[-1] for site in sites)
    for site in sites:
        assert len(site.arrivals) == each and site.most_open == at_once
        # Requests that were under way may arrive together, and the server makes up for 20 ms of lateness.
        assert site.most_within(1) <= rate * 1.02 + at_once + 1
        assert bisect.bisect(site.arrivals, first_end) > 0.8 * each
    print([(site.most_within(1), round(each / (site.arrivals[-1] - site.arrivals[0]))) for site in sites])


def test_a_barrier_merges_the_results_above_it_and_a_failure_there_ends_the_run(here):
    here.fill(
        "echo a", "test -e mended && echo b", "teaqueue results > merged #tq: barrier", "cp merged copy"
    )
    run = here.teaqueue("run", "-j4", "--shell", "--results", "r.jsonl", code=1)
    assert "2 lines wait: `test -e mended && echo b`, above the barrier" in run.err and len(here.lines()) == 3
    (here / "mended").touch()
    here.teaqueue("run", "-j4", "--shell")
    assert here.lines("copy") == ["a", "b"]


@pytest.mark.parametrize(
    ("words", "reason"), [("needs=gpu", "no client has gpu"), ("slots=4", "no client has 4 slots")]
)
def test_run_does_not_wait_for_a_client_that_it_cannot_be(here, words, reason):
    here.fill(f"train #tq: {words}", "plain")
    assert f"1 line waits: {reason}" in here.teaqueue("run", "-j2", "./worker", code=1).err
    assert here.lines("finished") == ["plain"]
    run = here.start("teaqueue", "run", "--wait", "-j2", "./worker").says(reason)
    assert reason in here.teaqueue("status").out
    here.fill("train #tq: slots=2")  # As a save in an editor.
    assert here.reaches("finished", 2) == ["plain", "train"]
    run.interrupt()


def test_jobs_changes_the_slots_of_a_running_client_up_and_down(here):
    here.fill(*EIGHT)
    here.hold(*EIGHT)
    assert "no client is connected" in here.teaqueue("jobs", "2", code=2).err
    run = here.start("teaqueue", "run", "./worker")
    here.reaches("started", 1)
    assert "no client is on elsewhere" in here.teaqueue("jobs", "3", "--client", "elsewhere", code=2).err
    here.teaqueue("jobs", "3")
    here.reaches("started", 3)
    here.teaqueue("jobs", "1")
    wait_for(lambda: here.status()["clients"][0]["slots"] == 1)
    here.release("1", "2", "3")
    here.counts(done=3, running=1)
    assert len(here.reaches("started", 4)) == 4
    here.release(*EIGHT[3:])
    run.ends()


def test_copies_overlap_when_asked_to_and_are_resumed_by_count(here):
    here.fill(*["same"] * 5)
    here.hold("same")
    run = here.start("teaqueue", "run", "-j3", "--overlap", "./worker")
    here.reaches("started", 3)
    here.finish_after_ctrl_c(run, "same")
    assert (here.lines(), here.lines("done.txt")) == (["same"] * 2, ["same"] * 3)


def test_an_exit_code_that_is_not_retried_fails_its_line_until_retry(here):
    here.fill("bad")
    for _ in range(2):
        run = here.teaqueue("run", "--retries", "2", "--no-retry-on", "3,64", "./worker", code=1)
        assert "teaqueue retry --all" in run.err and "To rerun" not in run.err
    (here / "mended").touch()
    here.teaqueue("retry", "--all")
    here.teaqueue("run", "./worker")
    assert here.lines("started") == ["bad", "bad"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --per {host} cat", "--per needs a limit"),
        ("run --per host --at-once 1 cat", "such as {host}"),
        ("run --per {1} --at-once 1 cat", "this queue has none"),
        ("run --at-once 0 cat", "1 or more"),
        ("run --no-retry-on 0 cat", "from 1 to 255"),
        ("add --slots 0 x", "from 1 to 4,096"),
        ("add --needs a,,b x", "such as gpu,big"),
        ("add --barrier --cron @daily x", "cannot be a barrier"),
    ],
)
def test_a_bad_value_is_refused(here, words, message):
    here.fill("a")
    assert message in here.teaqueue(*words.split(), code=2).err
    assert here.lines() == ["a"]
