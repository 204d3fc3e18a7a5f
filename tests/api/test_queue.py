import asyncio
import contextlib
import functools
import inspect
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

import teaqueue
from teaqueue import AsyncQueue, Queue, Refused, TimedOut, Unreachable
from tests.support.folder import PATIENCE, free_port, wait_for


def test_what_can_be_added_and_how_it_comes_back(queue):
    for line in (Path("a/b"), b"caf\xe9", "x #tq: hold", {"to": "é\n"}):
        queue.add(line)
    queue.add(
        "late", at=datetime(2999, 1, 1, tzinfo=UTC), timeout=timedelta(minutes=1), meta={"n": 1}, id="l"
    )
    assert [line.line for line in queue.list("waiting")] == [
        "a/b",
        "caf\udce9",
        "x #tq: hold",
        '{"to": "é\\n"}',
    ]
    (late,) = queue.list(meta={"n": "1"})
    assert (late.state, late.id, late.timeout, datetime.fromisoformat(late.due).timestamp()) == (
        "delayed",
        "l",
        60,
        32472144000,
    )
    assert [line.line for line in queue.list(search="CAF")] == [
        line.line for line in queue.list(offset=1, limit=1)
    ]


@pytest.mark.parametrize(
    "call",
    [
        lambda queue: queue.add("a\nb"),
        lambda queue: queue.add(None),
        lambda queue: queue.add({"set": {1}}),
        lambda queue: queue.add("a", priority=0),
        lambda queue: queue.add("a", priorty=1),
        lambda queue: queue.add("a", id="x #tq: y"),
        lambda queue: queue.add("a", delay=-1),
        lambda queue: queue.add_many("abc"),
        lambda queue: queue.add_many(["a", ""]),
        lambda queue: queue.cancel(),
        lambda queue: queue.list("finished"),
        lambda queue: queue.work(lambda line: (yield), exit_when_done=True),
        lambda queue: queue.work(functools.partial(print, threading.Lock()), processes=True),
        lambda queue: queue.work(len, setup=dict),
        lambda queue: queue.work(print, setup=len),
        lambda queue: queue.work(print, setup="model"),
        lambda queue: queue.work(print, batch=0),
        lambda queue: queue.work(print, slot_var="GPU"),
        lambda queue: queue.work("print"),
        lambda queue: queue.add("a", front="yes"),
        lambda queue: queue.list(offset="1"),
        lambda queue: queue.list(meta=["n"]),
        lambda queue: queue.history(last=-1),
        lambda queue: queue.cancel(all="no"),
        lambda queue: queue.cancel(match=3),
        lambda queue: queue.results(),
        lambda queue: teaqueue.work({}),
        lambda queue: teaqueue.Retry(after="soon"),
        lambda queue: queue.work(print, job=2),
        lambda queue: queue.work(lambda: None),
        lambda queue: queue.work(print, retries=-1),
        lambda queue: teaqueue.work({"a.txt": print, "b.txt": print}, done="shared.txt"),
        lambda queue: teaqueue.current(),
        lambda queue: queue.on("done", asyncio.sleep),
    ],
)
def test_bad_input_raises_refused_and_changes_nothing(queue, here, call):
    here.fill("kept")
    with pytest.raises(Refused):
        call(queue)
    assert here.lines() == ["kept"]


def test_no_server_on_a_host_and_a_wait_that_runs_out(queue):
    with pytest.raises(Unreachable):
        Queue(host=f"localhost:{free_port()}").status()
    for waited_for in (queue.add("a"), queue):
        with pytest.raises(TimedOut):
            waited_for.wait(0.05)
    assert not queue.healthy()


def test_an_item_follows_its_line_through_edits_and_restarts(queue, here):
    kept, gone, bad = queue.add("kept"), queue.add("gone"), queue.add("bad")
    assert (kept.state, kept.output) == ("waiting", None)
    queue.cancel("gone")
    server = here.server()
    live = queue.add("live")
    here.client("--capture", "sh", "-c", "./worker && echo fine")
    assert [item.wait() for item in (kept, gone, bad, live)] == ["done", "cancelled", "failed", "done"]
    server.interrupt()
    assert (live.state, live.output, bad.state) == ("done", "fine\n", "failed")
    assert queue.add("live").state == "waiting" and queue.add("kept", unique=True).state == "done"


def test_adds_from_many_threads_are_each_made_once_across_server_kills(queue, here):
    here.fill()
    server = here.server()
    with ThreadPoolExecutor(4) as pool:
        adds = [pool.submit(queue.add, str(number)) for number in range(600)]
        for count in (50, 200, 350):
            here.reaches("queue.txt", count)
            server.crash()
            server = here.server()
        assert all(add.result().is_new for add in adds)
    assert sorted(map(int, here.lines())) == list(range(600))


def test_it_prints_only_the_log_of_failures_and_leaves_signals_alone(here):
    program = """
import logging, signal, threading, teaqueue
logging.basicConfig(level=logging.INFO)
before = [signal.getsignal(number) for number in signal.valid_signals()]
queue = teaqueue.Queue()
queue.add_many([" padded", "1", "0"])
thread = threading.Thread(target=lambda: print(queue.work(lambda line: 1 / int(line), exit_when_done=True)))
thread.start()
thread.join()
assert before == [signal.getsignal(number) for number in signal.valid_signals()]
"""
    (run := here.python(program)).wait(PATIENCE)
    logged = [row for row in run.err.splitlines() if not row.startswith(("  ", "Traceback"))]
    assert run.out == "Counts(done=1, failed=2)\n" and len(logged) == 4
    assert logged[2:] == ["ERROR:teaqueue:Attempt 1 failed: 0", "ZeroDivisionError: division by zero"]


