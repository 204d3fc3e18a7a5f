"""How signals, timeouts and the death of their client end workers."""

import os
import signal
import sys

import pytest

from tests.support.folder import is_alive, needs, wait_for

# Leaves a child in a process group of its own, as coreutils timeout does.
FAMILY = f"""read -r line
{sys.executable} -c 'import os, time; os.setpgid(0, 0); print(os.getpid(), flush=True); time.sleep(300)' >> pids &
echo $$ >> pids
wait"""


def test_the_first_ctrl_c_lets_running_lines_finish(here):
    here.fill(*"abc")
    here.hold("a")
    run = here.start("teaqueue", "run", "./worker")
    here.reaches("started", 1)
    run.send_signal(signal.SIGINT)
    run.says("Letting running lines finish")
    here.release("a")
    run.ends(130)
    assert (here.lines("done.txt"), here.lines()) == (["a"], ["b", "c"])


@pytest.mark.parametrize(
    ("signals", "code"), [([signal.SIGINT] * 2, 130), ([signal.SIGTERM], 143), ([signal.SIGHUP], 143)]
)
def test_stopping_at_once_ends_the_whole_session_and_is_never_success(anywhere, signals, code):
    anywhere.fill("a")
    run = anywhere.start("teaqueue", "run", anywhere.script("job", f"trap 'exit 0' TERM\n{FAMILY}"))
    pids = anywhere.reaches("pids", 2)
    for number in signals[:-1]:
        run.send_signal(number)
        run.says("Letting")
    run.send_signal(signals[-1])
    run.ends(code)
    assert not any(map(is_alive, pids))
    assert anywhere.lines() == ["a"] and anywhere.status()["waiting"] == 1


def test_grace_lets_a_line_finish_after_sigterm(here):
    here.fill("a", "b")
    here.hold("a")
    server, client = here.server(), here.client("--grace", "1m", "./worker")
    here.reaches("started", 1)
    client.terminate()
    here.release("a")
    client.ends()
    server.interrupt()
    assert here.lines() == ["b"]


@pytest.mark.parametrize("mode", [[], ["--stream"]])
def test_a_worker_that_got_the_clients_sigterm_too_has_not_failed_during_a_grace(here, mode):
    here.fill("a")
    run = here.start("teaqueue", "run", *mode, "--grace", "1m", "sh", "-c", "echo $$ > pid; exec sleep 300")
    (pid,) = here.reaches("pid", 1)
    run.terminate()
    os.kill(int(pid), signal.SIGTERM)
    assert "0 failed, 1 left" in run.ends(143).err


@pytest.mark.parametrize("mode", [[], ["--stream"]])
def test_no_worker_outlives_a_killed_client(anywhere, mode):
    anywhere.fill("a", "b")
    anywhere.server()
    client = anywhere.client("-j2", *mode, anywhere.script("job", FAMILY))
    pids = anywhere.reaches("pids", 4)
    client.crash()
    wait_for(lambda: not any(map(is_alive, pids)))


@needs("setsid")
def test_what_a_finished_run_left_behind_dies_too_unless_it_has_its_own_session(here):
    here.fill("a")
    os.mkfifo(here / "fifo")
    here.server()
    client = here.client(
        here.script("job", "sleep 300 & echo $! > left; setsid sh -c 'echo $$ > own; exec cat fifo' &")
    )
    (left,), (own,) = here.reaches("left", 1), here.reaches("own", 1)
    here.reaches("done.txt", 1)
    client.crash()
    wait_for(lambda: not is_alive(left))
    assert is_alive(own)
    (here / "fifo").write_text("")


def test_a_timeout_ends_the_session_and_fails_the_line(here):
    here.fill("a #tq: timeout=1s")
    run = here.teaqueue("run", "--timeout", "1h", here.script("job", f"trap 'exit 0' TERM\n{FAMILY}"), code=1)
    assert "timed out: a" in run.err and not any(map(is_alive, here.lines("pids")))
