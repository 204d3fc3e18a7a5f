"""How soon a server reacts, on a long file."""

import os
import queue
import subprocess
import threading
import time

import teaqueue
from benchmarks.harness import (
    Sample,
    check,
    copy_of,
    count_lines,
    line,
    queue_of,
    run,
    serve,
    served_host,
    write,
)
from benchmarks.races import cells, interleaved
from benchmarks.tables import Plan, Rows


def _first_line() -> Sample:
    copy_of(queue_of, 10_000_000)
    with run("cat", stdout=subprocess.PIPE) as running:
        assert running.stdout
        check(running.stdout.readline().decode().strip() == line(0), "the first line")
        return running.so_far()


def _half_done() -> None:
    queue_of(1_000_000, done=500_000)
    write("reversed", map(line, reversed(range(1_000_000))))


def _reorder() -> Sample:
    copy_of(_half_done)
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
    copy_of(_half_done)
    server = serve()
    seconds = server.interrupt()
    check(count_lines("queue.txt") == 500_000, "the rewrite")
    return Sample(seconds, server.megabytes)


_MEASURES = {
    "Start, to the first of 10M waiting lines": _first_line,
    "Saving 1M lines reversed, half done, to the new first line": _reorder,
    "Ctrl-C, to exit, with 1M lines, half done": _ctrl_c,
}


def table(plan: Plan) -> Rows:
    yield "From, to", "Time", "MB"
    wanted = {name: measure for name, measure in _MEASURES.items() if plan.wants(name)}
    for name, samples in interleaved(plan.rounds, wanted).items():
        yield name, *cells(samples)
