"""Awkward inputs, each at one size and at ten times that size."""

import contextlib
import os
import queue
import random
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import teaqueue
from benchmarks.harness import (
    Running,
    Sample,
    check,
    count_lines,
    figure,
    heading,
    heartbeats,
    line,
    numbered,
    row,
    run,
    scratch,
    serve,
    served_host,
    wait_for,
    write,
)
from teaqueue.net.finding import running_address
from teaqueue.storage.paths import Paths

STREAM = ("--stream", "cat")


def _drain(lines: Iterable[str], count: int, *words: str, end: str = "\n") -> Sample:
    write("queue.txt", lines, end)
    before = count_lines("done.txt") if os.path.exists("done.txt") else 0
    sample = run(*(words or STREAM)).finish()
    check((count_lines("done.txt") - before, count_lines("queue.txt")) == (count, 0), "draining")
    return sample


def _shaped(template: str, end: str = "\n") -> Callable[[int], Sample]:
    return lambda count: _drain(map(template.format, range(count)), count, end=end)


def _failing(count: int) -> Sample:
    write("queue.txt", numbered(count))
    program = f"import teaqueue; assert teaqueue.Queue().work(int, exit_when_done=True).failed == {count}"
    return Running(sys.executable, "-c", program).finish()


def _shuffled(count: int) -> Sample:
    write("done.txt", map(line, random.Random(1).sample(range(count), count)))
    return _drain(numbered(count + 1), 1)


def _after_a_long_log(count: int, *flags: str) -> Sample:
    _drain(["first"], 1)
    write("done.txt", numbered(count))  # It no longer matches the checkpoint, so all of it is log.
    return _drain([*numbered(1000 * len(flags)), "new"], 1, *flags, *STREAM)


@contextlib.contextmanager
def _repeatedly(action: Callable[[], object], pause: float) -> Iterator[None]:
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(pause):
            action()

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _disturbed(count: int, action: Callable[[], object] = list, pause: float = 1) -> Sample:
    """The time until so many lines are done, while `action` is repeated."""
    write("queue.txt", numbered(count))
    with serve() as server, _repeatedly(action, pause), Running("teaqueue-client", *STREAM) as client:
        wait_for(lambda: _share_done(count) > 0.99, 0.01)
        wait_for(lambda: line(count - 1).encode() in _end_of_log(), 0.01)
        sample = Sample(client.so_far().seconds, server.peak())
    with open("done.txt") as done:
        seen = bytearray(count)
        for text in done:
            if text.startswith("./"):
                seen[int(text[-13:-6])] += 1
    check(seen.count(1) == count, "each line once")
    return sample


def _end_of_log() -> bytes:
    with open("done.txt", "rb") as done:
        done.seek(max(0, os.path.getsize("done.txt") - 4_000_000))
        return done.read()


def _share_done(count: int) -> float:
    return os.path.getsize("done.txt") / (count * (len(line(0)) + 1)) if os.path.exists("done.txt") else 0


def _append() -> None:
    with open("queue.txt", "a") as file:
        print(time.time_ns(), file=file)


def _saved_over(count: int) -> Sample:
    """A save costs as much as the file is long, so each size gets as many: one for each tenth that is done."""
    due = [tenth / 10 for tenth in range(9, 0, -1)]

    def save_if_due() -> None:
        if due and _share_done(count) >= due[-1]:
            due.pop()
            Running("sh", "-c", "cp queue.txt saved && mv saved queue.txt").finish()

    sample = _disturbed(count, save_if_due, 0.01)
    check(not due, "the saves")
    return sample


def _quick_then_slow(count: int) -> Sample:
    """Four clients and four 2 s lines at the end. The time from the first slow line, of which 2 s is ideal."""
    write(
        "queue.txt",
        [*(f"0.{number:09}" for number in range(count)), *(f"2.00{number}" for number in range(4))],
    )
    with serve("--exit-when-done") as server:
        clients = [Running("teaqueue-client", "--exit-when-done", "sleep", "{}") for _ in range(4)]
        for process in (*clients, server):
            process.finish()
    starts = [attempt.start for attempt in teaqueue.Queue().history(match="^2")]
    check(len(starts) == 4, "the slow lines")
    first = (
        time.mktime(time.strptime(min(starts)[:19], "%Y-%m-%dT%H:%M:%S"))
        - time.timezone
        + float(min(starts)[19:-1])
    )
    return Sample(os.path.getmtime("done.txt") - first, server.megabytes)


def _carry(source: socket.socket, target: socket.socket, delay: float) -> None:
    in_flight: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        with contextlib.suppress(OSError):
            for due, data in iter(in_flight.get, (0.0, b"")):
                time.sleep(max(0, due - time.monotonic()))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    threading.Thread(target=deliver, daemon=True).start()
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 20):
            in_flight.put((time.monotonic() + delay, data))
    in_flight.put((0.0, b""))


