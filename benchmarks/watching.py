"""What the progress bar and the dashboard cost."""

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
from urllib.parse import quote
from urllib.request import Request, urlopen

from benchmarks.harness import (
    Running,
    check,
    cpu_percent,
    heading,
    line,
    numbered,
    row,
    run,
    scratch,
    serve,
    spread,
    write,
)
from benchmarks.targets import drain

_WATCHED_SECONDS = 10


def _on_a_terminal(flag: str, others: Sequence[Running] = ()) -> float:
    """The CPU of a run whose workers sleep, so that all of the difference is from watching."""
    write("queue.txt", numbered(1_000_000))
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
        time.sleep(2.5)
        percent = cpu_percent([running, *others], _WATCHED_SECONDS)
    os.close(theirs)
    check(("━".encode() in b"".join(shown)) != (flag == "--quiet"), "the progress bar")
    return percent


@contextlib.contextmanager
def _dashboard() -> Iterator[tuple[Running, Callable[..., float]]]:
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
    with _dashboard() as (web, load):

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


def watching(rounds: int) -> None:
    heading("Watching a run of 1M lines with", "Share of one core")
    for name, measure in {
        "Nothing": lambda: _on_a_terminal("--quiet"),
        "The progress bar": lambda: _on_a_terminal("--exit-when-done"),
        "An open dashboard": _beside_a_dashboard,
    }.items():
        with scratch():
            row(name, f"{measure():.1f}%")
    pages(rounds)


def pages(rounds: int) -> None:
    heading("Dashboard page, with 1M lines done and 1M waiting", "Milliseconds")
    with scratch():
        drain(1_000_000, lambda: run("--stream", "cat"))
        write("queue.txt", numbered(1_000_000, start=1_000_000))
        with serve(), _dashboard() as (_, load):
            for name, path in {
                "Overview": "/",
                "A queue": "/queues/queue.txt",
                "Its last page": "/queues/queue.txt?state=waiting&offset=999950",
                "A search that finds nothing": "/queues/queue.txt?search=nothing",
                "A search that finds the last done line": "/queues/queue.txt?search=episode-0999999",
                "The last page of done lines": "/queues/queue.txt?state=done&offset=999950",
                "The oldest line": f"/queues/queue.txt/line?line={quote(line(0))}",
                "The last line that waits": f"/queues/queue.txt/line?line={quote(line(1_999_999))}",
            }.items():
                row(name, spread(load(path) * 1000 for _ in range(rounds)))
