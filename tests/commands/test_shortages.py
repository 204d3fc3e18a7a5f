"""With too few threads or too little memory, a command ends with exit 2 and the cause, and loses no line."""

import sys

import pytest

# Lets so many threads start, and refuses the rest as the system would.
FEW_THREADS = """
import threading
start, allowed = threading.Thread.start, iter(range({count}))
def start_or_refuse(thread):
    if next(allowed, None) is None:
        raise RuntimeError("can't start new thread")
    start(thread)
threading.Thread.start = start_or_refuse
"""
# Makes the thread with this name run out of memory at once.
STARVED_THREAD = """
import threading
run = threading.Thread.run
def run_or_starve(thread):
    if thread.name == {name!r}:
        raise MemoryError
    run(thread)
threading.Thread.run = run_or_starve
"""
NO_CONNECTIONS = """
import socket
def refuse(*_):
    raise PermissionError(1, "Operation not permitted")
socket.socketpair = refuse
"""
COMMAND = """
import sys
from teaqueue.cli import main
sys.argv = {words!r}.split()
getattr(main, sys.argv[0].removeprefix("teaqueue-"))()
"""
WORK = """
import teaqueue
try:
    teaqueue.Queue().work(len, exit_when_done=True)
except teaqueue.TeaqueueError as error:
    print(error)
"""


def command(here, fault, words="teaqueue run ./worker"):
    here.fill("a")
    told = here.python(fault + COMMAND.format(words=words)).ends(2).err
    assert here.lines() == ["a"] and here.lines("done.txt") == []
    return told


@pytest.mark.parametrize("count", range(6))
def test_run_with_too_few_threads(here, count):
    assert "cannot start" in command(here, FEW_THREADS.format(count=count))


@pytest.mark.parametrize("count", range(2))
def test_a_server_with_too_few_threads(here, count):
    assert "cannot start a thread" in command(here, FEW_THREADS.format(count=count), "teaqueue-server")


def test_a_client_with_no_thread(here):
    assert "cannot start" in command(here, FEW_THREADS.format(count=0), "teaqueue-client cat")


@pytest.mark.parametrize("count", range(7))
def test_work_with_too_few_threads(here, count):
    here.fill("a")
    assert "cannot start" in here.python(FEW_THREADS.format(count=count) + WORK).ends().out


@pytest.mark.parametrize("name", ["teaqueue engine", "teaqueue network", "teaqueue dialer"])
def test_a_thread_that_runs_out_of_memory(here, name):
    assert "out of memory" in command(here, STARVED_THREAD.format(name=name))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
@pytest.mark.parametrize("kilobytes", [50_000, 130_000, 200_000])
def test_run_under_a_real_limit_on_memory(here, kilobytes):
    here.teaqueue("add", "a")
    run = here.start("bash", "-c", f"ulimit -v {kilobytes}; teaqueue run true")
    run.ends(0 if run.wait(60) == 0 else 2)  # How much a thread reserves depends on the C library.
    assert here.lines("done.txt") == ["a"] or (run.returncode == 2 and here.lines() == ["a"])


def test_run_whose_client_cannot_reach_its_own_server(here):
    told = command(here, NO_CONNECTIONS)
    assert "cannot reach its own server" in told and "Operation not permitted" in told


def test_work_whose_client_cannot_reach_its_own_server(here):
    here.fill("a")
    assert "cannot reach its own server" in here.python(NO_CONNECTIONS + WORK).ends().out
