"""Long-lived workers, however they read and write."""

import signal
import sys
from pathlib import Path

import pytest

from teaqueue.client.commands.command import Command, Style
from teaqueue.client.feeding.feeder import Feeder
from teaqueue.client.feeding.plan import Plan
from teaqueue.client.processes.runner import ProcessRunner
from teaqueue.client.processes.slot import WorkerOptions
from teaqueue.client.processes.stream import StreamSlot
from teaqueue.errors import say_nothing
from teaqueue.net.finding import Target
from tests.support.folder import PATIENCE, is_alive, wait_for

LINES = [f"line {number}" for number in range(3000)]


def python(program):
    return [sys.executable, "-c", f"import os, sys, time\n{program}"]


WORKERS = {
    "cat": ["cat"],
    "awk": ["awk", "{ print }"],
    "while read": ["sh", "-c", 'while read -r line; do echo "$line"; done'],
    "python without flush": python("for line in sys.stdin: print(line, end='')"),
    "answers only at the end, backwards": ["sort", "-r"],
    "exits after each line": [
        "sh",
        "-c",
        'for _ in 1 2 3 4 5 6 7 8 9; do read -r line || exit 0; echo "$line"; done',
    ],
    "no final newline": python("sys.stdout.write(sys.stdin.read().rstrip())"),
}


@pytest.mark.parametrize("name", WORKERS)
@pytest.mark.parametrize("count", [1, 3000])
def test_every_line_is_done_once(anywhere, name, count):
    lines = LINES[: min(count, 300 if name.startswith("exits") else count)]
    anywhere.fill(*lines)
    assert anywhere.teaqueue("run", "--stream", "-j2", *WORKERS[name]).out == ""
    assert sorted(anywhere.lines("done.txt")) == sorted(lines) and anywhere.lines() == []


def test_results_and_other_output_go_to_stdout(here):
    here.fill("a", "a\tb", "c #tq: id=1", "c #tq: id=2")
    run = here.teaqueue(
        "run", "--stream", "--capture", "awk", 'BEGIN { print "hello" } { print $0 "\tsaw " length }'
    )
    # A worker that buffers may be made to flush, and then greets again.
    assert run.out.startswith("hello\n") and run.out.replace("hello\n", "") == "saw 1\nsaw 3\nsaw 1\nsaw 1\n"
    assert [row["stdout"] for row in here.objects("history", "--output", "a\tb")] == ["saw 3\n"]


@pytest.mark.parametrize("flush", [True, False])
def test_a_worker_that_dies_on_one_line_in_ten_fails_just_those(anywhere, flush):
    anywhere.fill(*LINES[:100])
    program = (
        f"for line in sys.stdin:\n if line.endswith('7\\n'): os._exit(9)\n print(line, end='', flush={flush})"
    )
    anywhere.teaqueue("run", "--stream", "-j2", *python(program), code=1)
    assert anywhere.lines() == LINES[7:100:10]
    assert sorted(anywhere.lines("done.txt")) == sorted(set(LINES[:100]) - set(LINES[7:100:10]))


def test_a_skipped_line_is_never_done(here):
    here.fill(*LINES[:500])
    assert "no answer: line 42" in here.teaqueue("run", "--stream", "sed", "/^line 42$/d", code=1).err
    assert here.lines() == ["line 42"]


def test_a_worker_that_reads_nothing_fails_each_line_and_ends(here):
    here.fill(*"abc")
    here.teaqueue("run", "--stream", "true", code=1)
    assert here.lines() == list("abc")


def test_a_hang_times_out_from_the_last_answer_and_fails_only_its_line(anywhere):
    anywhere.fill(*range(10), "hang", *range(10, 15))
    worker = 'while read -r l; do if [ "$l" = hang ]; then sleep 300; else sleep 0.2; fi; echo "$l"; done'
    assert (
        "timed out: hang"
        in anywhere.teaqueue("run", "--stream", "--timeout", "1.5", "sh", "-c", worker, code=1).err
    )
    assert anywhere.lines() == ["hang"]


def test_a_prompt_worker_lives_through_idle_times(here):
    here.fill()
    run = here.start("teaqueue", "run", "--wait", "--stream", "sh", "-c", "echo $$ >> pids; exec cat")
    for count in range(1, 4):
        here.teaqueue("add", count)
        here.reaches("done.txt", count)
        here.teaqueue("wait")
    run.interrupt()
    assert len(here.lines("pids")) == 1


def test_an_answer_given_while_being_ended_does_not_count(here):
    here.fill("a")
    worker = "read -r l; trap 'echo $l; exit 0' TERM; touch ready; sleep 300 & wait"
    run = here.start("teaqueue", "run", "--stream", "sh", "-c", worker)
    wait_for((here / "ready").exists)
    run.send_signal(signal.SIGTERM)
    run.ends(143)
    assert here.lines() == ["a"]


