"""Workers that last for many lines, and adding many, beside queue servers."""

import subprocess

from benchmarks import peers
from benchmarks.harness import (
    ANSWERING,
    Running,
    Sample,
    check,
    copy_of,
    count_lines,
    drained,
    line,
    python,
    queue_of,
)
from benchmarks.races import Race
from teaqueue import Queue

_LINES = 1_000_000
_CALLS = 200_000
_HANDLER = "import teaqueue; teaqueue.Queue().work(lambda line: {'length': len(line)}, exit_when_done=True)"


def _stream(*words: str) -> Sample:
    copy_of(queue_of, _LINES)
    return drained(_LINES, *words)


def _stream_with_results() -> Sample:
    sample = _stream("--results", "kept.jsonl", *ANSWERING)
    check(
        subprocess.check_output(["teaqueue", "results", "kept.jsonl"]) == b"result\n" * _LINES, "the results"
    )
    return sample


def _handler() -> Sample:
    copy_of(queue_of, _CALLS)
    sample = python(_HANDLER).finish(_CALLS)
    check(count_lines("done.txt") == _CALLS, "the handler")
    (last,) = Queue().history(last=1, output=True)
    check(str(len(line(0))) in str(last.stdout), "the handler's value")
    return sample


def _add() -> Sample:
    copy_of(queue_of, _LINES)
    with open("queue.txt", "rb") as lines:
        sample = Running("teaqueue", "add", "-q", "new.txt", stdin=lines).finish(_LINES)
    check(count_lines("new.txt") == _LINES, "teaqueue add")
    return sample


RACES = [
    Race(
        {"`--stream` with a result for each line, and `--results`": _stream_with_results},
        {
            "Our own `--stream cat`": lambda: _stream("--stream", "cat"),
            "beanstalkd": lambda: peers.beanstalkd("working"),
        },
    ),
    Race({"A Python handler that returns a dict": _handler}, {"huey": peers.huey}),
    Race({"`teaqueue add` from stdin": _add}, {"beanstalkd": lambda: peers.beanstalkd("adding")}),
]
