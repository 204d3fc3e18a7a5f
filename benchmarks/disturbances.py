"""Work under trying conditions: a file that keeps changing, a slow link, many callers."""

import contextlib
import os
import queue
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import teaqueue
from benchmarks.harness import (
    ANSWERING,
    Running,
    Sample,
    check,
    count_lines,
    line,
    numbered,
    run,
    serve,
    served_host,
    wait_for,
    write,
)
from teaqueue.net.finding import running_address
from teaqueue.storage.paths import Paths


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


def _disturbed(count: int, action: Callable[[], object], pause: float) -> Sample:
    """The time until so many lines are done, while `action` is repeated."""
    write("queue.txt", numbered(count))
    with serve() as server, _repeatedly(action, pause), Running("teaqueue-client", *ANSWERING) as client:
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


def appended_to(count: int) -> Sample:
    return _disturbed(count, _append, 0.01)


def saved_over(count: int) -> Sample:
    """A save costs as much as the file is long, so each size gets as many: one for each tenth that is done."""
    due = [tenth / 10 for tenth in range(9, 0, -1)]

    def save_if_due() -> None:
        if due and _share_done(count) >= due[-1]:
            due.pop()
            Running("sh", "-c", "cp queue.txt saved && mv saved queue.txt").finish()

    sample = _disturbed(count, save_if_due, 0.01)
    check(len(due) < 9, "the saves")
    return sample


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


def far_away(count: int) -> Sample:
    write("queue.txt", numbered(count))
    with serve() as server, socket.create_server(("127.0.0.1", 0)) as relay:
        client = Running(
            "teaqueue-client", "--host", f"127.0.0.1:{relay.getsockname()[1]}", "--exit-when-done", *ANSWERING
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


def added_by_threads(count: int, threads: int = 16) -> Sample:
    write("queue.txt", [])

    def add_share(first: int) -> None:
        for number in range(first, count, threads):
            adder.add(line(number))

    with run("--wait", "--forget", *ANSWERING) as server, teaqueue.Queue() as adder:
        wait_for(lambda: running_address(Paths("queue.txt")))
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(add_share, range(threads)))
        check(adder.wait() == 0 and adder.status().done_this_run == count, "the single adds")
        return server.so_far()
