"""The main figures: rates beside the peers, then delays."""

import contextlib
import functools
import os
import queue
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence

import teaqueue
from benchmarks import checksums, output, peers, resuming, scheduling, startup
from benchmarks.harness import (
    Running,
    Sample,
    check,
    count_lines,
    cpu_percent,
    heading,
    interleaved,
    line,
    numbered,
    row,
    run,
    scratch,
    serve,
    served_host,
    spread,
    wait_for,
    write,
)

HANDLER = "import teaqueue; teaqueue.Queue().work(lambda line: None, exit_when_done=True)"
FIFTY_CLIENTS = """
import os, sys, time, teaqueue
started = os.open("started", os.O_WRONLY | os.O_APPEND)
def keep(line):
    os.write(started, b"\\n")
    time.sleep(600)
teaqueue.work({teaqueue.Queue(host=sys.argv[1]): keep for _ in range(50)})
"""


def drain(count: int, start: Callable[[], Running]) -> Sample:
    write("queue.txt", numbered(count))
    sample = start().finish(count)
    check((count_lines("done.txt"), count_lines("queue.txt")) == (count, 0), "teaqueue")
    return sample


def _add() -> Sample:
    write("list", numbered(1_000_000))
    with open("list", "rb") as lines:
        sample = Running("teaqueue", "add", stdin=lines).finish(1_000_000)
    check(count_lines("queue.txt") == 1_000_000, "teaqueue add")
    return sample


def _first_line(total: int, done: int, worker: Sequence[str] = ("cat",)) -> Sample:
    write("queue.txt", numbered(total))
    write("done.txt", numbered(done))
    with run(*worker, stdout=subprocess.PIPE) as running:
        assert running.stdout
        check(running.stdout.readline().decode().strip() == line(done), "the first line")
        return running.so_far()


def _one_shot(*words: str) -> Sample:
    write("queue.txt", numbered(100))
    with serve():
        return Sample(statistics.median(Running(*words).finish().seconds for _ in range(15)))


def _processes(program: peers.Program) -> Sample:
    with open("output", "ab") as file:
        return drain(10_000, lambda: run("-j2", *program.words, "{}", stdout=file))


def _process_race(program: peers.Program) -> dict[str, Callable[[], Sample]]:
    def checked(tool: Callable[[peers.Program], Sample]) -> Sample:
        sample = tool(program)
        program.check_output(sample.lines)
        return sample

    tools = {
        "teaqueue": _processes,
        "xargs": peers.xargs,
        "task-spooler": peers.task_spooler,
        "rush": peers.rush,
        "GNU parallel": peers.parallel,
    }
    return {name: functools.partial(checked, tool) for name, tool in tools.items()}


RACES: dict[str, dict[str, Callable[[], Sample]]] = {
    "A process for each line, `true x {}`": _process_race(peers.TRUE),
    "A process for each line, `echo {}`": _process_race(peers.ECHO),
    "`--shell 'echo {} > /dev/null'`": {
        "teaqueue": lambda: drain(5000, lambda: run("-j2", "--shell", "echo {} > /dev/null")),
        "xargs": lambda: peers.xargs_with_bash(5000),
    },
    "`-n0 sha256sum {}`, on files of 2 KB": checksums.RACE,
    "`--stream`": {
        "teaqueue": lambda: drain(1_000_000, lambda: run("--stream", "cat")),
        "beanstalkd": lambda: peers.beanstalkd("working"),
    },
    "A Python handler": {
        "teaqueue": lambda: drain(200_000, lambda: Running(sys.executable, "-c", HANDLER)),
        "beanstalkd": lambda: peers.beanstalkd("working"),
        "huey": peers.huey,
    },
    "Adding": {"teaqueue": _add, "beanstalkd": lambda: peers.beanstalkd("adding")},
    "Resuming after 1M done": {
        "teaqueue": lambda: _first_line(1_000_001, 1_000_000, ["-j2", *peers.ECHO.words, "{}"]),
        "rush": peers.rush_resuming,
    },
    **resuming.RACES,
    **startup.RACES,
    **output.RACES,
    **scheduling.RACES,
    "A verb, with a server": {
        "teaqueue": lambda: _one_shot("teaqueue", "status"),
        "`teaqueue add`": lambda: _one_shot("teaqueue", "add", "one more"),
        "`python -c pass`": lambda: _one_shot(sys.executable, "-c", "pass"),
    },
}


