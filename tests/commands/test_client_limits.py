"""A client on a host that is short of threads, memory or processes, or where it can never connect."""

import signal

import pytest

from tests.support.folder import is_alive, wait_for

PRELUDE = """import errno, os, socket, sys, threading
import teaqueue.cli.main

def failing(error):
    def fail(*_):
        raise error
    return fail

def refuse_thread(name, start=threading.Thread.start):
    def maybe_start(thread):
        if thread.name == f"teaqueue {name}":
            raise RuntimeError("can't start new thread")
        start(thread)
    threading.Thread.start = maybe_start
"""
FORBIDS_ED25519 = """openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = policy
[policy]
SignatureAlgorithms = ECDSA+SHA256:RSA-PSS+SHA256
"""
NO_PROCESS = "failing(OSError(errno.EAGAIN, 'no more processes'))"


def hampered(here, fault, *words, program="client"):
    """The real command, after `fault` has run in its process."""
    return here.python(f"{PRELUDE}\n{fault}\nsys.argv[1:] = {list(words)}\nteaqueue.cli.main.{program}()")


def patch(module, name, value="failing(MemoryError())"):
    return f"import teaqueue.client.{module} as module\nmodule.{name} = {value}"


FAULTS = {
    "no dialer": ("refuse_thread('dialer')", "cannot start a thread"),
    "no slot": ("refuse_thread('slot')", "cannot start a thread"),
    "no waiter": ("refuse_thread('waiter')", "cannot start a thread"),
    "no ender": ("refuse_thread('ender')", "cannot start a thread"),
    "a thread dies before its first call": (
        patch("background", "_START_SECONDS", "1") + "\nthreading.Thread._bootstrap = lambda _: None",
        "cannot start a thread",
    ),
    "the dialer dies": (patch("feeding.dialer", "connect"), "out of memory"),
    "a slot dies": (patch("processes.spawn", "SpawnSlot._attend"), "out of memory"),
    "the waiter dies": (patch("processes.process", "Process._wait"), "out of memory"),
    "the ender dies": (patch("processes.sessions", "end_session"), "out of memory"),
    "the feeder dies": (patch("feeding.policy", "Policy.accept"), "out of memory"),
    "no watchdog": (patch("processes.watchdog", "spawn", NO_PROCESS), "ulimit -u"),
    "no worker": (patch("processes.spawner", "spawn", NO_PROCESS), "ulimit -u"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_shortage_ends_the_client_with_a_message_and_no_line_done_or_failed(here, name):
    fault, message = FAULTS[name]
    here.env["TEST_WITHOUT"] = "linux"  # So that a thread waits for each worker.
    here.fill(line := "sh -c 'echo $$ > pid; exec sleep 300'")
    here.server("--timeout", "0.2")
    assert message in hampered(here, fault, "--split").ends(2).err
    wait_for(lambda: here.status()["waiting"] == 1)
    assert here.lines() == [line] and not any(map(is_alive, here.lines("pid")))


def test_a_client_that_cannot_dial_again_finishes_its_line_and_keeps_the_result(here):
    here.fill("a")
    here.hold("a")
    server = here.server()
    fault = "import signal\nsignal.signal(signal.SIGUSR1, lambda *_: (refuse_thread('dialer'), os.write(2, b'armed')))"
    client = hampered(here, fault, "./worker")
    here.reaches("started", 1)
    client.send_signal(signal.SIGUSR1)
    client.says("armed")
    server.interrupt()
    here.release("a")
    assert "cannot start a thread" in client.ends(2).err
    here.server()
    here.client("--exit-when-done", "./worker").ends()
    assert here.lines("started") == here.lines("done.txt") == ["a"]


def test_a_policy_that_forbids_our_tls_is_named(here):
    here.fill("a")
    (here / "openssl.cnf").write_text(FORBIDS_ED25519)
    policy = {"OPENSSL_CONF": str(here / "openssl.cnf")}
    here.server()
    assert "Ed25519" in here.client("--quiet", "cat", env=policy).ends(2).err
    assert here.lines() == ["a"]


def test_a_run_needs_neither_tls_nor_loopback_to_reach_its_own_server(here):
    here.fill("a")
    fault = "socket.socket.connect = failing(OSError(errno.ENETUNREACH, 'Network is unreachable'))"
    fault += "\nimport sys\nsys.modules['ssl'] = None"
    assert hampered(here, fault, "run", "cat", program="teaqueue").ends().out == "a\n"


def test_a_name_that_no_host_can_have_is_not_waited_for(here):
    assert "cannot be the name of a host" in here.client("--host", "a..b", "cat").ends(2).err