def test_output_that_equals_a_line_which_the_worker_has_not_read_is_no_answer(anywhere):
    anywhere.fill(*range(400))
    aside = 'if [ "$l" = 200 ]; then echo 201; until [ -e seen ]; do sleep 0.02; done; fi'
    worker = f'while read -r l; do {aside}; echo "$l" >> ran; echo "$l"; done'
    run = anywhere.start("teaqueue", "run", "--stream", "sh", "-c", worker)
    wait_for(lambda: run.out == "201\n")
    (anywhere / "seen").touch()
    run.ends()
    assert sorted(anywhere.lines("ran")) == sorted(anywhere.lines("done.txt")) == sorted(map(str, range(400)))


def test_a_pause_holds_back_the_lines_that_wait_to_be_tried_alone(here):
    here.fill(*"abcd")
    here.hold("all")
    here.server()
    here.client("--stream", "sh", "-c", 'l=$(cat); [ "${#l}" = 1 ] && echo "$l" | ./worker && echo "$l"')
    (first,) = here.reaches("started", 1)
    here.teaqueue("pause")
    here.release("all")
    wait_for(lambda: not here.status()["running"])
    assert here.lines("started") == [first]


def test_an_answer_counts_although_the_lines_newline_is_unread(here):
    here.fill("ab")
    program = "os.write(1, os.read(0, 2) + b'\\n'); time.sleep(0.3); sys.stdin.read()"
    assert here.teaqueue("run", "--stream", *python(program)).out == ""


def test_a_halt_holds_back_the_lines_that_wait_to_be_tried_alone(here):
    here.fill("bad", *"abcd")
    worker = 'l=$(cat); [ "$(echo "$l" | wc -l)" -eq 1 ] && echo "$l" | ./worker && echo "$l"'
    here.teaqueue("run", "--halt-after", "1", "--stream", "sh", "-c", worker, code=1)
    assert here.lines("started") == ["bad"]


def test_a_halt_that_is_far_off_makes_no_line_run_more_often(here):
    here.fill("bad 1", "a", "bad 2", "b", "bad 3", "c")
    worker = 'l=$(tee -a read); case $l in *bad*) exit 1; esac; echo "$l"'
    here.teaqueue("run", "--halt-after", "100", "--stream", "sh", "-c", worker, code=1)
    assert here.lines("read").count("c") <= 4  # Once, and once more for each halving.


COUNTS_ITS_STARTS = "open('starts', 'a').write('\\n')\n"


def test_a_worker_that_takes_many_lines_at_a_time_is_not_started_for_each_suspect(here):
    here.fill(*LINES[:500], "bad", *LINES[500:1000])
    program = """import itertools
while lines := list(itertools.islice(sys.stdin, 32)):
    assert "bad\\n" not in lines
    print(*lines, sep="", end="", flush=True)"""
    here.start("teaqueue", "run", "--stream", *python(COUNTS_ITS_STARTS + program)).wait(PATIENCE)
    assert here.lines() == ["bad"] and len(here.lines("starts")) <= 20


def test_a_worker_that_survives_its_suspects_goes_on(here):
    here.fill(*LINES[:1000], "bad", *LINES[1000:])
    program = "for line in sys.stdin:\n if line == 'bad\\n': os._exit(9)\n print(line, end='', flush=True)"
    here.teaqueue("run", "--stream", *python(COUNTS_ITS_STARTS + program), code=1)
    assert here.lines() == ["bad"] and len(here.lines("starts")) <= 5


def tally_of(here, worker):
    """What a client counts, when it has run this stream worker on the queue."""
    here.server()
    options = WorkerOptions(Command(["sh", "-c", worker], Style(stream=True)), say_nothing)
    plan = Plan(Target(str(here / "queue.txt")), exit_when_done=True)
    return Feeder(plan, ProcessRunner(StreamSlot, options), say_nothing).run()


def test_a_worker_is_left_to_finish_after_its_last_line_and_a_first_ctrl_c(here):
    here.fill("a", "b")
    here.hold("summary")
    run = here.start("teaqueue", "run", "--stream", "sh", "-c", "cat; echo summary | ./worker")
    run.says("Waiting for the worker to exit").send_signal(signal.SIGINT)
    here.release("summary")
    assert "ended before" not in run.ends().err
    assert here.lines("finished") == ["summary"] and here.lines("done.txt") == ["a", "b"]


