"""The other tools, each on loopback or with no network at all, and each checked for having done the work."""

import contextlib
import importlib
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import Missing, Running, Sample, check, count_lines, line, numbered, wait_for, write


def _module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise Missing(name) from None


def _fed(count: int, *words: object) -> Sample:
    write("list", numbered(count))
    with open("list", "rb") as lines:
        return Running(*words, stdin=lines).finish(count)


def xargs() -> Sample:
    return _fed(10_000, "xargs", "-P2", "-n1", "true")


def parallel() -> Sample:
    sample = _fed(500, "parallel", "--will-cite", "-j2", "--joblog", "log", "true")
    check(count_lines("log") == 501, "parallel")
    return sample


def rush() -> Sample:
    sample = _fed(1000, "rush", "-j2", "-c", "true {}")
    check(count_lines("successful_cmds.rush") == 1000, "rush")
    return sample


def rush_resuming() -> Sample:
    write("successful_cmds.rush", (f"echo {text}__CMD__" for text in numbered(1_000_000)))
    write("list", numbered(1_000_001))
    with Running("rush", "-j2", "-c", "-i", "list", "echo {}", stdout=subprocess.PIPE) as resumed:
        assert resumed.stdout
        check(resumed.stdout.readline().decode().strip() == line(1_000_000), "rush -c")
        return resumed.so_far()


def task_spooler() -> Sample:
    env = os.environ | {"TS_SOCKET": os.path.abspath("socket"), "TS_SLOTS": "2"}
    Running("tsp", env=env).finish()
    try:
        sample = _fed(
            900, "env", f"TS_SOCKET={env['TS_SOCKET']}", "sh", "-c", "xargs -n1 tsp -n true && tsp -w"
        )
        wait_for(lambda: subprocess.check_output("tsp", env=env).count(b" finished ") == 900)
    finally:
        Running("tsp", "-K", env=env).finish()
    return sample


@contextlib.contextmanager
def _beanstalkd() -> Iterator[tuple[Any, Running]]:
    greenstalk = _module("greenstalk")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()

    def is_listening() -> bool:
        with socket.socket() as probe:
            return not probe.connect_ex(address)

    with Running("beanstalkd", "-l", "127.0.0.1", "-p", address[1], "-b", Path.cwd()) as server:
        wait_for(is_listening)
        with greenstalk.Client(address) as client:
            yield client, server


def beanstalkd(timed: str, count: int = 20_000) -> Sample:
    with _beanstalkd() as (client, server):
        started = time.perf_counter()
        for text in numbered(count):
            client.put(text)
        added = time.perf_counter()
        for _ in range(count):
            client.delete(client.reserve())
        seconds = added - started if timed == "adding" else time.perf_counter() - added
        check(client.stats()["cmd-delete"] == count, "beanstalkd")
        return Sample(seconds, server.peak(), count)


def huey(count: int = 3000) -> Sample:
    """Its consumer's own loop, without the start-up of its command."""
    queue, seen = _module("huey").SqliteHuey(filename="huey.db"), list[str]()
    task = queue.task(name="note")(lambda text: seen.append(text))
    for text in numbered(count):
        task(text)
    started = time.perf_counter()
    while job := queue.dequeue():
        queue.execute(job)
    check(len(seen) == count, "huey")
    return Sample(time.perf_counter() - started, 0, count)
