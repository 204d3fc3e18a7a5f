"""Yielding to others: --load, and nice and Ctrl-Z, which must reach workers in sessions of their own."""

import contextlib
import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from tests.support.folder import is_alive, needs, wait_for
from tests.support.terminal import Terminal

# `timeout` makes a process group of its own.
FAMILY = """echo "$1" >> started
timeout 300 sh -c 'echo $$ >> pids; while [ -e hold/all ]; do sleep 0.02; done'
echo "$1" >> finished"""
STREAM = 'while read -r line; do ./job "$line"; echo "$line"; done'
TASKS = """import subprocess, teaqueue
def run(line):
    subprocess.run(["./job", line], check=True)
if __name__ == "__main__":
    teaqueue.Queue().work(run, processes=True, timeout=3, exit_when_done=True)
"""


@pytest.fixture
def family(here):
    here.hold("all")
    here.script("job", FAMILY)
    return here


@pytest.fixture
def screen(family):
    with contextlib.closing(Terminal(family.path)) as terminal:
        yield terminal


def are_stopped(pids):
    return [_is_stopped(psutil.Process(int(pid))) for pid in pids]


def _is_stopped(process):
    """A shell that has called vfork cannot stop until its child, which has, goes on."""
    if process.status() == psutil.STATUS_DISK_SLEEP and process.name() == "sh":
        return any(map(_is_stopped, process.children()))
    return process.status() == psutil.STATUS_STOPPED


def outlast(seconds):
    """For a time limit that must pass with nothing to show for it."""
    end = time.monotonic() + seconds
    wait_for(lambda: time.monotonic() > end)


@pytest.mark.skipif(not os.path.exists("/proc/self/autogroup"), reason="needs Linux's autogroups")
@needs("setpriv", root=True)
@pytest.mark.parametrize("who", [[], ["setpriv", "--bounding-set=-sys_admin"]], ids=["root", "ordinary user"])
def test_nice_reaches_each_workers_session_and_not_the_users_own(family, who):
    def niceness(pid):
        return int(Path(f"/proc/{pid}/autogroup").read_text().split()[-1])

    family.fill(*range(6))
    run = family.start(*who, "nice", "-n", 17 - os.nice(0), "teaqueue", "run", "-j6", "./job", "{}")
    pids = family.reaches("pids", 6)
    wait_for(lambda: set(map(niceness, pids)) == {17})
    assert niceness(run.pid) == 0
    family.release("all")
    run.ends()


@needs("tmux")
@pytest.mark.parametrize(
    "worker", ["./job {}", "--shell './job {}'", "-n2 ./job {}", "--stream ./stream", "--call tasks:run"]
)
def test_ctrl_z_stops_the_workers_and_their_timeouts(family, screen, worker):
    family.script("stream", STREAM)
    (family / "tasks.py").write_text(TASKS)
    family.fill("a")
    screen.type(f"teaqueue run -j2 --timeout 3 --lost-after 2 {worker}")
    pids = family.reaches("pids", 1)
    screen.press("C-z")
    screen.shows("Stopped")
    wait_for(lambda: all(are_stopped(pids)))
    assert "is stopped, as by Ctrl-Z" in family.teaqueue("status", code=2).err
    outlast(3)
    screen.type("fg; echo code $?")
    wait_for(lambda: not any(are_stopped(pids)))
    family.counts(running=1)
    family.release("all")
    assert "again" not in screen.shows("code 0")
    assert family.lines("started") == family.lines("finished") == family.lines("done.txt") == ["a"]


def test_ctrl_z_reaches_the_processes_of_a_python_program(family):
    family.fill("a")
    program = family.python(TASKS)
    pids = family.reaches("pids", 1)
    program.send_signal(signal.SIGTSTP)
    wait_for(lambda: all(are_stopped([program.pid, *pids])))
    outlast(3)
    program.thaw()
    wait_for(lambda: not any(are_stopped(pids)))
    family.release("all")
    program.ends()
    assert family.lines("started") == family.lines("done.txt") == ["a"]


def test_a_client_that_is_stopped_for_longer_than_lost_after_keeps_lines_that_nobody_took(family):
    family.fill("a")
    server = family.server("--lost-after", "1", "--exit-when-done")
    client = family.client("--exit-when-done", "./job", "{}")
    pids = family.reaches("pids", 1)
    client.send_signal(signal.SIGTSTP)
    server.says("will run again")
    wait_for(lambda: all(are_stopped([client.pid, *pids])))
    client.thaw()
    server.says("joined", 2)
    family.release("all")
    server.ends(), client.ends()
    assert family.lines("started") == family.lines("done.txt") == ["a"]


def test_no_worker_slips_through_while_lines_start_quickly(here):
    here.fill(*range(1500))
    job = here.script("job", 'echo "$1" >> started; sleep 0.03; echo "$1" >> finished')
    run = here.start("teaqueue", "run", "-j8", job, "{}")
    for _ in range(15):
        here.reaches("started", len(here.lines("started")) + 10)
        run.send_signal(signal.SIGTSTP)
        wait_for(lambda: all(are_stopped([run.pid])))
        finished = here.lines("finished")
        outlast(0.1)
        assert here.lines("finished") == finished
        run.thaw()
    run.interrupt(130)
    assert sorted(here.lines("started")) == sorted(here.lines("done.txt"))


def test_stopped_workers_end_with_a_killed_client(family):
    family.fill("a")
    run = family.start("teaqueue", "run", "./job", "{}")
    (pid,) = family.reaches("pids", 1)
    run.send_signal(signal.SIGTSTP)
    wait_for(lambda: all(are_stopped([run.pid, pid])))
    run.crash()
    wait_for(lambda: not is_alive(pid))


@needs("tmux")
def test_with_no_shell_to_continue_it_ctrl_z_stops_nothing(family, screen):
    family.fill("a", "b")
    screen.type("exec teaqueue run ./job {}")
    family.reaches("pids", 1)
    screen.press("C-z")
    screen.shows("^Z")
    screen.tmux("new-window", "-d")  # So that tmux outlives it.
    family.release("all")
    assert family.reaches("done.txt", 2) == ["a", "b"]


@pytest.mark.skipif(not os.path.exists("/proc/stat"), reason="elsewhere the load takes a minute to show")
def test_no_line_starts_under_more_load_than_allowed_and_the_reason_is_told(here):
    here.fill("a")
    for _ in range(2):
        here.start("nice", "-n19", "sh", "-c", "while :; do :; done")
    here.start("teaqueue", "run", "--load", "1", "./worker").says("No line can start for now")
    assert "and --load is 1" in here.teaqueue("status").out and here.lines("started") == []


def test_clients_and_wait_outlast_a_stopped_server(here):
    here.fill("a")
    server = here.server("--exit-when-done")
    server.freeze()
    waiting = here.start("teaqueue", "wait")
    client = here.client("--exit-when-done", "./worker").says("is stopped, as by Ctrl-Z")
    assert f"kill -CONT {server.pid}" in here.teaqueue("add", "b", code=2).err
    server.thaw()
    waiting.ends(), client.ends()
    assert here.lines("done.txt") == ["a"]
