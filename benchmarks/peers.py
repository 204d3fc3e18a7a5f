"""The other tools, each on loopback or with no network at all, and each checked for having done the work."""

import contextlib
import importlib
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import (
    Missing,
    Running,
    Sample,
    check,
    count_lines,
    numbered,
    printed,
    wait_for,
    write,
)

PROCESSES = 10_000
_FEW = 600  # For the tools that are several times slower.


def _module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise Missing(name) from None


class Program(NamedTuple):
    """What every tool runs for each line, with the line as the last argument."""

    name: str
    arguments: tuple[str, ...]
    prints_the_line: bool

    @property
    def words(self) -> list[str]:
        """With its path, or the tools that use a shell would run the shell's built-in instead."""
        return [shutil.which(self.name) or self.name, *self.arguments]

    def check_output(self, count: int) -> None:
        expected = list(numbered(count if self.prints_the_line else 0))
        check(sorted(printed()) == expected, f"the output of {self.name}")


# With exactly one argument, GNU true loads the locale, which is most of its work.
TRUE = Program("true", ("x",), prints_the_line=False)
ECHO = Program("echo", (), prints_the_line=True)


def fed(count: int, *words: object, **options: Any) -> Sample:
    write("list", numbered(count))
    return fed_the_list(*words, **options)


def fed_the_list(*words: object, **options: Any) -> Sample:
    count = count_lines("list")
    with open("list", "rb") as lines, open("output", "ab") as output:
        return Running(*words, stdin=lines, stdout=output, **options).finish(count)


def xargs(program: Program) -> Sample:
    return fed(PROCESSES, "xargs", "-P2", "-n1", *program.words)


def xargs_with_bash(count: int) -> Sample:
    return fed(count, "xargs", "-P2", "-n1", "bash", "-c", 'echo "$1" > /dev/null', "bash")


def parallel(program: Program) -> Sample:
    sample = fed(_FEW, "parallel", "--will-cite", "-j2", "--joblog", "log", *program.words, "{}")
    check(count_lines("log") == sample.lines + 1, "parallel")
    return sample


def rush(program: Program) -> Sample:
    sample = fed(_FEW, "rush", "-j2", "-c", " ".join([*program.words, "{}"]))
    check(count_lines("successful_cmds.rush") == sample.lines, "rush")
    return sample


def task_spooler(program: Program) -> Sample:
    env = os.environ | {"TS_SOCKET": os.path.abspath("socket"), "TS_SLOTS": "2", "TMPDIR": os.getcwd()}
    Running("tsp", env=env).finish()
    try:
        # It can only keep each job's output in a file of its own.
        script = 'xargs -n1 tsp "$@" && tsp -w'
        sample = fed(_FEW, "sh", "-c", script, "sh", *program.words, env=env)
        wait_for(lambda: subprocess.check_output("tsp", env=env).count(b" finished ") == _FEW)
    finally:
        Running("tsp", "-K", env=env).finish()
    Path("output").write_bytes(b"".join(path.read_bytes() for path in Path.cwd().glob("ts-out.*")))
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


def beanstalkd(timed: str, count: int = 4000) -> Sample:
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


def huey(count: int = 1000) -> Sample:
    """Its consumer's own loop, without the start-up of its command."""
    queue, executed = _module("huey").SqliteHuey(filename="huey.db"), 0
    task = queue.task(name="measure")(lambda text: {"length": len(text)})
    for text in numbered(count):
        task(text)
    started = time.perf_counter()
    while job := queue.dequeue():
        queue.execute(job)
        executed += 1
    check(executed == queue.result_count() == count, "huey")
    return Sample(time.perf_counter() - started, 0, count)
