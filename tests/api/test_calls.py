"""setup, batches, Fail and Retry, progress, slots and logging, for each kind of handler."""

import asyncio
import functools
import logging
import os
import signal
import threading
import time
from pathlib import Path

import psutil
import pytest

import teaqueue
import teaqueue.testing
from teaqueue import Fail, Refused, Retry, TeaqueueError
from tests.support.folder import PATIENCE, wait_for


async def _awaited(function, *arguments):
    await asyncio.sleep(0)
    return function(*arguments)


@pytest.fixture(params=["threads", "tasks", "processes"])
def kind(request):
    """Makes the arguments of `work` from a plain function."""
    return lambda function: {
        "handler": functools.partial(_awaited, function) if request.param == "tasks" else function,
        "processes": request.param == "processes",
    }


def note(name, text):
    with open(name, "a") as file:
        print(text, file=file)


def load_model():
    note("loads", f"{os.getpid()} {threading.get_ident()}")
    time.sleep(0.5)
    return "model"


def test_setup_runs_once_for_each_thread_or_process_outside_the_timeout(queue, here, kind):
    items = [queue.add(str(number)) for number in range(8)]
    arguments = kind(lambda line, model: f"{model} {line}")
    assert queue.work(**arguments, setup=load_model, jobs=2, timeout=0.45, exit_when_done=True) == (8, 0)
    assert items[7].result == "model 7" and len(set(here.lines("loads"))) == len(here.lines("loads")) <= 2


def test_a_setup_that_fails_ends_the_work_and_fails_no_line(queue, kind):
    queue.add_many(["a", "b", "c"])
    with pytest.raises(TeaqueueError, match=r"(?s)setup has failed.*ZeroDivisionError"):
        queue.work(**kind(lambda line, model: None), setup=lambda: 1 / 0, jobs=2, exit_when_done=True)
    assert [line.state for line in queue.list()] == ["waiting"] * 3


def test_work_in_the_background_logs_what_ends_it(queue, caplog):
    queue.add("a")
    queue.start(print, setup=lambda: 1 / 0)
    wait_for(lambda: "The work on queue.txt has ended: setup has failed" in caplog.text)


def test_an_async_setup_is_awaited_on_the_handlers_loop(queue):
    async def connect():
        return asyncio.get_running_loop()

    async def handle(line, loop):
        return loop is asyncio.get_running_loop()

    assert list(queue.map(handle, range(5), setup=connect, jobs=3)) == [True] * 5


def invert_all(numbers):
    note("batches", len(numbers))
    return [Fail("too large") if number == 20 else 1 / number for number in numbers]


def test_a_batch_that_fails_is_halved_and_an_exception_in_its_list_fails_one_line(queue, here, kind, caplog):
    options = kind(invert_all)
    results = list(queue.map(options.pop("handler"), range(24), batch=8, return_exceptions=True, **options))
    assert "ZeroDivisionError" in results[0].reason and "too large" in results[20].reason
    assert results[1:20] + results[21:] == [1 / number for number in range(1, 24) if number != 20]
    assert here.lines("batches")[:7] == list("8421124") and caplog.text.count("again in halves") == 1


@pytest.mark.parametrize("value", [None, [], "a", {"a": 1}])
def test_a_batch_needs_a_value_for_each_line(queue, value):
    with pytest.raises(teaqueue.Failed, match="Return a list as long"):
        list(queue.map(lambda items: value, ["a"], batch=2))


def judge(line):
    note("calls", f"{line} {teaqueue.current().attempt} {time.time()}")
    if line == "gone":
        raise Fail("no such address")
    if len(Path("calls").read_text().split("busy")) <= 3:
        raise Retry("slow down", after=0.2)


def test_fail_is_for_good_and_retry_waits_and_uses_up_no_retry(queue, here, kind, caplog):
    gone, busy = queue.add("gone", retries=5), queue.add("busy", retries=0)
    for _ in range(2):
        queue.work(**kind(judge), exit_when_done=True)
    calls = [call.split() for call in here.lines("calls")]
    assert [call[:2] for call in calls] == [["gone", "1"]] + [["busy", "1"]] * 3
    assert float(calls[3][2]) - float(calls[1][2]) > 0.39
    assert (gone.state, busy.state) == ("failed", "done") and "no such address" in gone.error
    assert [record.levelname for record in caplog.records] == [
        "ERROR"
    ] and "failed for good: gone" in caplog.text
    assert queue.retry(gone) == 1 and gone.state == "waiting"


