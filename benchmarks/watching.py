"""What it costs to wait: with a progress bar, a dashboard, or many clients."""

import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from urllib.request import Request, urlopen

from benchmarks.harness import (
    Running,
    check,
    copy_of,
    count_lines,
    cpu_percent,
    numbered,
    python,
    queue_of,
    scratch,
    serve,
    served_host,
    wait_for,
    write,
)
from benchmarks.tables import Plan, Rows
from teaqueue import Queue, Unreachable

_WATCHED_SECONDS = 6
_PING_SECONDS = 20  # Each idle client asks once in so long.
_FIFTY_CLIENTS = """
import os, sys, time, teaqueue
started = os.open("started", os.O_WRONLY | os.O_APPEND)
def keep(line):
    os.write(started, b"\\n")
    time.sleep(600)
teaqueue.work({teaqueue.Queue(host=sys.argv[1]): keep for _ in range(50)})
"""


def _on_a_terminal(flag: str, others: Sequence[Running] = ()) -> float:
    """The CPU of a run whose workers sleep, so that all of the difference is from watching."""
    copy_of(queue_of, 1_000_000)
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    shown: list[bytes] = []

    def read() -> None:
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as screen:
            while data := screen.read(65536):
                shown.append(data)

    threading.Thread(target=read, daemon=True).start()
    words = ["setsid", "--ctty", "teaqueue", "run", "--port", "0", flag, "-j2", "sleep", "1"]
    with Running(
        *words, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as running:
        time.sleep(2)
        percent = cpu_percent([running, *others], _WATCHED_SECONDS)
    os.close(theirs)
    check(("━".encode() in b"".join(shown)) != (flag == "--quiet"), "the progress bar")
    return percent


@contextlib.contextmanager
def dashboard() -> Iterator[tuple[Running, Callable[..., float]]]:
    with Running("teaqueue", "web", "--port", 0, stdout=subprocess.PIPE) as web:
        assert web.stdout
        site, _, key = web.stdout.readline().decode().strip().partition("/?key=")

        def load(path: str, part: str = "") -> float:
            asked = time.perf_counter()
            with urlopen(
                Request(site + path, headers={"Authorization": f"Bearer {key}", "X-Part": part})
            ) as reply:
                reply.read()
            return time.perf_counter() - asked

        load("/queues/queue.txt")
        yield web, load


def _beside_a_dashboard() -> float:
    """It asks for what the open page of a queue asks for, as often."""
    write("queue.txt", [])
    over = threading.Event()
    with dashboard() as (web, load):

        def poll() -> None:
            while not over.wait(1):
                load("/queues/queue.txt", "status")
                if not over.wait(1):
                    load("/queues/queue.txt", "status"), load("/queues/queue.txt", "all")

        (poller := threading.Thread(target=poll)).start()
        try:
            return _on_a_terminal("--quiet", [web])
        finally:
            over.set()
            poller.join()


def _clients_connected() -> int:
    try:
        return len(Queue().status().clients)
    except Unreachable:  # It is busy with their handshakes.
        return 0


def _with_clients(count: int) -> float:
    """They are real ones, fifty to a process. Each must get a line afterwards."""
    write("queue.txt", [])
    write("started", [])
    with serve() as server, contextlib.ExitStack() as stack:
        for _ in range(count // 50):
            stack.enter_context(python(_FIFTY_CLIENTS, served_host()))
        wait_for(lambda: _clients_connected() == count, 0.5)
        percent = cpu_percent([server], _PING_SECONDS)
        Queue().add_many(numbered(count))
        wait_for(lambda: count_lines("started") == count)
        return percent


_MEASURES = {
    "A run of 1M lines whose workers sleep": lambda: _on_a_terminal("--quiet"),
    "That run with its progress bar": lambda: _on_a_terminal("--exit-when-done"),
    "That run and an open dashboard": _beside_a_dashboard,
    "A server with 1,000 idle clients": lambda: _with_clients(1000),
}


def table(plan: Plan) -> Rows:
    yield "What waits", "Share of one core"
    for name, measure in _MEASURES.items():
        if plan.wants(name):
            with scratch():
                yield name, f"{measure():.1f}%"
