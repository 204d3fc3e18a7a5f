"""How long a running server takes to start a new line, and to answer a command."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

from benchmarks.harness import Running, Sample, copy_of, numbered, queue_of, serve, urls, write
from benchmarks.races import Race

_STUCK = 1_000_000
_APPENDS = 15
_COMMANDS = 9


def _needing_a_gpu() -> None:
    write("queue.txt", (f"{text} #tq: needs=gpu" for text in numbered(_STUCK)))


def _on_one_site() -> None:
    write("queue.txt", urls(_STUCK, sites=1))


def _empty() -> None:
    queue_of(0)


def _next_line(make_queue: Callable[[], None], *flags: str) -> Sample:
    """From an append to that line's output. The first is not timed: the server reads the file meanwhile."""
    copy_of(make_queue)
    with serve(*flags) as server, Running("teaqueue-client", "cat", stdout=subprocess.PIPE) as client:
        assert client.stdout
        delays = []
        for number in range(1 + _APPENDS):
            appended, text = time.perf_counter(), f"https://other{number}.example/"
            with open("queue.txt", "a") as file:
                print(text, file=file)
            while client.stdout.readline().decode().strip() != text:  # A limit lets its first line through.
                pass
            delays.append(time.perf_counter() - appended)
            time.sleep(0.05 + 0.02 * number / _APPENDS)  # Or all would fall alike between its looks.
        return Sample(statistics.median(delays[1:]), server.peak())


def _command(*words: str) -> Sample:
    queue_of(100)
    with serve():
        return Sample(statistics.median(Running(*words).finish().seconds for _ in range(_COMMANDS)))


RACES = [
    Race(
        {
            "The next line, behind 1M with a missing need": lambda: _next_line(_needing_a_gpu),
            "The next line, behind 1M that wait for a limit": lambda: _next_line(
                _on_one_site, "--per", "{host}", "--rate", "1/h"
            ),
        },
        {"An idle queue": lambda: _next_line(_empty)},
    ),
    Race(
        {
            "`teaqueue status`, with a server": lambda: _command("teaqueue", "status"),
            "`teaqueue add`, with a server": lambda: _command("teaqueue", "add", "one more"),
        },
        {"`python -c pass`": lambda: _command(sys.executable, "-c", "pass")},
    ),
]
