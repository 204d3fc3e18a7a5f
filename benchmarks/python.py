"""The Python API beside the standard library: map, single adds, and get."""

import contextlib
import functools
import multiprocessing
import random
import sqlite3
import time
from collections.abc import Callable, Iterable
from typing import Any

from benchmarks.function import described
from benchmarks.harness import (
    ANSWERING,
    Sample,
    check,
    count_lines,
    drained,
    folder_with,
    line,
    numbered,
    serve,
    with_ids,
    write,
)
from benchmarks.races import Race
from teaqueue import Queue

_ITEMS = 200_000
_CALLS = 1000


def _timed_results(make: Callable[[], Iterable[Any]]) -> Sample:
    started = time.perf_counter()
    results = list(make())
    seconds = time.perf_counter() - started
    check(results == list(map(described, range(_ITEMS))), "the results")
    return Sample(seconds, lines=_ITEMS)


def pool_imap(chunksize: int = 1) -> Sample:
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        pool.map(described, range(2))  # Its start is not timed, though ours is.
        return _timed_results(lambda: pool.imap(described, range(_ITEMS), chunksize))


def our_map(**options: Any) -> Sample:
    sample = _timed_results(lambda: Queue().map(described, range(_ITEMS), progress=False, **options))
    check(count_lines("queue.results.jsonl") == _ITEMS, "the rows")
    return sample


def sqlite_inserts() -> Sample:
    with contextlib.closing(sqlite3.connect("jobs.db", isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE jobs (id INTEGER PRIMARY KEY, line)"
        )
        started = time.perf_counter()
        for text in numbered(_CALLS):
            database.execute("INSERT INTO jobs (line) VALUES (?)", (text,))
        return Sample(time.perf_counter() - started, lines=_CALLS)


def our_adds(payload: Callable[[int], Any]) -> Sample:
    write("queue.txt", [])
    with serve(), Queue() as queue:
        queue.add("first")
        started = time.perf_counter()
        for number in range(_CALLS):
            queue.add(payload(number))
        seconds = time.perf_counter() - started
        check(count_lines("queue.txt") == _CALLS + 1, "the adds")
        return Sample(seconds, lines=_CALLS)


def _half_done(size: int) -> None:
    write("queue.txt", with_ids(size))
    drained(size, *ANSWERING)
    write("queue.txt", with_ids(size, start=size))


def gets(size: int) -> Sample:
    """Of random ids, with so many lines done and as many waiting."""
    numbers = random.Random(1).choices(range(2 * size), k=_CALLS)
    with contextlib.chdir(folder_with(_half_done, size)), serve(), Queue() as queue:
        queue.get("job-0")
        started = time.perf_counter()
        states = [(item := queue.get(f"job-{number}")) and item.state for number in numbers]
        seconds = time.perf_counter() - started
    check(states == ["done" if number < size else "waiting" for number in numbers], "the states")
    return Sample(seconds, lines=_CALLS)


RACES = [
    Race(
        {
            "`map`": our_map,
            "`map` with `processes=True, jobs=2`": functools.partial(our_map, processes=True, jobs=2),
        },
        {"`Pool(2).imap`": pool_imap, "The same, with `chunksize=1000`": functools.partial(pool_imap, 1000)},
    ),
    Race(
        {
            "One caller's `add` of text": lambda: our_adds(line),
            "One caller's `add` of a dict": lambda: our_adds(described),
        },
        {"An SQLite insert": sqlite_inserts},
    ),
    Race(
        {"`get(id)`, with 1M done and 1M waiting": lambda: gets(1_000_000)},
        {"With 1,000 of each": lambda: gets(1000)},
    ),
]
