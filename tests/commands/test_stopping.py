"""Stopping a server with a signal, and going on."""

import signal

import pytest


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stop_leaves_what_is_left_and_the_same_clients_resume(anywhere, stop):
    lines = [f"line {number}" for number in range(30)]
    anywhere.fill(*lines)
    anywhere.hold(*lines[10:])
    server, clients = (
        anywhere.server(),
        [anywhere.client("-j2", "--exit-when-done", "./worker") for _ in range(2)],
    )
    anywhere.reaches("started", 14)
    anywhere.reaches("done.txt", 10)
    server.send_signal(stop)
    assert "10 done, 0 failed, 20 left" in server.ends().err
    assert anywhere.lines() == lines[10:]
    anywhere.release(*lines[10:])
    anywhere.server("--exit-when-done").ends()
    for client in clients:
        client.ends()
    assert sorted(anywhere.lines("started")) == sorted(anywhere.lines("done.txt")) == sorted(lines)


def test_under_nohup_a_hangup_is_ignored(here):
    here.fill()
    server = here.start("nohup", "teaqueue-server").says("Serving")
    server.send_signal(signal.SIGHUP)
    here.append("a")
    here.client()
    assert here.reaches("done.txt", 1) == ["a"] and server.poll() is None


def test_stop_finishes_what_runs(here):
    here.fill("a", "b")
    here.hold("a")
    server, _ = here.server(), here.client()
    here.reaches("started", 1)
    here.teaqueue("stop")
    here.release("a")
    server.ends()
    assert here.lines() == ["b"]


def test_a_run_that_is_stopped_with_lines_left_does_not_exit_0(here):
    here.fill("a", "b")
    here.hold("a")
    run = here.start("teaqueue", "run", "./worker")
    here.reaches("started", 1)
    here.teaqueue("stop")
    here.release("a")
    assert "To go on" in run.ends(143).err
