"""Running things in a scratch folder, and timing them."""

import contextlib
import functools
import itertools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from teaqueue.errors import TeaqueueError
from teaqueue.net.finding import Target, connect, running_address
from teaqueue.protocol.frames import Message
from teaqueue.storage.paths import Paths

ANSWERING = ("--stream", "sed", "-e", "s/$/\\tresult/")  # A stream with a result for each line.


class Missing(Exception):
    """A peer is not installed."""


class Sample(NamedTuple):
    seconds: float
    megabytes: float = 0.0
    lines: int = 1

    @property
    def each(self) -> float:
        return self.seconds / self.lines


def line(number: int) -> str:
    return f"./videos/season-01/episode-{number:07}.webm"


def numbered(count: int, start: int = 0) -> Iterator[str]:
    return map(line, range(start, start + count))


def with_ids(count: int, start: int = 0) -> Iterator[str]:
    return (f"{line(number)} #tq: id=job-{number}" for number in range(start, start + count))


def urls(count: int, sites: int) -> Iterator[str]:
    """Sorted by site."""
    return (f"https://site{number * sites // count}.example/page/{number}" for number in range(count))


def write(name: str, lines: Iterable[str], end: str = "\n") -> None:
    rest = iter(lines)
    with open(name, "w", errors="surrogateescape", newline="") as file:
        while batch := list(itertools.islice(rest, 100)):
            file.write(end.join(batch) + end)
        file.flush()
        os.fsync(file.fileno())  # Or the next fsync of whoever is timed would pay for this file.


def queue_of(count: int, done: int = 0) -> None:
    write("queue.txt", numbered(count))
    if done:
        write("done.txt", numbered(done))


def count_lines(name: str) -> int:
    with open(name, "rb") as file:
        return sum(piece.count(b"\n") for piece in iter(lambda: file.read(1 << 20), b""))


def check(is_right: object, what: str) -> None:
    if not is_right:
        raise AssertionError(f"the work was not done: {what}")


def wait_for(condition: Callable[[], object], pause: float = 0.002) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        check(time.monotonic() < deadline, "it took over ten minutes")
        time.sleep(pause)


@contextlib.contextmanager
def scratch() -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="teaqueue-bench-") as folder, contextlib.chdir(folder):
        yield


@functools.cache
def _made(make: Callable[..., object], *arguments: object) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="teaqueue-bench-")
    with contextlib.chdir(folder.name):
        make(*arguments)
    os.sync()
    return folder


def folder_with(make: Callable[..., object], *arguments: object) -> str:
    """What takes long to make is made once, and deleted when the benchmarks end."""
    return _made(make, *arguments).name


def copy_of(make: Callable[..., object], *arguments: object) -> None:
    """For such files that are going to be changed."""
    for path in Path(folder_with(make, *arguments)).iterdir():
        with open(shutil.copy(path, "."), "rb") as file:
            os.fsync(file.fileno())


class Running(subprocess.Popen[bytes]):
    """A process whose peak memory is followed. The kernel's own figure at exit would include ours."""

    def __init__(self, *words: object, **options: Any) -> None:
        self.megabytes = 0.0
        self.started = time.perf_counter()
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        try:
            super().__init__(list(map(str, words)), **quiet | options)
        except FileNotFoundError:
            raise Missing(words[0]) from None
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        while self.returncode is None:
            self.peak()
            time.sleep(0.02)

    def peak(self) -> float:
        with contextlib.suppress(OSError, IndexError):
            kilobytes = Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0]
            self.megabytes = int(kilobytes) * 1024 / 1e6
        return self.megabytes

    def forget_peak(self) -> None:
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")

    def so_far(self, lines: int = 1) -> Sample:
        return Sample(time.perf_counter() - self.started, self.peak(), lines)

    def finish(self, lines: int = 1, code: int = 0) -> Sample:
        check(self.wait() == code, f"{self.args!r} ended with {self.returncode}")
        return Sample(time.perf_counter() - self.started, self.megabytes, lines)

    def interrupt(self) -> float:
        asked = time.perf_counter()
        self.send_signal(signal.SIGINT)
        self.finish()
        return time.perf_counter() - asked

    def __exit__(self, *details: Any) -> None:
        self.kill()
        super().__exit__(*details)


def run(*words: object, **options: Any) -> Running:
    return Running("teaqueue", "run", "--port", 0, *words, **options)


def python(program: str, *arguments: object, **options: Any) -> Running:
    return Running(sys.executable, "-c", program, *arguments, **options)


def drained(count: int, *words: object, **options: Any) -> Sample:
    """A whole run, which must leave so many entries in done.txt. What it prints is in the file `output`."""
    with open("output", "ab") as output:
        sample = run(*words, stdout=output, **options).finish(count)
    check(count_lines("done.txt") == count, f"teaqueue run {words}")
    return sample


def printed() -> list[str]:
    return Path("output").read_text().splitlines()


def serve(*flags: object) -> Running:
    server = Running("teaqueue-server", "--port", 0, *flags)
    wait_for(lambda: running_address(Paths("queue.txt")) or check(server.poll() is None, "the server ended"))
    return server


def served_host() -> str:
    address = running_address(Paths("queue.txt"))
    assert address
    return f"127.0.0.1:{address.port}"


@contextlib.contextmanager
def heartbeats() -> Iterator[list[float]]:
    """Pings the server of this folder, and collects how long each answer takes."""
    delays, over = [0.0], threading.Event()

    def ping() -> None:
        while not over.wait(0.1):
            with contextlib.suppress(TeaqueueError, OSError):
                channel = connect(Target("queue.txt")).channel
                while not over.wait(0.1):
                    channel.queue(Message("ping"))
                    asked = time.perf_counter()
                    while not channel.received:
                        channel.poll(1)
                    delays.append(time.perf_counter() - asked)
                    if channel.received.pop().kind != "pong":
                        break

    (pinger := threading.Thread(target=ping)).start()
    try:
        yield delays
    finally:
        over.set()
        pinger.join()


def cpu_percent(processes: Iterable[Running], seconds: float) -> float:
    """Their share of one core, over the next so many seconds."""
    watched = [psutil.Process(process.pid) for process in processes]
    before = sum(sum(process.cpu_times()[:2]) for process in watched)
    time.sleep(seconds)
    return 100 * (sum(sum(process.cpu_times()[:2]) for process in watched) - before) / seconds