def test_sigterm_ends_a_worker_that_is_finishing_and_says_so(here):
    here.fill("a")
    run = here.start("teaqueue", "run", "--stream", "sh", "-c", "cat; echo $$ > pid; exec sleep 300")
    run.says("Waiting for the worker to exit").terminate()
    run.ends(143)
    assert "was ended before it had finished" in run.err and not is_alive(*here.lines("pid"))


@pytest.mark.parametrize(("ending", "how"), [("exit 3", "exit 3"), ("kill -KILL $$", "SIGKILL")])
def test_a_failure_after_the_last_answer_is_reported_and_the_lines_stay_done(anywhere, ending, how):
    anywhere.fill("a", "b")
    run = anywhere.teaqueue("run", "--stream", "sh", "-c", f"cat; {ending}", code=1)
    assert f"and then failed with {how}." in run.err and anywhere.lines("done.txt") == ["a", "b"]


def test_a_client_whose_worker_fails_after_the_last_answer_exits_1(here):
    here.fill("a")
    here.server()
    here.client("--exit-when-done", "--stream", "sh", "-c", "cat; exit 3").ends(1)
    assert here.lines("done.txt") == ["a"]


@pytest.mark.parametrize(
    ("worker", "counts"),
    [
        ("cat", (2, 0, 0)),
        ("cat; exit 1", (2, 0, 1)),
        ('read -r l; echo "$l"; exit 1', (2, 0, 2)),
        ("read -r l; exit 1", (0, 2, 0)),
    ],
)
def test_a_worker_counts_as_failed_only_if_no_line_does(here, worker, counts):
    here.fill("a", "b")
    tally = tally_of(here, worker)
    assert (tally.done, tally.failed, tally.failed_workers) == counts


@pytest.mark.parametrize("slots", [1, 2])
@pytest.mark.parametrize("answer", ["n", "f'{n}\\tresult'"])
def test_a_second_answer_to_a_line_stops_the_client_and_says_why(here, slots, answer):
    here.fill(*range(1, 301))
    program = f"for n in map(int, sys.stdin): print({answer}, n + 1, sep='\\n', flush=True)"
    run = here.teaqueue("run", "--stream", f"-j{slots}", *python(program), code=2)
    assert "twice" in run.err and here.status()["failed"] == 0
    assert here.lines() and sorted(map(int, here.lines() + here.lines("done.txt"))) == list(range(1, 301))


def test_no_answer_counts_that_came_together_with_a_second_one(here):
    here.fill(*range(1, 6))
    program = "print(*(f'{n}\\n{n + 1}' for n in map(int, sys.stdin.read().split())), sep='\\n')"
    assert "twice" in here.teaqueue("run", "--stream", *python(program), code=2).err
    assert "5" in here.lines() and len(here.lines("done.txt")) <= 1  # The first line may have come alone.


def test_each_copy_of_a_line_gets_its_own_answer(here):
    lines = ["a", "b", "a #tq: id=1", "a #tq: id=2"] * 10
    here.fill(*lines)
    here.teaqueue("run", "--stream", "cat")
    assert sorted(here.lines("done.txt")) == sorted(lines)


def test_a_broken_row_fails_and_never_reaches_the_worker(here):
    here.fill("a,b", "short", "1,2", "1,2,3", "3,4")
    here.teaqueue("run", "--header", "--stream", "tee", "-a", "read", code=1)
    assert here.lines("read") == here.lines("done.txt") == ["1,2", "3,4"] and here.status()["failed"] == 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("then", ["resume", "stop"])
def test_a_pause_stops_a_worker_whose_buffered_lines_have_turned_slow(here, then):
    here.fill(*(lines := [f"quick {n}" for n in range(3000)] + [f"slow {n}" for n in range(5000)]))
    program = """import time
for line in sys.stdin:
    if "slow" in line and not os.path.exists("hurry"):
        time.sleep(0.05)
        open("slow", "a").write(f"{os.getpid()}\\n")
    print(line[:-1], "result", sep="\\t", flush=True)"""
    run = here.start("teaqueue", "run", "--timeout", "5", "--stream", *python(COUNTS_ITS_STARTS + program))
    worker = here.reaches("slow", 1)[0]
    here.teaqueue("pause")
    wait_for(
        lambda: "pipe_write" in Path(f"/proc/{worker}/wchan").read_text() or not here.status()["running"]
    )
    started = len(here.lines("slow"))
    here.status()
    assert len(here.lines("slow")) == started < 100
    (here / "hurry").touch()
    here.teaqueue(then)
    done = run.ends(0 if then == "resume" else 143).out.count("result\n")
    assert run.out == "result\n" * done and sorted(here.lines("done.txt") + here.lines()) == sorted(lines)
    assert done == len(here.lines("done.txt"))
