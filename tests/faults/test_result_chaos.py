"""Results and --out through kills of servers and clients, with processes, a stream and a handler at once."""

import signal
import subprocess
import sys
from collections import Counter

import pytest

from tests.faults.chaos import NOTE, Chaos
from tests.support.folder import LONG

pytestmark = pytest.mark.timeout(3600 if LONG else None)

PRINT = r"""
print() {
    case $1 in
    raw*) printf '\000\377%s' "$1" ;;
    latin*) printf 'caf\351 %s\n' "$1" ;;
    large*) printf '%300000s\n' "$1" ;;
    *) printf '"résultat" of\t%s\n' "$1" ;;
    esac
}
"""
PROCESS = PRINT + f'line=$1; print "$1" > "$2"; sleep 0.005; {NOTE}; print "$1"'
# Its results are lines, so it leaves the others to the processes.
STREAM = (
    PRINT
    + f"""while read -r line; do case $line in raw*) exit 1;; esac
    sleep 0.002; {NOTE}; printf '%s\\t' "$line"; print "$line"; done"""
)
HANDLER = """
import os, time, teaqueue
def handle(line):
    if line.startswith(("raw", "latin")):
        raise teaqueue.Retry(after=0.01)
    time.sleep(0.002)
    with open("ledger", "a") as ledger:
        ledger.write(f"{os.environ['WHO']} {line}\\n")
    return line.rjust(300000) if line.startswith("large") else f'"résultat" of\\t{line}'
teaqueue.Queue(host="localhost").work(handle, jobs=2)
"""
CLIENT = ["teaqueue-client", "--host", "localhost"]


class KeepingResults(Chaos):
    runners = (
        [*CLIENT, "-j2", "--out", "out/{}.bin", "sh", "-c", PROCESS, "sh", "{}", "{out}"],
        [*CLIENT, "--stream", "sh", "-c", STREAM],
        [sys.executable, "-c", HANDLER],
    )

    def line(self, number):
        kind = self.chance.choices(["text", "latin", "raw", "large", "twin"], [300, 30, 4, 2, 20])[0]
        return f"twin{number % 3}" if kind == "twin" else f"{kind}{number}"

    def edit(self):
        """None, since the order of the file is what the results are compared with."""

    def printed(self, lines):
        loop = PRINT + 'while read -r line; do print "$line"; done'
        return subprocess.check_output(
            ["sh", "-c", loop], input="".join(f"{line}\n" for line in lines).encode()
        )


def test_results_are_those_of_one_undisturbed_slot(here):
    world, kills = (
        KeepingResults(here, "--results", "results.jsonl", "--retries", "1000", "--backoff", "0"),
        Counter(),
    )
    try:
        while kills.total() < (1000 if LONG else 16):
            world.progress()
            world.pause(0.15)
            if (victim := world.chance.randrange(6)) >= len(world.clients):
                world.flags = world.flags[-4:]  # The results file is remembered.
                world.restart_server(signal.SIGKILL)
                kills["server"] += 1
            else:
                world.clients[victim].crash()
                world.clients[victim] = world.client(victim)
                kills["client"] += 1
        world.finish()
    finally:
        world.stop_users()
    printed = subprocess.check_output(["teaqueue", "results"], cwd=here.path)
    assert len(here.lines("results.jsonl")) == len(here.lines("done.txt")) == len(world.added)
    assert [row["line"] for row in here.objects("results")] == world.added
    assert printed == world.printed(world.added)
    world.clients[0].interrupt()
    files = sorted((here / "out").iterdir())
    assert files and {path.name for path in files} <= {f"{line}.bin" for line in world.added}
    assert b"".join(path.read_bytes() for path in files) == world.printed(path.stem for path in files)
    assert not list((here / ".teaqueue/queue.txt").glob("upload-*"))
    print(f"{dict(kills)} kills, {len(world.added):,} lines, {len(printed):,} bytes, {len(files):,} files")
