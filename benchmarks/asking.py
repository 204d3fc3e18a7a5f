"""Verbs, Python calls and web pages on a queue that is half done, at two sizes, with a server and without."""

import contextlib
import itertools
import shutil
from collections.abc import Callable, Iterator
from urllib.parse import quote

from benchmarks.harness import (
    ANSWERING,
    Running,
    Sample,
    drained,
    folder_with,
    line,
    python,
    scratch,
    serve,
    with_ids,
    write,
)
from benchmarks.tables import Plan, Rows
from benchmarks.watching import dashboard
from teaqueue import Queue

_USUAL = 50_000
_PAGE = "/queues/queue.txt"


def _half_done(count: int) -> None:
    write("queue.txt", with_ids(count // 2))
    drained(count // 2, "--results", "kept.jsonl", *ANSWERING)
    write("queue.txt", with_ids(count // 2, start=count // 2))


def _verb(*words: str) -> Callable[[], Sample]:
    return lambda: Running("teaqueue", *words).finish()


def _call(condition: str) -> Callable[[], Sample]:
    return lambda: python(f"import teaqueue; queue = teaqueue.Queue(); assert {condition}").finish()


def _questions(count: int, page: Callable[[str], Callable[[], Sample]]) -> dict[str, Callable[[], Sample]]:
    """In an order in which each finds the queue about as it was."""
    half = count // 2
    last = count - 1 - count % 2
    return {
        "`status`": _verb("status"),
        "`list --json`": _verb("list", "--json"),
        "`history --id`": _verb("history", "--id", "job-7"),
        "`results`": _verb("results", "kept.jsonl"),
        "Python: `get(id)`, which first makes the index": _call("queue.get('job-7').result"),
        "Python: all of `results()`": _call(f"sum(1 for _ in queue.results('kept.jsonl')) == {half}"),
        "Web: a queue's page": page(""),
        "Web: its last page": page(f"?state=waiting&offset={max(0, half - 50)}"),
        "Web: a search that finds nothing": page("?search=nothing"),
        "Web: a line's page": page(f"/line?line={quote(f'{line(7)} #tq: id=job-7')}"),
        "`add --unique`": _verb("add", "--unique", "new"),
        "`front --id`": _verb("front", "--id", f"job-{last}"),
        "`cancel --id`": _verb("cancel", "--id", f"job-{last}"),
        "`backup create`": _verb("backup", "create", "saved.jsonl"),
        "`backup restore`": _verb("backup", "restore", "saved.jsonl"),
    }


def _answers(plan: Plan, count: int, is_served: bool) -> Iterator[tuple[str, str]]:
    with scratch(), contextlib.ExitStack() as stack:
        shutil.copytree(folder_with(_half_done, count), ".", dirs_exist_ok=True)
        server = stack.enter_context(serve()) if is_served else None
        web, load = stack.enter_context(dashboard())

        def page(query: str) -> Callable[[], Sample]:
            return lambda: (web.forget_peak(), Sample(load(_PAGE + query), web.peak()))[1]

        for name, ask in _questions(count, page).items():
            if plan.wants(name):
                if server:
                    Queue().status()  # So that none pays for the one before it.
                    server.forget_peak()
                sample = ask()
                yield (
                    name,
                    f"{sample.seconds:.2f} s, {max(sample.megabytes, server.peak() if server else 0):.0f} MB",
                )


def table(plan: Plan) -> Rows:
    small, large = plan.sizes(_USUAL)
    yield "Asking", f"{small:,} lines, with a server", f"{large:,}", f"{small:,}, with none", f"{large:,}"
    if any(map(plan.wants, _questions(small, lambda _: _verb()))):
        columns = [
            dict(_answers(plan, count, is_served))
            for is_served, count in itertools.product((True, False), (small, large))
        ]
        for name in columns[0]:
            yield name, *(column[name] for column in columns)
