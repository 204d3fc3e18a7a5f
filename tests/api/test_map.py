"""Queue.map: results in order, and nothing that has finished is run again."""

import asyncio
import dataclasses
import json
import signal
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import numpy
import pytest

import teaqueue
from teaqueue import AsyncQueue, Failed, Queue, Refused, TeaqueueError
from tests.support.folder import PATIENCE, needs, wait_for
from tests.support.terminal import Terminal

calls = []


@pytest.fixture(autouse=True)
def no_calls():
    calls.clear()


def echo(item):
    calls.append(item)
    return item


def invert(number):
    calls.append(number)
    if number < 0:
        raise teaqueue.Fail("it is negative")
    return 1 / number


ODD_ITEMS = ["", " ", "a\nb\0", "x #tq: hold", "caf\udce9", "é\u2028", "1", 1, 1.0, True, None, [], 10**30]
ODD_ITEMS += [{"b": 1, "line": {"n": 0, "result": 2}}, "\ufeff", '",\n  "', "x" * 300_000]


@pytest.mark.parametrize(
    "items", [ODD_ITEMS, ODD_ITEMS[:4], ODD_ITEMS[-4:-1], list(range(30_000)), []], ids=len
)
def test_any_json_values_come_back_in_order_and_a_second_call_runs_none(queue, items):
    for _ in range(2):
        assert repr(list(queue.map(echo, iter(items), jobs=3))) == repr(items)
    assert sorted(map(repr, calls)) == sorted(map(repr, items))


def test_equal_items_run_once_and_each_gets_a_value_of_its_own(queue, here):
    first, second, third = queue.map(echo, [{"b": 1, "a": 2}, (numpy.int64(1),), {"a": 2, "b": 1}])
    assert first == third and first is not third and list(first) == ["b", "a"] and second == [1]
    assert list(queue.map(echo, [[1], {"a": 2, "b": 1}, "new"])) == [[1], first, "new"]
    assert calls == [first, [1], "new"] and len(here.lines("queue.results.jsonl")) == 3


def test_a_result_is_given_while_later_items_still_run(queue):
    may_end = threading.Event()
    results = queue.map(lambda item: item == "first" or may_end.wait(PATIENCE), ["first", "second"])
    assert next(results) is True and queue.status().done == 1
    may_end.set()
    assert list(results) == [True]


def test_a_failed_item_raises_at_its_place_after_all_others_were_tried(queue):
    results = queue.map(invert, [1, 0, 2, -1], retries=1, backoff=0)
    assert next(results) == 1
    with pytest.raises(Failed, match=r"item 0 \(index 1\) has failed: ZeroDivisionError") as caught:
        next(results)
    assert sorted(calls) == [-1, 0, 0, 1, 2] and "in invert" in caught.value.trace
    calls.clear()
    one, zero, half, negative = queue.map(invert, [1, 0, 2, -1], return_exceptions=True)
    assert (one, half, calls) == (1, 0.5, [0])  # What has failed for good is not tried again.
    assert (zero.item, negative.index) == (0, 3) and negative.reason.endswith("it is negative")


def test_with_return_exceptions_a_failure_does_not_wait_for_the_others(queue):
    may_end = threading.Event()
    results = queue.map(lambda item: 1 / item and may_end.wait(PATIENCE), [0, 1], return_exceptions=True)
    assert isinstance(next(results), Failed) and queue.status().running == 1
    may_end.set()
    assert list(results) == [True]


def test_an_item_that_never_ran_is_an_error_and_not_a_short_list(queue):
    results = queue.map(invert, [0, 1], halt_after=1, return_exceptions=True)
    assert isinstance(next(results), Failed)
    with pytest.raises(TeaqueueError, match="item 1 has no result"):
        next(results)


def test_items_of_an_earlier_call_are_not_run_for_a_later_one(queue, here):
    with pytest.raises(Failed):
        list(queue.map(invert, [0, 1, 2], halt_after=1))
    assert list(queue.map(invert, [2, 4])) == [0.5, 0.25] and calls == [0, 2, 4] and here.lines() == []


def test_leaving_the_loop_stops_the_work_and_never_reading_warns(queue):
    for _ in queue.map(echo, range(50), rate="20/s"):
        break
    assert not queue.status().server and len(calls) < 50
    with pytest.warns(RuntimeWarning, match="nothing read its results"):
        queue.map(echo, range(50), rate="1/s")
    assert list(queue.map(echo, range(50))) == calls == list(range(50))


