"""Running things in a scratch folder, and timing them."""

import contextlib
import itertools
import os
import resource
import signal
import statistics
import subprocess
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


class Missing(Exception):
    """A peer is not installed."""


class Sample(NamedTuple):
    seconds: float
    megabytes: float = 0.0
    lines: int = 1
    disk_megabytes: float = 0.0
    cpu_seconds: float = 0.0  # With those of the workers.

    @property
    def each(self) -> float:
        return self.seconds / self.lines


def line(number: int) -> str:
    return f"./videos/season-01/episode-{number:07}.webm"


def numbered(count: int, start: int = 0) -> Iterator[str]:
    return map(line, range(start, start + count))


def write(name: str, lines: Iterable[str], end: str = "\n") -> None:
    rest = iter(lines)
    with open(name, "w", errors="surrogateescape", newline="") as file:
        while batch := list(itertools.islice(rest, 100)):
            file.write(end.join(batch) + end)
        file.flush()
        os.fsync(file.fileno())  # Or the next fsync of whoever is timed would pay for this file.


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


def _cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


class Running(subprocess.Popen[bytes]):
    """A process whose peak memory is followed. The kernel's own figure at exit would include ours."""

    def __init__(self, *words: object, **options: Any) -> None:
        self.megabytes = 0.0
        self.started, self._cpu_before = time.perf_counter(), _cpu_of_children()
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

    def so_far(self, lines: int = 1) -> Sample:
        return Sample(time.perf_counter() - self.started, self.peak(), lines)

    def finish(self, lines: int = 1, code: int = 0) -> Sample:
        check(self.wait() == code, f"{self.args!r} ended with {self.returncode}")
        seconds, cpu_seconds = time.perf_counter() - self.started, _cpu_of_children() - self._cpu_before
        return Sample(seconds, self.megabytes, lines, cpu_seconds=cpu_seconds)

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


def interleaved(rounds: int, contenders: dict[str, Callable[[], Sample]]) -> dict[str, list[Sample]]:
    """Each in turn, in a fresh folder, so that all meet the same noise. One that is missing has no samples."""
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    for _, (name, measure) in itertools.product(range(rounds), contenders.items()):
        with scratch(), contextlib.suppress(Missing):
            samples[name].append(measure())
    return samples


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 200 else f"{value:.1f}" if value >= 20 else f"{value:.3g}"


def spread(values: Iterable[float], unit: str = "") -> str:
    """The median, and in brackets the lowest and the highest."""
    ordered = sorted(values)
    middle = figure(statistics.median(ordered)) + unit
    return middle if len(ordered) == 1 else f"{middle} ({figure(ordered[0])} to {figure(ordered[-1])})"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