def test_a_task_group_does_not_hide_a_verdict(queue):
    async def handle(line):
        async with asyncio.TaskGroup() as group:
            group.create_task(_awaited(judge, line))

    item = queue.add("gone", retries=5)
    assert queue.work(handle, exit_when_done=True) == (0, 1) and item.attempts == 1


def test_a_failure_is_logged_with_its_traceback(queue, kind, caplog):
    queue.add("a", id="seven")
    queue.work(**kind(lambda line: undefined), exit_when_done=True)  # noqa: F821
    ((name, level, text),) = caplog.record_tuples
    assert (name, level) == ("teaqueue", logging.ERROR) and text.startswith("Attempt 1 failed: a (id seven)")
    assert "Traceback" in caplog.text and "NameError" in caplog.text


def render(line):
    teaqueue.current().progress(0.5, "rendering")
    wait_for(Path("go").exists)


def test_progress_is_seen_while_the_line_runs(queue, here, kind):
    item = queue.add("a")
    with queue.start(**kind(render)):
        try:
            assert wait_for(lambda: item.progress) == (0.5, "rendering") and item.attempts == 1
            following = queue.tail(item, follow=True)
            assert [(run.line, run.progress) for run in [*queue.tail(), next(following)]] == [("a", 0.5)] * 2
        finally:
            (here / "go").touch()
        assert [run.has_ended for run in following] == [True]
        assert item.wait() == "done" and item.progress is None and not list(queue.tail())


def meet(line):
    """Returns once as many lines have started as it says."""
    note("met", line)
    wait_for(lambda: len(Path("met").read_text().split()) >= int(line.partition("-")[0]))
    return [teaqueue.current().slots, os.getenv("GPU")]


def test_each_process_has_its_slots_values_and_a_wide_line_has_all(queue):
    items = [queue.add("2-a"), queue.add("2-b"), queue.add("3-wide", slots=2)]
    queue.work(meet, processes=True, jobs=2, slot_var="GPU=4,6", exit_when_done=True)
    assert sorted(item.result for item in items) == [[[0], "4"], [[0, 1], "4,6"], [[1], "6"]]


async def meet_later(line):
    return await asyncio.to_thread(meet, line)


@pytest.mark.parametrize(
    "options", [{"handler": meet}, {"handler": meet_later}, {"handler": meet, "processes": True}]
)
def test_jobs_adds_slots_to_running_work(queue, here, options):
    items = [queue.add(f"3-{name}") for name in "abc"]
    work = queue.start(**options, exit_when_done=True)
    here.reaches("met", 1)
    assert queue.jobs(3) == 1 and work.wait() == (3, 0)
    assert sorted(item.result[0] for item in items) == [[0], [1], [2]]


def test_a_line_goes_only_to_work_that_has_what_it_needs(queue):
    item = queue.add("a", needs="gpu")
    with queue.start(lambda line: "plain"):
        assert queue.add("b").wait() == "done" and item.state == "waiting"
        with queue.start(lambda line: "gpu", has="gpu,big", memfree="1M", load=10_000):
            assert (item.wait(PATIENCE), item.result) == ("done", "gpu")


def quick_or_not(line):
    if line in ("slow", "crash"):
        note("odd", line)
        os._exit(3) if line == "crash" else wait_for(Path("go").exists)
    os.write(ledger := os.open("ran", os.O_WRONLY | os.O_APPEND | os.O_CREAT), line.encode() + b"\n")
    os.close(ledger)


def test_quick_lines_neither_wait_behind_a_slow_one_nor_share_a_crash(queue, here):
    quick = list(map(str, range(9000)))
    queue.add_many([*quick[:3000], "crash", *quick[3000:6000], "slow", *quick[6000:]])
    work = queue.start(quick_or_not, processes=True, jobs=2, exit_when_done=True)
    try:
        here.reaches("done.txt", len(quick))
    finally:
        (here / "go").touch()
    assert work.wait() == (9001, 1) and sorted(here.lines("odd")) == ["crash", "slow"]
    assert sorted(here.lines("ran")) == sorted([*quick, "slow"])


