"""A short list from start to exit, which is mostly the time that a tool takes to load."""

import statistics
from collections.abc import Callable

from benchmarks import peers
from benchmarks.harness import Sample, check, count_lines, numbered, run, scratch, write

_LINES = 10
_REPEATS = 9


def _teaqueue() -> Sample:
    write("queue.txt", numbered(_LINES))
    with open("output", "ab") as output:
        sample = run("-j2", *peers.ECHO.words, "{}", stdout=output).finish(_LINES)
    check(count_lines("done.txt") == _LINES, "teaqueue")
    return sample


def _parallel() -> Sample:
    write("list", numbered(_LINES))
    return peers.fed_the_list("parallel", "--will-cite", "-j2", *peers.ECHO.words, "{}")


def _typical(measure: Callable[[], Sample]) -> Sample:
    seconds = []
    for _ in range(_REPEATS):
        with scratch():
            seconds.append(measure().seconds)
            peers.ECHO.check_output(_LINES)
    return Sample(statistics.median(seconds))


RACES: dict[str, dict[str, Callable[[], Sample]]] = {
    "Ten lines, from start to exit": {
        "teaqueue": lambda: _typical(_teaqueue),
        "GNU parallel": lambda: _typical(_parallel),
    }
}
