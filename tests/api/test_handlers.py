import asyncio
import os
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

import teaqueue
from teaqueue.client.processes.sessions import KILL_AFTER_SECONDS
from tests.support.folder import PATIENCE, is_alive, wait_for


def plain(job):
    attempt = teaqueue.current()
    if job["fails"] >= attempt.attempt:
        raise ValueError(f"failure {attempt.attempt}")
    return {"id": attempt.id, "attempt": attempt.attempt, **attempt.meta}


async def asynchronous(job):
    await asyncio.sleep(0)
    return plain(job)


KINDS = pytest.mark.parametrize(
    ("handler", "options"),
    [(plain, {}), (asynchronous, {}), (plain, {"processes": True})],
    ids=["plain", "async", "process"],
)


@KINDS
def test_results_retries_and_tracebacks(queue, here, handler, options):
    good, bad = queue.add({"fails": 1}, id="x", meta={"team": "data"}), queue.add({"fails": 9})
    queue.add("not json")
    assert queue.work(handler, json=True, jobs=2, retries=1, backoff=0, exit_when_done=True, **options) == (
        1,
        2,
    )
    assert good.output == '{"id": "x", "attempt": 2, "team": "data"}'
    assert "Traceback" in bad.error and "ValueError: failure 2" in bad.error
    assert "ValueError: failure 1" in here.teaqueue("history", "--failed", "--output").out


def test_a_plain_handler_past_its_timeout_gets_no_retry_beside_it(queue):
    going, overlaps = [], []

    def overrun(line):
        overlaps.append(len(going))
        going.append(line)
        wait_for(teaqueue.current().should_stop)
        time.sleep(0.3)  # It ignores the request, for long enough that a retry could start.
        going.pop()

    queue.add("a", timeout=0.05, retries=1)
    assert queue.work(overrun, jobs=2, backoff=0, exit_when_done=True) == (0, 1)
    assert overlaps == [0, 0] and [attempt.outcome for attempt in queue.history()] == ["timeout"] * 2


async def hang_async(line):
    Path("started").write_text(f"{os.getpid()}\n")
    await asyncio.sleep(300 * (line == "hang"))


def hang_in_process(line):
    Path("started").write_text(f"{os.getpid()}\n")
    if line == "crash":
        os._exit(3)
    time.sleep(300 * (line == "hang"))


ENDABLE = pytest.mark.parametrize(
    ("handler", "options"), [(hang_async, {}), (hang_in_process, {"processes": True})]
)


@ENDABLE
def test_a_timeout_ends_the_handler(queue, here, handler, options):
    queue.add("hang", timeout=0.2)
    queue.add("fine")
    assert queue.work(handler, exit_when_done=True, **options) == (1, 1)
    assert [attempt.outcome for attempt in queue.history()] == ["timeout", "done"]


@ENDABLE
def test_a_stop_that_runs_out_of_time_hands_the_line_back(queue, here, handler, options):
    queue.add("hang")
    work = queue.start(handler, **options)
    here.reaches("started", 1)
    assert work.stop(timeout=0.05) is False and work.wait() == (0, 0)
    assert [line.state for line in queue.list()] == ["waiting"]


def test_a_plain_handler_that_outlasts_a_stop_keeps_its_line_until_it_returns(queue):
    started, release = threading.Event(), threading.Event()
    item = queue.add("a")
    work = queue.start(lambda line: started.set() or release.wait())
    started.wait()
    assert work.stop(timeout=0) is False and item.state == "running"
    release.set()
    work.wait()
    assert item.state == "waiting"


def test_a_crash_of_a_handler_process_and_sys_exit_fail_one_line(queue):
    queue.add_many(["crash", "fine"])
    assert queue.work(hang_in_process, processes=True, exit_when_done=True) == (1, 1)
    assert queue.work(sys.exit, exit_when_done=True) == (0, 1)
    assert queue.work(lambda line: hang_async(line), exit_when_done=True) == (0, 1)


def leave_pid(line):
    os.system("sleep 300 & echo $! >> children")  # It inherits the pipe.
    return os._exit(3) if line == "crash" else os.getpid()


def test_a_handler_process_that_dies_fails_the_line_that_it_ran_and_no_other(queue, here):
    queue.add_many([])
    with queue.start(leave_pid, processes=True):
        (first := queue.add("first")).wait()
        os.kill(int(first.output), signal.SIGKILL)
        wait_for(lambda: not is_alive(first.output))
        assert [queue.add(line).wait(PATIENCE) for line in ("second", "crash")] == ["done", "failed"]
    assert [is_alive(pid) for pid in here.lines("children")] == [False] * 3


def test_a_program_that_exits_without_stopping_its_work_ends_it_cleanly(here):
    here.fill("a")
    here.python(
        "import teaqueue\nif __name__ == '__main__':\n"
        "    queue = teaqueue.Queue()\n    queue.start(len, processes=True)\n    queue.wait()"
    ).ends()
    assert (here.lines(), here.lines("done.txt")) == ([], ["a"])


