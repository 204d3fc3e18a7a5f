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
from collections.abc import Callable, Iterator
from urllib.parse import quote
from urllib.request import Request, urlopen

from benchmarks.harness import (
    Running,
    Sample,
    check,
    heading,
    interleaved,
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

_LINES = 10_000


def _on_a_terminal(*flags: str) -> Sample:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    shown = []

    def read() -> None:
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as screen:
            shown.extend(iter(lambda: screen.read(65536), b""))

    (reader := threading.Thread(target=read)).start()
    words = ["setsid", "--ctty", "teaqueue", "run", "--port", "0", *flags, "-j2", "true"]
    env = os.environ | {"TERM": "xterm-256color"}
    sample = drain(_LINES, lambda: Running(*words, stdin=theirs, stdout=theirs, stderr=theirs, env=env))
    os.close(theirs)
    reader.join()
    check(("━".encode() in b"".join(shown)) != bool(flags), "the progress bar")
    return sample


@contextlib.contextmanager
def _dashboard() -> Iterator[Callable[..., float]]:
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

        load("/queues/0")
        yield load


def _beside_a_dashboard() -> Sample:
    """It asks for what the open page of a queue asks for, as often."""
    write("queue.txt", [])
    over = threading.Event()
    with _dashboard() as load:

        def poll() -> None:
            while not over.wait(1):
                load("/queues/0", "summary")
                if not over.wait(1):
                    load("/queues/0", "summary"), load("/queues/0", "lines")

        (poller := threading.Thread(target=poll)).start()
        try:
            return drain(_LINES, lambda: run("-j2", "true"))
        finally:
            over.set()
            poller.join()


def watching(rounds: int) -> None:
    samples = interleaved(
        rounds,
        {
            "plain": lambda: _on_a_terminal("--quiet"),
            "The progress bar": _on_a_terminal,
            "An open dashboard": _beside_a_dashboard,
        },
    )
    plain = samples.pop("plain")
    heading("With", "Time, as a percentage of that without")
    for name, own in samples.items():
        row(
            name,
            spread(
                (100 * watched.seconds / alone.seconds for watched, alone in zip(own, plain, strict=True)),
                "%",
            ),
        )
    heading("Dashboard page, with 1M lines done and 1M waiting", "Milliseconds")
    with scratch():
        drain(1_000_000, lambda: run("--stream", "cat"))
        write("queue.txt", numbered(1_000_000, start=1_000_000))
        with serve(), _dashboard() as load:
            for name, path in {
                "Overview": "/",
                "A queue": "/queues/0",
                "Its last page": "/queues/0?offset=999950",
                "A search that finds nothing": "/queues/0?search=nothing",
                "The last page of done lines": "/queues/0?state=done&offset=999950",
                "The attempts at the oldest line": f"/queues/0/line?line={quote(line(0))}",
            }.items():
                row(name, spread(load(path) * 1000 for _ in range(rounds)))