def _far_away(count: int, *words: str) -> Sample:
    write("queue.txt", numbered(count))
    with serve() as server, socket.create_server(("127.0.0.1", 0)) as relay:
        client = Running(
            "teaqueue-client", "--host", f"127.0.0.1:{relay.getsockname()[1]}", "--exit-when-done", *words
        )
        with (
            relay.accept()[0] as near,
            socket.create_connection(("127.0.0.1", int(served_host().partition(":")[2]))) as far,
        ):
            for source, target in ((near, far), (far, near)):
                target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=_carry, args=(source, target, 0.05), daemon=True).start()
            seconds = client.finish().seconds
        check(count_lines("done.txt") == count, "the far client")
        return Sample(seconds, server.peak())


def _single_adds(count: int, threads: int = 1) -> Sample:
    write("queue.txt", [])
    sizes, adder = [0], teaqueue.Queue()

    def measure_disk() -> None:
        with contextlib.suppress(FileNotFoundError):
            sizes.append(sum(path.stat().st_size for path in Path().rglob("*")))

    def add_share(first: int) -> None:
        for number in range(first, count, threads):
            adder.add(line(number))

    with run("--wait", "--forget", *STREAM) as server, _repeatedly(measure_disk, 0.25):
        wait_for(lambda: running_address(Paths("queue.txt")))
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(add_share, range(threads)))
        check(adder.wait() == 0 and adder.status().done_this_run == count, "the single adds")
        return server.so_far()._replace(disk_megabytes=max(sizes) / 1e6)


CASES: dict[str, tuple[int, Callable[[int], Sample]]] = {
    "Lines of 5 bytes": (100_000, _shaped("{:05x}")),
    "Lines of 200 bytes": (100_000, _shaped("{:0200}")),
    "Lines of 1 MB": (30, _shaped("{:01000000}")),
    "CRLF": (100_000, _shaped("{:040}", "\r\n")),
    "Not UTF-8": (100_000, _shaped("caf\udce9 \udcff{:034}")),
    "An option on every line": (100_000, _shaped("{:040} #tq: priority=7")),
    "An id on every line": (100_000, _shaped("{0:040} #tq: id={0}")),
    "An id and a label of its own on every line": (100_000, _shaped("{0:040} #tq: id={0} meta.user=u{0}")),
    "Copies of one line": (100_000, _shaped(line(0))),
    "Failing lines, in a handler": (100_000, _failing),
    "Resuming with done.txt shuffled": (100_000, _shuffled),
    "`--unique` after so many entries": (1_000_000, lambda count: _after_a_long_log(count, "--unique")),
    "A start after so many entries of log": (1_000_000, _after_a_long_log),
    "A server and a client, undisturbed": (1_000_000, _disturbed),
    "The same, with 100 appends a second": (1_000_000, lambda count: _disturbed(count, _append, 0.01)),
    "The same, with nine saves": (1_000_000, _saved_over),
    "The same, with 20 `status` a second": (
        1_000_000,
        lambda count: _disturbed(count, teaqueue.Queue().status, 0.05),
    ),
    "Four 2 s lines after so many quick ones, on four clients": (500, _quick_then_slow),
    "Processes, with `-j64`": (1000, lambda count: _drain(numbered(count), count, "-j64", "true")),
    "Processes, with 50 ms of delay each way": (1000, lambda count: _far_away(count, "-j2", "true")),
    "A stream, with 50 ms of delay each way": (100_000, lambda count: _far_away(count, *STREAM)),
    "Single `Queue.add` calls, with `--forget`": (100_000, _single_adds),
    "The same, from 16 threads": (100_000, lambda count: _single_adds(count, 16)),
}


def _room(sample: Sample) -> str:
    return f"{sample.megabytes:.0f}" + (
        f", and {sample.disk_megabytes:.0f} on disk" if sample.disk_megabytes else ""
    )


def wide(only: str, scale: float) -> None:
    heading("Case", "Size", "Seconds", "At 10 times", "Peak MB", "At 10 times", "Slowest heartbeat, ms")
    for name, (size, measure) in CASES.items():
        if only.lower() in name.lower():
            size, samples, slowest = round(size * scale), [], 0.0
            for count in (size, 10 * size):
                with scratch(), heartbeats() as delays:
                    samples.append(measure(count))
                slowest = max(slowest, *delays)
            times, memory = (
                (figure(sample.seconds) for sample in samples),
                map(_room, samples),
            )
            row(name, f"{size:,}", *times, *memory, round(slowest * 1000) or "")