def rates(rounds: int, only: str) -> dict[str, dict[str, float]]:
    """Returns the median rates, for the chart."""
    heading("Work", "Tool", "Lines a second, or time", "teaqueue is faster by", "Peak MB", "CPU µs a line")
    medians: dict[str, dict[str, float]] = {}
    for work, contenders in RACES.items():
        if only.lower() not in work.lower():
            continue
        samples = interleaved(rounds, contenders)
        for tool, own in samples.items():
            label = work if tool == "teaqueue" else ""
            if not own:
                row(label, tool, "missing", "", "", "")
                continue
            speed = spread((s.seconds * 1000 for s in own), " ms")
            if own[0].lines > 1:
                speed = spread(1 / sample.each for sample in own)
                medians.setdefault(work, {})[tool] = statistics.median(1 / sample.each for sample in own)
            ratios = (theirs.each / ours.each for ours, theirs in zip(samples["teaqueue"], own, strict=True))
            memory = round(max(sample.megabytes for sample in own)) or ""
            cpu = round(statistics.median(1e6 * sample.cpu_seconds / sample.lines for sample in own), 1) or ""
            row(label, tool, speed, "" if "teaqueue" in tool else spread(ratios, "x"), memory, cpu)
    return medians


def _half_done() -> None:
    write("queue.txt", numbered(1_000_000))
    write("done.txt", numbered(500_000))


def _reorder() -> Sample:
    _half_done()
    write("reversed", map(line, reversed(range(1_000_000))))
    started, go = queue.SimpleQueue[str](), threading.Event()
    with (
        serve() as server,
        teaqueue.Queue(host=served_host()).start(lambda text: started.put(text) or go.wait()),
    ):
        started.get()
        os.replace("reversed", "queue.txt")
        saved = time.perf_counter()
        go.set()
        check(started.get() == line(999_999), "the reorder")
        return Sample(time.perf_counter() - saved, server.peak())


def _ctrl_c() -> Sample:
    _half_done()
    server = serve()
    seconds = server.interrupt()
    check(count_lines("queue.txt") == 500_000, "the rewrite")
    return Sample(seconds, server.megabytes)


def _appended_lines() -> list[Sample]:
    write("queue.txt", numbered(10_000_000))
    write("done.txt", numbered(10_000_000))
    samples = []
    with serve() as server, Running("teaqueue-client", "cat", stdout=subprocess.PIPE) as client:
        assert client.stdout
        for number in range(20):
            time.sleep(0.3 if number else 2)
            appended = time.perf_counter()
            with open("queue.txt", "a") as file:
                print(number, file=file)
            check(int(client.stdout.readline()) == number, "the appended line")
            samples.append(Sample(time.perf_counter() - appended, server.peak()))
    return samples


def delays(rounds: int) -> None:
    heading("From, to", "Milliseconds", "Peak MB")
    measures = {
        "Start, to the first of 10M waiting lines": functools.partial(_first_line, 10_000_000, 0),
        "Saving 1M lines reversed, half done, to the new first line": _reorder,
        "Ctrl-C, to exit, with 1M lines, half done": _ctrl_c,
    }
    samples = interleaved(rounds, dict(measures))
    with scratch():
        samples["Appending to 10M lines, to the start of that line"] = _appended_lines()
    for name, own in samples.items():
        row(
            name,
            spread(sample.seconds * 1000 for sample in own),
            round(max(sample.megabytes for sample in own)),
        )


def crowd(count: int, idle_seconds: float) -> tuple[Sample, float]:
    """The time until every one of so many clients has a line, and the server's share of a core while they idle."""
    write("queue.txt", [])
    write("started", [])
    with serve() as server, contextlib.ExitStack() as stack:
        for _ in range(count // 50):
            stack.enter_context(Running(sys.executable, "-c", FIFTY_CLIENTS, served_host()))
        wait_for(lambda: len(teaqueue.Queue().status().clients) == count, 0.5)
        idle, started = cpu_percent([server], idle_seconds), time.perf_counter()
        teaqueue.Queue().add_many(numbered(count))
        wait_for(lambda: count_lines("started") == count)
        return Sample(time.perf_counter() - started, server.peak(), count), idle


def many_clients(rounds: int) -> None:
    heading("Clients", "Server CPU when idle", "Milliseconds until each has a line", "Peak MB")
    for count in (100, 1000):
        with scratch():
            sample, idle = crowd(count, 60)  # Three rounds of pings.
        row(f"{count:,}", f"{idle:.1f}%", round(sample.seconds * 1000), round(sample.megabytes))