def test_events_as_an_iterator_and_as_callbacks(queue):
    failures = []
    with queue.start(lambda line: 1 / int(line)), queue.events() as events, queue.on("fail", failures.append):
        queue.add_many(["1", "0"])
        about_lines = ((event["event"], event["line"]) for event in events if "line" in event)
        seen = list(itertools.islice(about_lines, 4))
        wait_for(lambda: failures)
    assert seen == [("start", "1"), ("done", "1"), ("start", "0"), ("fail", "0")]
    assert [(event["line"], event["will_retry"]) for event in failures] == [("0", False)]


def test_a_callback_that_is_set_before_the_work_misses_nothing(queue):
    seen, both_ended = [], threading.Event()
    with queue.on("done", lambda event: both_ended.wait(PATIENCE) and seen.append(event["line"])):
        for lines in ("abc", "def"):
            queue.add_many(list(lines))
            queue.work(len, exit_when_done=True)
        both_ended.set()
        wait_for(lambda: len(seen) >= 6)
    assert seen == list("abcdef")


def test_async_queue_has_every_verb():
    def verbs(kind):
        return {name for name, _ in inspect.getmembers(kind, callable) if not name.startswith("_")}

    assert verbs(Queue) - verbs(AsyncQueue) == {"add_composed", "close"}


def test_async_handlers_run_on_the_callers_loop_and_cancelling_hands_back(queue, here):
    async def main():
        loop, started, seen = asyncio.get_running_loop(), asyncio.Event(), []

        async def handle(line):
            assert asyncio.get_running_loop() is loop
            if line == "endless":
                started.set()
                await asyncio.Event().wait()
            return line.upper()

        async with AsyncQueue() as later:
            item = await later.add("a")
            working = asyncio.create_task(later.work(handle, jobs=2))
            assert (await item.wait(), await item.output) == ("done", "A")
            with await later.on("start", seen.append):
                await later.add("endless")
                await started.wait()
                await asyncio.to_thread(wait_for, lambda: seen)
            working.cancel()
            with pytest.raises(asyncio.CancelledError):
                await working
            return [(line.line, line.state) async for line in later.list()]

    assert asyncio.run(main()) == [("endless", "waiting")]


def test_a_loop_that_ends_hands_its_handlers_lines_back(queue):
    async def main():
        started = asyncio.Event()

        async def endless(line):
            started.set()
            await asyncio.Event().wait()

        await AsyncQueue().start(endless)
        await started.wait()

    item = queue.add("a")
    asyncio.run(main())
    wait_for(lambda: not queue.status().server)
    assert item.state == "waiting"


def test_async_events_miss_nothing_even_when_a_wait_is_cancelled(queue):
    async def main():
        later = AsyncQueue()
        async with await later.start(len), later.events() as events:
            kinds = []
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0.05):
                    async for event in events:
                        kinds.append(event["event"])
            await later.add("a")
            while "done" not in kinds:
                kinds.append((await anext(events))["event"])
            return kinds[-2:]

    assert asyncio.run(main()) == ["start", "done"]


def test_waiting_takes_no_thread_from_the_application(here, queue):
    async def main():
        asyncio.get_running_loop().set_default_executor(pool := ThreadPoolExecutor(1))
        waited = AsyncQueue("queue.txt")
        items = [await waited.add(f"line {number}") for number in range(20)]
        here.client("true")
        blocker = pool.submit((over := threading.Event()).wait, PATIENCE)
        try:
            waits = asyncio.gather(waited.wait(), *(item.wait() for item in items))
            assert await waits == [0, *["done"] * 20] and not blocker.done()
        finally:
            over.set()

    here.fill()
    here.server()
    asyncio.run(main())


def test_an_async_wait_keeps_one_connection_and_lets_it_go_when_cancelled(here, queue, monkeypatch):
    links, connect = [], teaqueue.api.caller.connect
    monkeypatch.setattr(
        teaqueue.api.caller, "connect", lambda target: links.append(target) or connect(target)
    )

    async def main():
        with pytest.raises(TimedOut, match=r"not drained after [1-9]"):
            await AsyncQueue().wait(1)
        assert len(links) == 1
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(AsyncQueue().wait(), 0.2)

    here.fill("a")
    here.server()
    asyncio.run(main())
    wait_for(lambda: "teaqueue wait" not in [thread.name for thread in threading.enumerate()])


def test_a_wait_that_connects_just_as_the_server_finishes_gets_its_answer(here, monkeypatch):
    here.fill("bad")
    server, connect = here.server("--exit-when-done"), teaqueue.api.caller.connect

    def connect_and_stall(target):
        link = connect(target)
        here.client()
        server.ends(1)
        return link

    monkeypatch.setattr(teaqueue.api.caller, "connect", connect_and_stall)
    assert Queue(host=f"localhost:{here.port()}").wait() == 1


def test_the_time_that_a_server_took_to_start_does_not_count_against_it(here, queue, monkeypatch):
    def meet_the_lock(*_):
        clock.append(clock[-1] + 3)
        if clock[-1] > 60:
            here.server()  # Its address appears just after this try.

    here.fill("a")
    clock = [0]
    fake_time = SimpleNamespace(monotonic=lambda: clock[-1], sleep=lambda _: None)
    monkeypatch.setattr("teaqueue.api.caller.time", fake_time)
    monkeypatch.setattr("teaqueue.api.local.LocalCall.attempt", meet_the_lock)
    assert queue.status().server
