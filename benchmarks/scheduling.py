"""What routing and limits cost, and the memory that results take."""

import functools
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.harness import (
    Running,
    Sample,
    check,
    count_lines,
    heading,
    line,
    numbered,
    row,
    run,
    scratch,
    serve,
    write,
)

_LINES = 5000


def _echo(lines: Iterable[str], *flags: str) -> Sample:
    write("queue.txt", lines := list(lines))
    with open("output", "wb") as output:
        sample = run(*flags, "echo", "{}", stdout=output).finish(_LINES)
    check(count_lines("done.txt") == _LINES, " ".join(flags))
    check(sorted(Path("output").read_text().splitlines()) == sorted(lines), "the output")
    return sample


def _urls(count: int, sites: int) -> Iterable[str]:
    return (f"https://site{number * sites // count}.example/page/{number}" for number in range(count))


def _pairs() -> Iterable[str]:
    return (line(number // 2) for number in range(_LINES))


def _xargs_on_pairs() -> Sample:
    write("list", _pairs())
    with open("output", "wb") as output:
        sample = Running("xargs", "-a", "list", "-n1", "echo", stdout=output).finish(_LINES)
    check(Path("output").read_text().splitlines() == list(_pairs()), "xargs")
    return sample


def _next_line(stuck: Iterable[str], *flags: str) -> Sample:
    """From an append to the start of that line, behind lines that cannot start."""
    write("queue.txt", stuck)
    with serve(*flags), Running("teaqueue-client", "cat", stdout=subprocess.PIPE) as client:
        assert client.stdout
        delays = []
        for number in range(12):
            appended, text = time.perf_counter(), f"https://other{number}.example/"
            with open("queue.txt", "a") as file:
                print(text, file=file)
            while client.stdout.readline().decode().strip() != text:  # A limit lets its first line through.
                pass
            delays.append(time.perf_counter() - appended)
            time.sleep(0.2)
    return Sample(statistics.median(delays[1:]))


RACES: dict[str, dict[str, Callable[[], Sample]]] = {
    "`--per '{host}' --at-once 2`, on 100 sites": {
        "teaqueue": lambda: _echo(_urls(_LINES, 100), "-j2", "--per", "{host}", "--at-once", "2"),
        "the same without": lambda: _echo(_urls(_LINES, 100), "-j2"),
    },
    "A sorted list of pairs, one slot": {"teaqueue": lambda: _echo(_pairs()), "xargs": _xargs_on_pairs},
    "The next line, behind 1M with a missing need": {
        "teaqueue": lambda: _next_line(f"{text} #tq: needs=gpu" for text in numbered(1_000_000)),
        "an idle queue": lambda: _next_line([]),
    },
    "The next line, behind 1M that wait for a limit": {
        "teaqueue": lambda: _next_line(_urls(1_000_000, 1), "--per", "{host}", "--rate", "1/h"),
        "an idle queue": lambda: _next_line([]),
    },
}


def results_memory(scale: float) -> None:
    heading("5 GB of results", "Seconds to run", "Peak MB", "Seconds to print", "Peak MB")
    for size in (50_000, 1_000_000, 50_000_000):
        count = max(1, round(5e9 * scale / size))
        with scratch():
            with open("text", "w") as text:
                text.write(("x" * 99 + "\n") * (size // 100))
            write("queue.txt", map(str, range(count)))
            kept = run("-j2", "--results", "r.jsonl", "sh", "-c", "exec cat text", "{}").finish()
            printing = Running("teaqueue", "results", stdout=subprocess.PIPE)
            check(_count_output(printing) == count * size, "teaqueue results")
            read = printing.finish()
        figures = (kept.seconds, kept.megabytes, read.seconds, read.megabytes)
        row(f"{count:,} of {size / 1e6:g} MB", *map(round, figures))
    heading("`-k`, behind one slow line", "Seconds", "Peak MB")
    for size in (100_000, 10_000_000):  # Few enough lines for -k to run all of them ahead.
        count = max(2, round(1e9 * scale / size))
        with scratch():
            write("queue.txt", map(str, range(count + 1)))
            worker = f"case $0 in 0) until [ -e last ]; do sleep 0.1; done; exit;; {count}) touch last;; esac"
            running = run(
                "-k",
                "-j3",
                "sh",
                "-c",
                f"{worker}; exec head -c {size} /dev/zero",
                "{}",
                stdout=subprocess.PIPE,
            )
            check(_count_output(running) == count * size, "-k")
            sample = running.finish()
        row(f"{count:,} of {size / 1e6:g} MB waiting", round(sample.seconds), round(sample.megabytes))


def _count_output(running: Running) -> int:
    assert running.stdout
    return sum(map(len, iter(functools.partial(os.read, running.stdout.fileno(), 1 << 20), b"")))
