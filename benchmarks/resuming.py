"""Going on with a long list of which only a few lines are left."""

import functools
import os
import random
from collections.abc import Callable
from pathlib import Path

from benchmarks import peers
from benchmarks.harness import Running, Sample, check, count_lines, line, run, write

_DONE = 1_000_000
_LEFT = (250_000, 500_000, 750_000, _DONE + 3)


@functools.cache
def _shuffled_log() -> str:
    done = [line(number) for number in range(_DONE + len(_LEFT)) if number not in _LEFT]
    random.Random(1).shuffle(done)
    return "\n".join(done)


def _finds_what_is_left(start: Callable[..., Running]) -> Sample:
    """From start to exit. Each tool prints the lines that are left, in their order."""
    write("queue.txt", map(line, range(_DONE + len(_LEFT))))
    write("done.txt", [_shuffled_log()])
    with open("output", "ab") as output:
        sample = start(stdout=output).finish()
    check(Path("output").read_text().splitlines() == list(map(line, _LEFT)), "the lines that were left")
    return sample


def _teaqueue() -> Sample:
    sample = _finds_what_is_left(functools.partial(run, *peers.ECHO.words, "{}"))
    check(count_lines("queue.txt") == 0, "the rewrite")
    return sample


def _grep() -> Sample:
    in_bytes = os.environ | {"LC_ALL": "C"}  # Its fast form.
    return _finds_what_is_left(
        functools.partial(Running, "grep", "-vxFf", "done.txt", "queue.txt", env=in_bytes)
    )


RACES: dict[str, dict[str, Callable[[], Sample]]] = {
    "Resuming after 1M done, with done.txt shuffled": {"teaqueue": _teaqueue, "`grep -vxFf`": _grep}
}
