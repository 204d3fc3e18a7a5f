"""A scratch folder in which tests run the real commands."""

import contextlib
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

EIGHT = [str(number) for number in range(1, 9)]
ROOT = Path(__file__).parents[2]
# A handler's own traceback, which is logged on purpose.
_LOGGED_FAILURE = re.compile(
    r"(?ms)(?:Attempt \d+ (?:failed|timed out)|A batch of \S+ lines has).*?^(?=Attempt|\Z|\S*teaqueue: |\d{4}-)"
)
LONG = os.environ.get("TEAQUEUE_LONG") == "1"
PATIENCE = 40

# Notes each start and end in a ledger, and holds a line for as long as the file hold/LINE or hold/all exists.
WORKER = """#!/bin/sh
IFS= read -r line
printf '%s\\n' "$line" >> started
while [ -e "hold/$line" ] || [ -e hold/all ]; do sleep 0.02; done
case $line in bad*) [ -e mended ] || exit 3 ;; esac
printf '%s\\n' "$line" >> finished
"""


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def needs(*programs, root=False):
    missing = [name for name in programs if not shutil.which(name)] + ["root"] * (root and os.geteuid() != 0)
    return pytest.mark.skipif(
        bool(missing) and not os.environ.get("CI"), reason=f"needs {', '.join(missing)}"
    )


def free_port():
    """One that stays free: below those that the system hands out, and apart from other test processes'."""
    share = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    shares = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    while True:
        port = random.SystemRandom().randrange(10_000 + share, 32_000, shares)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Process(subprocess.Popen):
    """Its output goes to files, so that it can be read while it runs."""

    def __init__(self, words, logs, **options):
        self.logs = logs
        with open(f"{logs}.out", "wb") as out, open(f"{logs}.err", "wb") as err:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err} | options
            super().__init__(words, start_new_session=True, **options)

    @property
    def out(self):
        return os.fsdecode(Path(f"{self.logs}.out").read_bytes())

    @property
    def err(self):
        return os.fsdecode(Path(f"{self.logs}.err").read_bytes())

    def says(self, text, times=1):
        wait_for(lambda: self.poll() is not None or self.err.count(text) >= times)
        assert self.err.count(text) >= times, self.err
        return self

    def ends(self, code=0, seconds=PATIENCE):
        assert self.wait(seconds) == code, self.err
        assert "Traceback" not in _LOGGED_FAILURE.sub("", self.err)
        return self

    def interrupt(self, code=0):
        self.send_signal(signal.SIGINT)
        return self.ends(code)

    def freeze(self):
        self.send_signal(signal.SIGSTOP)
        wait_for(lambda: psutil.Process(self.pid).status() == psutil.STATUS_STOPPED)

    def thaw(self):
        self.send_signal(signal.SIGCONT)
        return self

    def crash(self):
        self.kill()
        self.wait()


class Folder:
    def __init__(self, path, logs):
        self.path = path
        self.logs = logs
        self.processes = []
        self.env = {}
        path.mkdir(exist_ok=True)
        (path / "hold").mkdir()
        self.script("worker", WORKER)

    def __truediv__(self, name):
        return self.path / name

    def script(self, name, text):
        (self / name).write_text(text if text.startswith("#!") else f"#!/bin/sh\n{text}\n")
        (self / name).chmod(0o755)
        return f"./{name}"

    def fill(self, *lines, name="queue.txt"):
        (self / name).write_bytes(b"".join(os.fsencode(str(line)) + b"\n" for line in lines))

    def append(self, *lines, name="queue.txt"):
        with open(self / name, "ab") as file:
            file.write(b"".join(os.fsencode(str(line)) + b"\n" for line in lines))

    def lines(self, name="queue.txt"):
        with contextlib.suppress(FileNotFoundError):
            return [os.fsdecode(line) for line in (self / name).read_bytes().split(b"\n")[:-1]]
        return []

    def reaches(self, name, count):
        wait_for(lambda: len(self.lines(name)) >= count)
        return self.lines(name)

    def hold(self, *lines):
        for line in lines:
            (self / "hold" / line).touch()

    def release(self, *lines):
        for line in lines:
            (self / "hold" / line).unlink()

    def start(self, *words, env=(), **options):
        options = {"cwd": self.path, "env": os.environ | self.env | dict(env)} | options
        process = Process(
            list(map(str, words)), self.logs / f"{self.path.name}-{len(self.processes)}", **options
        )
        self.processes.append(process)
        return process

    def server(self, *words, **options):
        return self.start("teaqueue-server", *words, **options).says("Serving")

    def client(self, *words, **options):
        return self.start("teaqueue-client", *(words or ["./worker"]), **options)

    def teaqueue(self, *words, code=0, input=None, **options):
        if input is None:
            return self.start("teaqueue", *words, **options).ends(code)
        (source := self.logs / "input").write_bytes(input)
        with open(source, "rb") as stdin:
            return self.start("teaqueue", *words, stdin=stdin, **options).ends(code)

    def shell(self, command, code=0, **options):
        return self.start("bash", "-o", "pipefail", "-ec", command, **options).ends(code)

    def python(self, program, **options):
        (self / "program.py").write_text(program)
        return self.start(sys.executable, "program.py", **options)

    def objects(self, *words, **options):
        return [json.loads(row) for row in self.teaqueue(*words, "--json", **options).out.splitlines()]

    def status(self, *words):
        return self.objects("status", *words)[0]

    def counts(self, *words, **expected):
        """Wait until `status` has these."""
        wait_for(lambda: expected.items() <= self.status(*words).items())

    def finish_after_ctrl_c(self, run, *held):
        run.send_signal(signal.SIGINT)
        run.says("Letting")
        self.release(*held)
        return run.ends(130)

    def contents(self):
        """Of every file and folder, with its time."""
        return {
            path: (path.is_file() and path.read_bytes(), path.lstat().st_mtime_ns)
            for path in [self.path, *self.path.rglob("*")]
        }

    def listed(self, *words):
        return self.teaqueue("list", *words).out.split("\n")[:-1]

    def port(self, name="queue.txt"):
        return json.loads((self / ".teaqueue" / name / "address").read_text())["port"]

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