def test_cancels_inside_a_handler_fail_only_its_line(queue):
    async def part(line):
        await asyncio.sleep(0)
        return 1 / int(line)

    async def handle(line):
        if line == "cancel":
            asyncio.current_task().cancel()
        async with asyncio.TaskGroup() as group:
            group.create_task(part(line))

    queue.add_many(["0", "1", "cancel", "00", "2"])
    assert queue.work(handle, exit_when_done=True) == (2, 3)


def test_named_handlers_each_have_a_queue(queue, here):
    here.fill("a", "b", name="emails.txt")
    here.fill("c", name="reports.txt")
    sent, built = [], []
    assert teaqueue.work({"emails.txt": sent.append, "reports.txt": built.append}, exit_when_done=True) == (
        3,
        0,
    )
    assert (sent, built) == (["a", "b"], ["c"])


def test_work_joins_a_server_and_takes_over_when_it_goes(queue, here):
    here.fill()
    server = here.server()
    with queue.start(str.upper):
        assert queue.add("a").wait() == "done"
        server.interrupt()
        item = queue.add("b")
        assert (item.wait(), item.output) == ("done", "B")


def test_work_does_not_take_over_from_a_server_that_has_finished(here):
    here.fill("bad")
    here.hold("bad")
    server, _ = here.server("--exit-when-done"), here.client()
    here.reaches("started", 1)
    program = here.python("import teaqueue\nprint(tuple(teaqueue.Queue().work(print, exit_when_done=True)))")
    server.says("joined", 2)
    program.freeze()
    here.release("bad")
    server.ends(1)
    here.teaqueue("wait", code=1)
    assert program.thaw().ends().out == "(0, 1)\n" and here.status()["failed"] == 1


def test_the_counts_have_the_lines_that_failed_without_running(queue, here):
    here.fill("a #tq: bogus")
    assert queue.work(len, exit_when_done=True) == (0, 1)


def test_ctrl_c_lets_a_handler_finish_and_then_reaches_the_caller(here):
    here.fill("a", "b")
    here.hold("a")
    run = here.python(
        "import signal, subprocess, teaqueue\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try: teaqueue.Queue().work(lambda line: subprocess.run('./worker', input=line, text=True) and None)\n"
        "except KeyboardInterrupt: print('interrupted')"
    )
    here.reaches("started", 1)
    run.send_signal(signal.SIGINT)
    wait_for(lambda: here.status()["clients"])
    here.release("a")
    assert run.ends().out == "interrupted\n" and here.lines() == ["b"]


def test_handler_processes_die_with_a_killed_program(here):
    here.fill("a")
    run = here.python(
        "import os, time, teaqueue\ndef hang(line):\n"
        "    print(os.getpid(), file=open('pid', 'w'), flush=True)\n    time.sleep(300)\n"
        "if __name__ == '__main__': teaqueue.Queue().work(hang, processes=True)"
    )
    (pid,) = here.reaches("pid", 1)
    run.crash()
    wait_for(lambda: not is_alive(pid))


def test_an_item_is_done_although_an_older_copy_has_failed(queue, here):
    outcomes = iter([0, 1])
    first = queue.add("a")
    with queue.start(lambda _: 1 / next(outcomes)):
        assert first.wait() == "failed"
        second = queue.add("a")
        second.wait()
    assert second.state == "done"


def forget_to_await(line):
    return hang_async(line)


def test_a_handler_process_that_returns_a_coroutine_has_not_done_its_line(queue):
    item = queue.add("a")
    assert queue.work(forget_to_await, processes=True, exit_when_done=True) == (0, 1)
    assert "awaitable" in item.error


@pytest.mark.parametrize("is_async", [False, True])
def test_no_handler_is_called_after_the_failure_that_halts(queue, is_async):
    seen = []

    def handle(line):
        seen.append(line)
        assert line != "5000"

    async def handle_later(line):
        handle(line)

    queue.add_many(map(str, range(10_000)))
    assert queue.work(handle_later if is_async else handle, halt_after=1) == (5000, 1) and seen[-1] == "5000"


def leave_work_for_the_exit(line):
    def write_summary():
        time.sleep(KILL_AFTER_SECONDS + 1)  # For longer than a process gets once it is told to end.
        Path("summary").write_text(f"{line}\n")

    threading.Thread(target=write_summary).start()


def test_a_handler_process_is_left_to_finish_as_it_exits(queue, here):
    queue.add("a")
    assert queue.work(leave_work_for_the_exit, processes=True, exit_when_done=True) == (1, 0)
    assert here.lines("summary") == ["a"]


def weight(row):
    return f"{row['Name']} weighs {row['kg']}"


async def weight_later(row):
    return weight(row)


@pytest.mark.parametrize(
    ("handler", "options"), [(weight, {}), (weight_later, {}), (weight, {"processes": True})]
)
def test_a_handler_gets_a_row_as_a_dict_and_a_broken_row_fails(queue, here, handler, options):
    here.fill("Name,kg", '"tea, green",2', "short")
    assert queue.work(handler, header=True, exit_when_done=True, **options) == (1, 1)
    broken, whole = sorted(here.objects("history", "--output"), key=lambda row: row["stdout"])
    assert whole["stdout"] == "tea, green weighs 2" and "it has 1 field" in broken["stderr"]
