"""An item follows its own run, `get` finds it from anywhere, and what `add` accepts, every verb accepts."""

import asyncio
import contextlib
import itertools
import re
import threading
import time
import uuid
from datetime import datetime

import pytest

import teaqueue
from teaqueue import AsyncQueue, Queue
from tests.support.folder import PATIENCE


def test_equal_payloads_run_side_by_side_and_have_their_own_results(queue):
    together, numbers = threading.Barrier(4, timeout=PATIENCE), itertools.count()
    items = [queue.add({"kind": "report"}) for _ in range(4)]
    queue.work(lambda job: [together.wait(), next(numbers)][1], json=True, jobs=4, exit_when_done=True)
    waiting = queue.add({"kind": "report"})
    assert sorted(item.result for item in items) == [0, 1, 2, 3]
    assert (waiting.state, waiting.output, waiting.attempts) == ("waiting", None, 0)


def test_a_unique_or_scheduled_payload_gets_no_id(queue, here):
    for _ in range(2):
        items = [queue.add(["a"], unique=True), queue.add(["b"], cron="0 9 * * *"), queue.add(["c"], id=0)]
    assert [item.id for item in items] == [None, None, "0"] and len(here.lines()) == 3


@pytest.mark.parametrize("line_id", [None, "report"])
def test_a_line_that_is_added_again_shows_nothing_of_its_earlier_run(queue, line_id):
    queue.add("a", id=line_id)
    queue.work(str.upper, exit_when_done=True)
    second = queue.add("a", id=line_id)
    assert (second.state, second.output, second.result, second.times.ended) == ("waiting", None, None, None)


def test_an_item_keeps_its_result_when_its_id_goes_to_another_line(queue):
    first = queue.add("v1", id="k")
    queue.work(str.upper, exit_when_done=True)
    queue.add("v2", id="k")
    assert (first.state, first.result, queue.get("k").line, queue.get("k").result) == (
        "done",
        "V1",
        "v2",
        None,
    )


@pytest.mark.parametrize("has_server", [False, True])
def test_unique_keeps_the_line_that_has_the_id(queue, here, has_server):
    queue.add("v1", id="k")
    if has_server:
        here.server()
    item = queue.add("v2", id="k", unique=True, meta={"n": 2})
    assert item.meta == {}
    assert (item.is_new, item.line, item.state, here.lines()) == (False, "v1", "waiting", ["v1 #tq: id=k"])
    here.teaqueue(
        "add", "--unique", "--from-json", "-", input=b'{"line": 1, "id": "j"} {"line": 2, "id": "j"}'
    )
    assert here.lines()[1:] == ["1 #tq: id=j"]


def flaky(job):
    if teaqueue.current().attempt <= job["failures"]:
        raise ConnectionError("try later")
    return {"sent": True}


@pytest.mark.parametrize("options", [{}, {"results": "out"}, {"no_history": True}], ids=str)
def test_get_finds_an_item_in_every_state_with_its_labels_and_times(queue, here, options):
    before = time.time()
    good, bad = (queue.add({"failures": count}, meta={"user": 7}) for count in (1, 9))
    others = {"held": {"hold": True}, "delayed": {"delay": 999}, "cancelled": {}}
    assert (queue.get(good.id).state, queue.get("absent")) == ("waiting", None)
    queue.work(flaky, json=True, retries=1, backoff=0, exit_when_done=True, **options)
    for state, keywords in others.items():
        queue.add(state, id=state, **keywords)
    queue.cancel(id="cancelled")
    for start in (contextlib.nullcontext, lambda: queue.start(len, **options)):
        with start():
            assert [Queue().get(state).state for state in others] == list(others)
            done, failed = Queue().get(good.id).snapshot(), Queue().get(bad.id)
            assert (done.state, done.result, done.meta) == ("done", {"sent": True}, {"user": "7"})
            assert (failed.wait(), failed.result) == ("failed", None) and "try later" in failed.error
            if "no_history" not in options:
                times = [datetime.fromisoformat(each).timestamp() for each in done.times]
                assert [before - 0.01, *times] == sorted([before - 0.01, *times]) and done.attempts == 2


def test_async_get(queue):
    async def main():
        later = AsyncQueue()
        async with await later.start(flaky, json=True, results="out"):
            item = await later.get((await later.add({"failures": 0})).id)
            assert (await item.wait(), await item.result, await item.attempts) == ("done", {"sent": True}, 1)
            assert (await item.snapshot()).times == await item.times and await later.get("absent") is None
            assert [row.id async for row in later.results()] == [item.id]
            assert [run async for run in later.tail()] == []

    asyncio.run(main())


def test_a_verb_that_is_given_a_listed_line_acts_on_that_copy_alone(queue, here):
    here.fill("a #tq: meta.n=1", "b", "a #tq: meta.n=2", "a #tq: meta.n=3", "c")
    _, _, second, third, _ = queue.list()
    assert queue.front(third) == 1 and queue.cancel(second, "c") == 2 and queue.cancel(second) == 0
    assert here.lines() == ["a #tq: meta.n=3", "a #tq: meta.n=1", "b"]
    assert queue.cancel(*queue.list("cancelled")) == 0 and queue.cancel("a") == 2


def test_what_add_accepts_every_verb_accepts(queue, here):
    name = uuid.uuid4()
    for line_id in (0, 7, name):
        queue.add("a", id=line_id, meta={"n": 1, "new": True})
    queue.add({"kind": "report"})
    assert len(list(queue.list(meta={"n": 1, "new": True}))) == 3 and queue.get(name).id == str(name)
    assert (queue.front(id=0), queue.cancel(id=[7, name]), queue.cancel({"kind": "report"})) == (1, 2, 1)


@pytest.mark.parametrize(
    ("pattern", "cancelled"),
    [
        (re.compile("a b  # with a comment", re.VERBOSE), "ab"),
        (re.compile("A B", re.IGNORECASE), "a b"),
        (re.compile(r"^\W$", re.ASCII), "é"),
    ],
)
def test_a_pattern_keeps_its_flags(queue, pattern, cancelled):
    queue.add_many(["a b", "ab", "é"])
    queue.cancel(match=pattern)
    assert [line.line for line in queue.list("cancelled")] == [cancelled]


def test_a_look_at_an_item_starts_again_if_the_server_ends_between_its_pages(queue, here, monkeypatch):
    item = queue.add("a")
    queue.work(str.upper, exit_when_done=True)
    server, read_pages = here.server(), teaqueue.api.caller.read_pages

    def end_the_server_first(*arguments):
        if server.poll() is None:
            server.interrupt()
        return read_pages(*arguments)

    monkeypatch.setattr(teaqueue.api.caller, "read_pages", end_the_server_first)
    assert item.result == "A"
