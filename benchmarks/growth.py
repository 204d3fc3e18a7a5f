"""Features, alone and in pairs, each at one size and at ten times that size."""

import functools
import json
import os
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks import disturbances
from benchmarks.harness import (
    ANSWERING,
    Running,
    Sample,
    check,
    count_lines,
    drained,
    heartbeats,
    line,
    numbered,
    python,
    run,
    scratch,
    urls,
    write,
)
from benchmarks.tables import Plan, Rows, figure

Case = Callable[[int], Sample]

_KEPT = ("--results", "kept.jsonl")
_FLUSHING = ("--stream", "stdbuf", "-oL", *ANSWERING[1:])  # Where the next line waits for this one's answer.
_EACH_LINE = ("printf", "%s\\n", "{}")
_MEGABYTE = 1_000_000


def _run(lines: Callable[[int], Iterable[str]], *words: str, header: str = "") -> Case:
    def measure(count: int) -> Sample:
        write("queue.txt", [header] * bool(header) + list(lines(count)))
        sample = drained(count, *words)
        check(count_lines("kept.jsonl" if "--results" in words else "output") == count, "the output")
        return sample

    return measure


def _each(shape: Callable[[int], str]) -> Callable[[int], Iterable[str]]:
    return lambda count: map(shape, range(count))


def _piped(count: int) -> Sample:
    write("list", numbered(count))
    with open("list", "rb") as lines:
        return drained(count, "-q", "-", "--done", "done.txt", *_KEPT, *ANSWERING, stdin=lines)