def test_a_deleted_row_or_file_runs_again(queue, here):
    list(queue.map(echo, ["a", "b", "c"]))
    rows = here.lines("queue.results.jsonl")
    (here / "queue.results.jsonl").write_text(json.dumps(json.loads(rows[0]), indent=None) + "\n")
    assert list(queue.map(echo, ["a", "b", "c"])) == list("abc") and calls == list("abcbc")
    (here / "queue.results.jsonl").unlink()
    assert list(queue.map(echo, ["a"])) == ["a"] and calls == list("abcbca")


@dataclasses.dataclass
class Row:
    text: str


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda queue: queue.map(echo, "abc"), "not str"),
        (lambda queue: queue.map(echo, 3), "not int"),
        (lambda queue: queue.map(echo, ["a", Row("b")]), "item 1 .* Row .*asdict"),
        (lambda queue: queue.map(echo, [numpy.arange(2)]), "tolist"),
        (lambda queue: queue.map(echo, [Path("a")]), r"str\(path\)"),
        (lambda queue: queue.map(echo, [float("nan")]), "nan"),
        (lambda queue: queue.map(echo, [{"id": uuid.uuid4()}]), "UUID"),
        (lambda queue: queue.map(echo, ["x" * (17 << 20)]), "16 MiB"),
        (lambda queue: queue.map(echo, [1], on_change="yes"), "refuse, reuse or rerun"),
        (lambda queue: queue.map(echo, [1], header=True), "header"),
        (lambda queue: queue.map(echo, [1], exit_when_done=False), "exit_when_done"),
        (lambda queue: queue.map(lambda: 1, [1]), "takes the line"),
        (lambda queue: Queue(host="localhost:1").map(echo, [1]), "use work"),
    ],
)
def test_bad_arguments_are_refused_at_the_call_with_nothing_written(queue, here, call, cause):
    before = here.contents()
    with pytest.raises(Refused, match=cause):
        call(queue)
    assert here.contents() == before


def test_a_file_of_the_users_own_is_not_taken_for_a_queue(queue, here):
    for _ in range(2):
        here.fill("Why is tea brown?")
        with pytest.raises(Refused, match="map did not put there"):
            queue.map(echo, here.lines())
        assert here.lines() == ["Why is tea brown?"]
        here.fill()
        list(queue.map(echo, [1]))


PROGRAM = """
import functools, os, sys, teaqueue
PROMPT = "Say {} ".strip()
class Tidier:
    def tidy(self, text):
        return str(text)
API_KEY = os.environ["API_KEY"]
STOPS = ["x"]
@functools.cache
def clean(text):
    return Tidier().tidy(text).strip(*STOPS)
def ask(item, model, tries=1):
    print(item, file=sys.stderr)
    return clean(PROMPT.format(item)) if API_KEY and item in {"a", "b", "c"} else None
try:
    print(*teaqueue.Queue().map(functools.partial(ask, model="small"), ["a"], on_change=os.getenv("ON")))
except teaqueue.Refused as error:
    print(error)
"""


def test_results_of_other_code_are_refused_until_it_is_said_what_to_do(here):
    def run(old="", new="", **env):
        ended = here.python(PROGRAM.replace(old, new), env={"API_KEY": "secret"} | env).ends()
        return ended.out.strip(), ended.err.strip()

    assert run() == ("Say a", "a")
    out, err = run(API_KEY="rotated")
    assert (out, err) == ("Say a", "")
    assert run("tries=1):", 'tries=1):  # A comment.\n    """A docstring."""\n') == ("Say a", "")
    changes = {
        "PROMPT": ("Say", "Sing"),
        "clean": ("strip(*", "lstrip(*"),
        "tidy": ("str(", "repr("),
        "ask": ("tries=1", "tries=2"),
    }
    for name, change in (
        changes | {"STOPS": ('"x"', '"y"'), "its bound arguments": ("small", "large")}
    ).items():
        assert f"since they were made: {name}. Pass on_change" in run(*change)[0]
    assert run("Say", "Sing", ON="reuse") == run("Say", "Sing") == ("Say a", "")
    assert [run("Say", "Sing", ON="rerun") for _ in range(2)] == [("Sing a", "a"), ("Sing a", "")]
    assert json.loads(*here.lines("queue.results.jsonl.1"))["result"] == "Say a"


