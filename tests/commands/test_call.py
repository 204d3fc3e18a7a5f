"""--call: a Python function as the worker."""

import pytest

from teaqueue import Queue

JOBS = """
import asyncio, os, time, teaqueue

def describe(line):
    if line == "bad":
        raise teaqueue.Fail("no good")
    time.sleep(300 * (line == "hang"))
    return {"text": "tea", "none": None}.get(line, {"length": len(line)})

async def describe_later(line):
    return await asyncio.to_thread(describe, line)

def lengths(lines):
    return [len(lines)] * len(lines)

def grow(line):
    if len(line) < 3:
        teaqueue.Queue().add(line + "x")
    return os.environ["GPU"]
"""


@pytest.fixture
def jobs(here):
    (here / "jobs.py").write_text(JOBS)
    return here


@pytest.mark.parametrize("function", ["jobs:describe", "jobs.py:describe_later"])
def test_values_are_printed_as_results_would_print_them(jobs, function):
    lines = ["text", "none", "other", "bad"]
    run = jobs.teaqueue("run", "--call", function, ":::", *lines, code=1)
    assert run.out == 'tea\n{"length":5}\n' and "no good" in run.err
    jobs.fill(*lines)
    assert jobs.teaqueue("run", "--call", function, "--results", "kept", code=1).out == ""
    assert jobs.teaqueue("results").out == run.out


def test_a_printed_value_is_also_the_items_result(jobs):
    item = Queue(jobs / "queue.txt").add("other")
    jobs.teaqueue("run", "--call", "jobs:describe")
    assert item.result == {"length": 5}


def test_the_clients_flags_apply(jobs):
    jobs.fill("hang", "text")
    assert jobs.teaqueue("run", "--timeout", "1", "--call", "jobs:describe", code=1).out == "tea\n"
    jobs.fill(*"abc")
    assert jobs.teaqueue("run", "-n2", "--dry-run", "--call", "jobs:lengths").out == (
        "jobs:lengths(['a', 'b'])\njobs:lengths(['c'])\n"
    )
    assert jobs.teaqueue("run", "-n2", "--call", "jobs:lengths").out == "2\n2\n1\n"
    jobs.fill("a", name="other.txt")
    assert (
        jobs.teaqueue("run", "-q", "other.txt", "--slot-var", "GPU=5", "--call", "jobs:grow").out == "5\n" * 3
    )


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ("jobs", "MODULE:FUNCTION"),
        ("absent:describe", "no module absent"),
        ("jobs:absent", "no attribute 'absent'"),
        ("jobs:os", "a handler is a function"),
        ("broken:describe", "No module named 'absent' (.../broken.py, line 2)"),
    ],
)
def test_a_function_that_cannot_be_had_is_refused_before_anything_runs(jobs, function, cause):
    jobs.fill("a")
    (jobs / "broken.py").write_text("\nimport absent\n")
    assert cause.replace("...", str(jobs.path)) in jobs.teaqueue("run", "--call", function, code=2).err
    assert not (jobs / ".teaqueue").exists()