def test_quick_lines_on_a_thread_are_done_while_a_slow_one_after_them_runs(queue, here):
    may_end = threading.Event()
    queue.add_many([*map(str, range(20_000)), "slow"])
    with queue.start(lambda line: may_end.wait(PATIENCE) if line == "slow" else None):
        assert here.reaches("done.txt", 20_000) == list(map(str, range(20_000)))
        may_end.set()


SCRIPT = """
import threading, teaqueue
print("imported", flush=True)
OFFSET, lock = 10, threading.Lock()
def main(number):
    return number + OFFSET
def locked(number):
    with lock:
        return -number
"""


@pytest.mark.parametrize(
    ("ending", "out"),
    [
        ("show(main)", "imported\n11\n"),
        ("show(lambda number: main(number) * 2)", "imported\n22\n"),
        ("if __name__ == '__main__':\n    show(locked)", "imported\nimported\n-1\n"),
        (
            "if __name__ == '__main__':\n    def inner(n): return 5\n    show(inner)",
            "imported\nimported\n5\n",
        ),
        ("show(main)\nif __name__ == '__main__':\n    pass", "imported\nimported\n11\n"),
    ],
    ids=["no guard", "lambda", "by name", "inside the guard", "outside the guard"],
)
def test_the_functions_of_a_script_reach_a_process(here, ending, out):
    show = "def show(function):\n    print(*teaqueue.Queue().map(function, [1], processes=True))\n"
    assert here.python(SCRIPT + show + ending).ends().out == out


WORKING = """
import asyncio, subprocess, sys, teaqueue
def handle(line):
    subprocess.run("trap '' TERM; exec ./worker", shell=True, input=line, text=True, check=True)
async def handle_later(line):
    await asyncio.to_thread(handle, line)
"""


@pytest.mark.parametrize(
    ("call", "status"),
    [
        ("teaqueue.Queue().work(handle)", 0),
        ("teaqueue.Queue().work(handle, processes=True, exit_when_done=True)", 143),
        ("asyncio.run(teaqueue.AsyncQueue().work(handle_later))", 0),
    ],
)
def test_sigterm_for_every_process_lets_the_running_line_finish(here, call, status):
    here.fill("a", "b")
    here.hold("a")
    run = here.python(WORKING + call + "\nprint('went on')")
    here.reaches("started", 1)
    for _ in range(2):
        for process in [psutil.Process(run.pid), *psutil.Process(run.pid).children()]:
            if "python" in process.name():
                process.terminate()
        here.status()
    here.release("a")
    assert run.ends(status).out == "" and (here.lines(), here.lines("done.txt")) == (["b"], ["a"])


def test_a_programs_own_sigterm_handler_is_left_alone(queue):
    seen = []
    queue.add("a")
    before = signal.signal(signal.SIGTERM, own := lambda *_: None)
    try:
        queue.work(lambda line: seen.append(signal.getsignal(signal.SIGTERM)), exit_when_done=True)
    finally:
        assert signal.signal(signal.SIGTERM, before) is own and seen == [own]


def test_ctrl_z_stops_a_handler_process_and_its_timeout(here):
    here.fill("a")
    here.hold("a")
    run = here.python(
        WORKING + "print(*teaqueue.Queue().work(handle, processes=True, timeout=3, exit_when_done=True))"
    )
    here.reaches("started", 1)
    run.send_signal(signal.SIGTSTP)
    (process,) = [child for child in psutil.Process(run.pid).children() if "python" in child.name()]
    wait_for(lambda: process.status() == psutil.Process(run.pid).status() == psutil.STATUS_STOPPED)
    here.release("a")
    time.sleep(3)  # For as long as the timeout.
    assert run.thaw().ends().out == "1 0\n"


def test_a_unit_test_can_call_a_handler_that_uses_current():
    def handle():
        attempt = teaqueue.current()
        attempt.progress(1, "sent")
        return attempt.id, attempt.attempt, attempt.meta, attempt.slot, attempt.should_stop()

    with teaqueue.testing.running(id=7, attempt=2, meta={"n": 1}) as run:
        assert handle() == ("7", 2, {"n": "1"}, 0, False) and run.progress == [(1, "sent")]
        run.should_stop = True
        assert handle()[-1]
        with pytest.raises(Refused, match="from 0 to 1"):
            teaqueue.current().progress(50)
    with pytest.raises(Refused):
        handle()