class Scaler:
    def __init__(self, factor):
        self.factor, self.calls = factor, 0

    def __call__(self, item):
        self.calls += 1
        return item * self.factor


@pytest.mark.parametrize("make", [Scaler, lambda factor: lambda item: item * factor])
def test_another_value_in_a_closure_or_an_object_is_refused(queue, make):
    function = make(2)
    assert list(queue.map(function, [1])) == list(queue.map(function, [1])) == [2]
    with pytest.raises(Refused, match="factor had another value"):
        list(queue.map(make(3), [1]))
    assert list(queue.map(make(3), [1], on_change="rerun")) == [3]


SETTINGS = """
import argparse, dataclasses, datetime, decimal, os, re, sys, teaqueue
import helpers
from helpers import scaled
def programs(n):
    args, config = argparse.Namespace(n=n, api_key=str(n)), {"model": {"n": n}}
    slotted = dataclasses.make_dataclass("Slotted", ["n"], slots=True)(n)
    nested = argparse.Namespace(inner=args)
    class Holder:
        scale = n
    price, day, pattern = decimal.Decimal(n), datetime.date(2020, 1, n), re.compile(str(n))
    os.environ["SCALE"], helpers.scale = str(n), n
    yield from [lambda _: args.n, lambda _: config["model"]["n"], lambda _: slotted.n, lambda _: nested.inner.n]
    yield from [lambda _: Holder.scale, lambda _: int(price), lambda _: day.day, lambda _: int(pattern.pattern)]
    yield from [lambda _: int(os.environ["SCALE"]), lambda _: int(os.getenv("SCALE"))]
    yield from [lambda item: scaled(item), lambda item: helpers.scaled(item)]
    yield lambda _: len(args.api_key + sys.argv[0] + os.getenv("TEAQUEUE_SLOT", "")) and 0
for number, function in enumerate(programs(int(sys.argv[1]))):
    try:
        print(*teaqueue.Queue(f"{number}.txt").map(function, [1]))
    except teaqueue.Refused as refusal:
        print("another value" in str(refusal) and "refused")
"""


def test_a_setting_is_noticed_however_it_is_reached(here):
    (here / "helpers.py").write_text("def scaled(item):\n    return item * scale\n")
    (here / "program.py").write_text(SETTINGS)
    first, again, changed = (here.start(sys.executable, "program.py", n).ends().out.split() for n in "223")
    assert first == again == [*"2" * 12, "0"]
    assert changed == [*["refused"] * 12, "0"]


NO_SETTINGS = """
import collections, datetime, io, os, tempfile, time, tqdm, teaqueue
began, started, now = time.time(), time.perf_counter(), datetime.datetime.now()
folder, bar, stats, CACHE = tempfile.TemporaryDirectory(), tqdm.tqdm(file=io.StringIO()), collections.Counter(), {}
def double(item):
    bar.update()
    stats.update(["calls"])
    repr([began, started, now, folder.name, bar.n, stats["calls"], os.getenv("SLURM_JOB_ID")])
    return CACHE.setdefault(item, 2 * item)
for count in range(1, 5):
    print(sum(teaqueue.Queue().map(double, range(count))))
"""


def test_times_counters_and_caches_are_no_settings(here):
    for job in "12":
        assert here.python(NO_SETTINGS, env={"SLURM_JOB_ID": job}).ends().out.split() == ["0", "2", "6", "12"]


def test_another_api_key_is_no_change(queue):
    def make(api_key):
        return lambda item: [item, api_key]

    assert list(queue.map(make("old"), [1])) == list(queue.map(make("new"), [1])) == [[1, "old"]]


def test_mended_code_gets_the_items_that_had_failed_for_good(queue):
    with pytest.raises(Failed, match="type set"):
        list(queue.map(lambda item: {item}, [1]))
    assert list(queue.map(lambda item: [item], [1])) == [[1]]