def _combinations(count: int) -> Sample:
    lists = (":::", *range(100), ":::", *range(count // 100))
    return drained(count // 100 * 100, "--done", "done.txt", *_KEPT, *ANSWERING, *lists)


def _out(count: int) -> Sample:
    write(
        "queue.txt", (json.dumps({"name": f"file{number}", "part": number % 50}) for number in range(count))
    )
    sample = drained(count, "-j2", "--json", "--out", "out/{part}/{name}", "echo", "{name}")
    check(sum(path.read_text() == f"{path.name}\n" for path in Path("out").glob("*/*")) == count, "--out")
    return sample


def _unique(count: int) -> Sample:
    write("queue.txt", numbered(count))
    drained(count, "--stream", "cat")
    write("queue.txt", [*numbered(1000), "new"])
    return drained(count + 1, "--unique", *_FLUSHING)


def _count_output(running: Running) -> int:
    assert running.stdout
    return sum(map(len, iter(functools.partial(os.read, running.stdout.fileno(), 1 << 20), b"")))


def _large_results(count: int, size: int) -> Sample:
    write("text", ["x" * 99] * (size // 100))
    write("queue.txt", map(str, range(count)))
    sample = drained(count, "-j2", *_KEPT, "sh", "-c", "exec cat text", "{}")
    with Running("teaqueue", "results", stdout=subprocess.PIPE) as printing:
        check(_count_output(printing) == count * size, "teaqueue results")
    return sample


def _behind_a_slow_line(count: int) -> Sample:
    write("queue.txt", map(str, range(count + 1)))
    worker = f"case $0 in 0) until [ -e last ]; do sleep 0.02; done; exit;; {count}) touch last;; esac"
    running = run(
        "-k", "-j3", "sh", "-c", f"{worker}; exec head -c {_MEGABYTE} /dev/zero", "{}", stdout=subprocess.PIPE
    )
    check(_count_output(running) == count * _MEGABYTE, "-k")
    return running.finish()


_FUNCTIONS = """
import asyncio, sys, teaqueue
def measured(item): return {"length": len(str(item))}
def all_measured(items, model): return list(map(measured, items))
async def awaited(item): return measured(item)
def mapped(function, **options):
    results = teaqueue.Queue().map(function, ({"page": page} for page in range(count)), **options)
    return sum(result == measured({"page": page}) for page, result in enumerate(results))
"""


def _program(expression: str, times: int = 1) -> Case:
    """The expression must give the count. Only its last run is timed."""

    def measure(count: int) -> Sample:
        Path("jobs.py").write_text(_FUNCTIONS)
        program = (
            f"import jobs; from jobs import *; jobs.count = count = {count}; assert ({expression}) == count"
        )
        return [python(program).finish() for _ in range(times)][-1]

    return measure


def _call(count: int) -> Sample:
    Path("jobs.py").write_text(_FUNCTIONS)
    return _run(numbered, "-j2", *_KEPT, "--call", "jobs:measured")(count)


def _failing(count: int) -> Sample:
    write("queue.txt", numbered(count))
    return _program("teaqueue.Queue().work(int, exit_when_done=True).failed")(count)


def _needs(number: int) -> str:
    return f"{line(number)} #tq: needs={('gpu', 'big', 'gpu,big')[number % 3]}"


CASES: dict[str, tuple[int, Case]] = {
    "A list from a pipe": (50_000, _piped),
    "Combinations after `:::`": (20_000, _combinations),
    "Lines of 1 MB": (10, _run(_each("{:01000000}".format), *_KEPT, *_FLUSHING)),
    "An id and a label of its own on each line": (
        10_000,
        _run(_each("{0:040} #tq: id={0} meta.user=u{0}".format), *_KEPT, *ANSWERING),
    ),
    "Copies of one line": (200, _run(_each(lambda _: line(0)), *_KEPT, *_FLUSHING)),
    "`--unique`, after so many are done": (100_000, _unique),
    "Three kinds of `needs`, in turn": (10_000, _run(_each(_needs), "--has", "gpu,big", *_KEPT, *ANSWERING)),
    "A barrier after every 1,000 lines": (
        5000,
        _run(
            _each(lambda number: line(number) + " #tq: barrier" * (number % 1000 == 999)), *_KEPT, *_FLUSHING
        ),
    ),
    "`--per '{host}' --at-once 2`, sorted, on 100 sites": (
        5000,
        _run(lambda count: urls(count, 100), "--per", "{host}", "--at-once", "2", *_KEPT, *_FLUSHING),
    ),
    "`--header` with `--per` of a column": (
        5000,
        _run(
            _each(lambda number: f'{number},"Smith, J",site{number % 997}'),
            "--header",
            "--per",
            "{site}",
            "--at-once",
            "2",
            *_KEPT,
            *_FLUSHING,
            header="row,name,site",
        ),
    ),
    "`-n0` with `--results`": (50_000, _run(numbered, "-n0", "-j2", *_KEPT, *_EACH_LINE)),
    "`-n0` with `-k`": (50_000, _run(numbered, "-n0", "-j2", "-k", *_EACH_LINE)),
    "`--shell` with `-k` and `--tag`": (500, _run(numbered, "-j2", "-k", "--tag", "--shell", "echo {/.}")),
    "`--json` with `--out`": (200, _out),
    "`-j64` with `--memfree` and `--load`": (
        300,
        _run(numbered, "-j64", "--memfree", "1M", "--load", "1000", "echo", "{}"),
    ),
    "Results of 10 MB": (3, lambda count: _large_results(count, 10 * _MEGABYTE)),
    "`-k`, with lines that print 1 MB behind a slow one": (30, _behind_a_slow_line),
    "`--call` with `--results`": (20_000, _call),
    "`map` of dicts, from a generator": (20_000, _program("mapped(measured)")),
    "The same call again, with all results kept": (20_000, _program("mapped(measured)", times=2)),
    "`map` with `processes`, `setup` and `batch`": (
        20_000,
        _program("mapped(all_measured, processes=True, jobs=2, setup=dict, batch=32)"),
    ),
    "`map` of an async function, with `jobs=100`": (5000, _program("mapped(awaited, jobs=100)")),
    "A handler that always raises": (2000, _failing),
    "Single `add` calls from 16 threads, with `--forget`": (500, disturbances.added_by_threads),
    "A client, and 100 appends a second": (50_000, disturbances.appended_to),
    "A client, and a save of the file after each tenth": (100_000, disturbances.saved_over),
    "A client with 50 ms of delay each way": (10_000, disturbances.far_away),
}


def table(plan: Plan) -> Rows:
    yield "Feature", "Lines", "Seconds", "At 10 times", "MB", "At 10 times", "Slowest heartbeat, ms"
    for name, (usual, measure) in CASES.items():
        if plan.wants(name):
            samples, slowest = [], 0.0
            for count in (sizes := plan.sizes(usual)):
                with scratch(), heartbeats() as delays:
                    samples.append(measure(count))
                slowest = max(slowest, *delays)
            times, memory = (
                (figure(each.seconds) for each in samples),
                (round(each.megabytes) for each in samples),
            )
            yield name, f"{sizes[0]:,}", *times, *memory, round(slowest * 1000) or ""
