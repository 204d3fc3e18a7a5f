"""Each translation in docs/habits.md works, and for xargs and GNU parallel does what the original does."""

import os

import pytest

from teaqueue import Queue
from tests.manual.pages import blocks, translations
from tests.manual.test_examples_here import text_of
from tests.support.folder import PATIENCE, needs, wait_for


def effects(folder, shell, command):
    """The rows that it prints, and the files that it leaves."""
    if not any(sign in command for sign in (":::", "< list", "< commands", "< samples", " list.txt ")):
        command = ("tr '\\n' '\\0' < list.txt | " if " -0 " in command else "cat list.txt | ") + command
    out = folder.start(*shell, command).ends().out
    files = {path.name: text_of(path) for path in folder.path.iterdir() if path.is_file()}
    files.pop("log", None)  # GNU parallel's own.
    return sorted(out.splitlines()), files


@needs("gzip", "parallel", "xargs")
@pytest.mark.parametrize(
    ("theirs", "ours"), [*translations("habits#xargs"), *translations("habits#gnu-parallel")]
)
def test_both_tools_do_the_same(furnish, shell, theirs, ours):
    expected = effects(furnish("theirs"), shell, theirs)
    assert effects(furnish("ours"), shell, ours) == expected
    assert expected != effects(furnish("untouched"), shell, "true < list.txt")


@needs("gzip")
def test_a_session_in_place_of_pueue(desk, shell):
    """The table's commands in its order, each with what it must bring about."""
    path = desk.env["TEAQUEUE_QUEUE"] = os.path.expanduser("~/tasks.txt")
    queue = Queue(path)

    def state(id):
        return queue.get(id).state

    def start_build():
        queue.add("echo building; sleep 300", id="build")
        return wait_for(lambda: state("build") == "running")

    def fail_a_line():
        return queue.add("false", id="flaky").wait(PATIENCE) == "failed"

    checks = iter(
        [
            lambda _: queue.get("zip").wait(PATIENCE) == "done" and (desk / "a.log.gz").exists(),
            lambda _: wait_for(lambda: queue.status().done == 2),
            lambda _: queue.status().running == 0,
            lambda out: "date | wc" in out and start_build(),
            lambda out: "building" in out,
            lambda _: wait_for(lambda: queue.status().clients[0]["slots"] == 4),
            lambda _: wait_for(lambda: state("build") == "cancelled") and fail_a_line(),
            lambda _: queue.status().paused,
            lambda _: queue.status().delayed == 1,
            lambda _: state("up") == "held",
            lambda _: state("up") == "waiting",
            lambda _: desk.lines(path)[0].startswith("uptime"),
            lambda _: state("up") == "cancelled",
            lambda _: state("zip") == "waiting",
            lambda _: state("flaky") == "waiting",
            lambda out: "gzip a.log" in out and "paused" in out,
            lambda _: not queue.status().paused,
            lambda _: daemon.ends(),
        ]
    )
    daemon = desk.start(*shell, blocks("habits#pueue")[0] + "wait")
    wait_for(lambda: os.path.exists(path) and queue.status().clients)
    for (_, command), check in zip(translations("habits#pueue"), checks, strict=True):
        run = desk.start(*shell, command)
        if " -f " in command:
            wait_for(lambda run=run: run.out)
        else:
            run.ends()
        assert check(run.out), command


RQ_RESULTS = [
    "value.state == 'waiting' and value.id != job.id",
    "next(queue.list()).id == 'hi'",
    "[(line.retries, line.timeout) for line in queue.list()][1] == (3, 60)",
    "value.state == 'delayed'",
    "queue.get('daily').state == 'delayed'",
    "job.result == 'sent to ada@example.com'",
    "job.result == 'sent to ada@example.com'",
    "value.line == job.line",
    "value == ('waiting', None)",
    "job.state == 'cancelled'",
    "value == 0",
    "value.waiting == 1",
]


def test_the_calls_in_place_of_rq(make_folder, monkeypatch):
    for number, ((_, call), result) in enumerate(zip(translations("habits#rq"), RQ_RESULTS, strict=True)):
        monkeypatch.chdir(make_folder(str(number)).path)
        exec(f"{blocks('habits#rq', 'python')[0]}value = {call}", names := {})
        assert eval(result, names), call