def test_a_client_that_joins_gets_the_items_parsed(queue, here):
    (here / "jobs.py").write_text("def twice(item):\n    return 2 * item\n")
    has_joined = threading.Event()
    results = queue.map(lambda item: has_joined.wait(PATIENCE) and 2 * item, ["a", 2, [3]])
    wait_for(lambda: queue.status().running)
    client = here.client("--host", f"localhost:{here.port()}", "--exit-when-done", "--call", "jobs:twice")
    here.reaches("done.txt", 2)
    has_joined.set()
    assert list(results) == ["aa", 4, [3, 3]] and client.ends().out == ""


SHARED = """
import os, time, teaqueue
def note(item):
    with open("calls", "a") as file:
        print(item, file=file)
    while os.path.exists("hold/all"):
        time.sleep(0.01)
    return -item
print(sum(teaqueue.Queue().map(note, range(200))))
"""


def test_two_programs_with_the_same_items_share_them(here):
    here.hold("all")
    programs = [here.python(SHARED), here.start(sys.executable, "program.py")]
    here.reaches("calls", 2)
    here.release("all")
    assert [program.ends().out for program in programs] == ["-19900\n"] * 2
    assert sorted(map(int, here.lines("calls"))) == list(range(200))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, -signal.SIGINT)])
def test_a_signal_lets_the_running_item_finish_and_is_no_success(here, number, status):
    here.hold("all")
    program = here.python(SHARED)
    here.reaches("calls", 1)
    program.send_signal(number)
    here.status()
    here.release("all")
    assert program.wait(PATIENCE) == status and program.out == ""
    assert here.python(SHARED).ends().out == "-19900\n" and len(here.lines("calls")) == 200


BUSY_BODY = """
import asyncio, os, time, teaqueue
def note(item):
    print(item, file=open("calls", "a"), flush=True)
    while item and os.path.exists("hold/all"):
        time.sleep(0.01)
async def note_later(item):
    await asyncio.to_thread(note, item)
def in_a_variable():
    global results
    results = teaqueue.Queue().map(note, range(9), jobs=2)
    for _ in results:
        time.sleep(open("busy", "w").write("x") * 300)
async def on_a_loop():
    async for _ in teaqueue.AsyncQueue().map(note_later, range(9), jobs=2):
        await asyncio.sleep(open("busy", "w").write("x") * 300)
"""


@pytest.mark.parametrize(
    ("call", "number", "status"),
    [
        ("in_a_variable()", signal.SIGTERM, 143),
        ("in_a_variable()", signal.SIGINT, -signal.SIGINT),
        ("asyncio.run(on_a_loop())", signal.SIGTERM, 143),
    ],
)
def test_a_signal_in_the_body_of_the_loop_lets_running_items_finish(here, call, number, status):
    here.hold("all")
    program = here.python(BUSY_BODY + call)
    wait_for(lambda: (here / "busy").exists() and len(here.lines("calls")) == 3)
    program.send_signal(number)
    with pytest.raises(subprocess.TimeoutExpired):
        program.wait(1.5)  # Longer than other work gets when a program exits.
    here.release("all")
    assert program.wait(PATIENCE) == status and sorted(here.lines("done.txt")) == list("012")


def test_async_map_runs_on_the_callers_loop_and_a_cancel_hands_back(queue):
    async def main():
        loop, has_started = asyncio.get_running_loop(), asyncio.Event()

        async def double(item):
            assert asyncio.get_running_loop() is loop
            if item is None:
                has_started.set()
                await asyncio.Event().wait()
            return 2 * item

        async def collect(items):
            return [result async for result in AsyncQueue().map(double, items, jobs=20)]

        assert await collect(range(100)) == list(range(0, 200, 2))
        with pytest.raises(Failed, match="TypeError"):
            await collect([1, {}])
        endless = asyncio.create_task(collect([None]))
        await has_started.wait()
        endless.cancel()
        with pytest.raises(asyncio.CancelledError):
            await endless

    asyncio.run(main())
    assert [(line.line, line.state) for line in queue.list()] == [("null", "waiting")]


@needs("tmux")
def test_a_terminal_gets_a_bar_that_counts_kept_results_and_a_log_does_not(here):
    program = "import sys, teaqueue\nlist(teaqueue.Queue().map(abs, range(int(sys.argv[-1]))))"
    assert here.python(program.replace("sys.argv[-1]", "30")).ends().err == ""
    (here / "program.py").write_text(program)
    terminal = Terminal(here.path)
    try:
        terminal.type("python program.py 40")
        terminal.shows("queue.txt: 100%", "40/40")
    finally:
        terminal.close()
