"""The Python API beside the standard library: map, single adds, and get."""

import contextlib
import functools
import multiprocessing
import random
import sqlite3
import statistics
import time
from collections.abc import Callable, Iterable
from typing import Any

from benchmarks.harness import (
    Sample,
    check,
    count_lines,
    heading,
    interleaved,
    line,
    numbered,
    row,
    serve,
    spread,
    write,
)
from teaqueue import Queue

_ITEMS = 200_000
_CALLS = 2000


def described(number: int) -> dict[str, Any]:
    return {"number": number, "square": number * number, "label": "tea"}


def _timed_results(make: Callable[[], Iterable[Any]]) -> Sample:
    started = time.perf_counter()
    results = list(make())
    seconds = time.perf_counter() - started
    check(results == list(map(described, range(_ITEMS))), "the results")
    return Sample(seconds, lines=_ITEMS)


def pool_imap() -> Sample:
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        pool.map(described, range(2))  # Its start is not timed, though ours is.
        return _timed_results(lambda: pool.imap(described, range(_ITEMS)))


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


def gets(size: int) -> Sample:
    """Of random ids, with so many lines done and as many waiting."""

    def lines(start: int) -> Iterable[str]:
        return (f"{line(number)} #tq: id=job-{number}" for number in range(start, start + size))

    write("queue.txt", lines(0))
    with Queue() as queue:
        check(queue.work(lambda _: None, exit_when_done=True).done == size, "the first half")
        write("queue.txt", lines(size))
        with serve():
            numbers = random.Random(1).choices(range(2 * size), k=_CALLS)
            queue.get("job-0")
            started = time.perf_counter()
            states = [(item := queue.get(f"job-{number}")) and item.state for number in numbers]
            seconds = time.perf_counter() - started
    check(states == ["done" if number < size else "waiting" for number in numbers], "the states")
    return Sample(seconds, lines=_CALLS)


_RACES: dict[str, dict[str, Callable[[], Sample]]] = {
    "map": {
        "Pool(2).imap, which keeps nothing": pool_imap,
        "map": our_map,
        "map with processes=True, jobs=2": functools.partial(our_map, processes=True, jobs=2),
    },
    "add": {
        "An SQLite insert, WAL and synchronous=FULL": sqlite_inserts,
        "add of text, with a server": functools.partial(our_adds, line),
        "add of a dict, with a server": functools.partial(our_adds, described),
    },
    "get": {
        "get with 1,000 done and 1,000 waiting": functools.partial(gets, 1000),
        "get with 1M done and 1M waiting": functools.partial(gets, 1_000_000),
    },
}


def python(rounds: int, only: str = "") -> None:
    heading("Work", "Each second", "Beside the first of its group")
    for name, contenders in _RACES.items():
        if only in name:
            samples = interleaved(rounds, contenders)
            first = statistics.median(sample.each for sample in next(iter(samples.values())))
            for contender, own in samples.items():
                ratio = first / statistics.median(sample.each for sample in own)
                row(contender, spread(1 / sample.each for sample in own), f"{ratio:.2f}×")  # noqa: RUF001
