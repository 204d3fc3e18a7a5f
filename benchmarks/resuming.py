"""Going on with a long list of which only a few lines are left."""

import functools
import os
import random
from collections.abc import Callable

from benchmarks import peers
from benchmarks.harness import (
    Running,
    Sample,
    check,
    copy_of,
    count_lines,
    line,
    printed,
    queue_of,
    run,
    write,
)
from benchmarks.races import Race

_LEFT = (250_000, 500_000, 750_000, 1_000_003)
_LINES = 1_000_000 + len(_LEFT)


def _nearly_done(is_shuffled: bool) -> None:
    queue_of(_LINES)
    done = [line(number) for number in range(_LINES) if number not in _LEFT]
    if is_shuffled:
        random.Random(1).shuffle(done)
    write("done.txt", done)


def _finds_what_is_left(start: Callable[..., Running], is_shuffled: bool) -> Sample:
    """From start to exit. Each tool prints the lines that are left, in their order."""
    copy_of(_nearly_done, is_shuffled)
    with open("output", "ab") as output:
        sample = start(stdout=output).finish()
    check(printed() == list(map(line, _LEFT)), "the lines that were left")
    return sample


def _teaqueue(is_shuffled: bool) -> Sample:
    sample = _finds_what_is_left(functools.partial(run, *peers.ECHO.words, "{}"), is_shuffled)
    check(count_lines("queue.txt") == 0, "the rewrite")
    return sample


def _grep() -> Sample:
    in_bytes = os.environ | {"LC_ALL": "C"}  # Its fast form.
    start = functools.partial(Running, "grep", "-vxFf", "done.txt", "queue.txt", env=in_bytes)
    return _finds_what_is_left(start, is_shuffled=True)


RACES = [
    Race(
        {
            "Resuming after 1M done, with `done.txt` shuffled": lambda: _teaqueue(is_shuffled=True),
            "Resuming with it in order": lambda: _teaqueue(is_shuffled=False),
        },
        {"`grep -vxFf`, shuffled": _grep},
    )
]
