"""Real processes under random signals, appends and saves, checked against a ledger that the workers keep."""

import shutil
import signal
import subprocess
import threading
import time
from collections import Counter

import psutil
import pytest

from teaqueue import Busy, Queue
from tests.faults.chaos import RUNNERS, Chaos
from tests.support.folder import LONG, needs, wait_for

pytestmark = pytest.mark.timeout(3600 if LONG else None)


@pytest.fixture
def chaos():
    made = []
    yield lambda kind, *arguments: made.append(kind(*arguments)) or made[-1]
    for each in made:
        each.stop_users()


class Reordering(Chaos):
    def edit(self):
        """Only between rewrites, because a buffer saved across one rightly brings finished lines back."""
        if self.may_edit.acquire(blocking=False):
            subprocess.run(
                self.chance.choice(["sort -r -o queue.txt queue.txt", "sed -i.old '' queue.txt"]),
                shell=True,
                cwd=self.here.path,
                check=True,
            )
            self.may_edit.release()

    may_edit = threading.Lock()


def test_server_kills_lose_no_line_and_repeat_none(here, chaos):
    world, kills = chaos(Reordering, here), 0
    while kills < (1000 if LONG else 12):
        world.progress()
        world.pause(0.1)
        match world.chance.random():
            case luck if luck < 0.08:
                with world.may_edit:
                    world.restart_server(signal.SIGINT)
            case luck if luck < 0.16:
                world.freeze(world.chance.choice([world.server, *world.clients]))
            case _:
                world.restart_server(signal.SIGKILL)
                kills += 1
    runs = world.finish()
    assert Counter(here.lines("done.txt")) == Counter(world.added)
    assert {line: clients for line, clients in runs.items() if len(clients) > 1} == {}
    print(f"{kills} kills, {len(runs):,} lines, by {len({clients[0] for clients in runs.values()})} runners")


def test_client_kills_repeat_only_what_that_client_held_and_leave_no_process(here, chaos):
    world, killed = chaos(Reordering, here), set()
    while len(killed) < (1000 if LONG else 12):
        runner = world.chance.randrange(len(RUNNERS))
        client = world.clients[runner]
        wait_for(lambda name=client.name: (here / "ledger").exists() and f"{name} " in tail(here / "ledger"))
        world.pause(0.05)
        if runner < 2 and world.chance.random() < 0.1:
            client.interrupt()
        else:
            client.crash()
            killed.add(client.name)
        world.clients[runner] = world.client(runner)
    runs = world.finish()
    assert Counter(here.lines("done.txt")) == Counter(world.added)
    lost = Counter(row["line"] for row in here.objects("history", "--failed"))
    for line, clients in runs.items():
        assert len(clients) - 1 <= min(lost[line], sum(client in killed for client in clients)), line
    for client in world.clients:
        client.crash()
    wait_for(
        lambda: not [found for found in psutil.process_iter(["cwd"]) if found.info["cwd"] == str(here.path)]
    )
    print(f"{len(killed)} kills, {len(runs):,} lines, {sum(map(len, runs.values())) - len(runs):,} repeats")


def tail(path):
    with open(path, "rb") as file:
        file.seek(max(0, path.stat().st_size - 8192))
        return file.read().decode()


class Saving(Chaos):
    def edit(self):
        """Like an editor, with no regard for a rewrite. It may bring finished lines back, but adds one too."""
        line, queue = f"saved{len(self.added)}-{time.monotonic_ns()}", self.here / "queue.txt"
        try:
            content = queue.read_bytes() + line.encode() + b"\n"
        except FileNotFoundError:
            return
        if self.chance.random() < 0.5:
            (self.here / "saving").write_bytes(content)
            (self.here / "saving").replace(queue)
        else:
            queue.write_bytes(content)
        self.added.append(line)

    def _append(self):
        """In bursts, or without leases the file would never be quiet for long enough to rewrite."""
        while not self._is_over.wait(self.chance.choice([0.002, 0.01, 0.02, 0.55])):
            with self._turn:
                self.here.append(line := f"line{len(self.added)}")
                self.added.append(line)

    def _edit(self):
        while not self._is_over.wait(self.chance.uniform(0, 2)):
            with self._turn:
                self.edit()


def test_rewrites_under_appends_saves_and_kills_lose_no_line(anywhere, chaos):
    world, rewrites, kills = chaos(Saving, anywhere), 0, 0
    queue = Queue(anywhere / "queue.txt")
    while rewrites < (200 if LONG else 8):
        world.progress()
        if world.chance.random() < 0.3:
            world.server.send_signal(signal.SIGINT)
            world.pause(0.02)
            world.restart_server(signal.SIGKILL)
            kills += 1
        else:
            try:
                rewrites += queue.tidy() > 0
            except Busy:
                continue
    runs = world.finish()
    print(f"{rewrites} rewrites, {kills} kills, {len(runs):,} lines")


class Habits(Chaos):
    """Each habit is a method. The appender waits for those that would race it."""

    def __init__(self, here):
        super().__init__(here)
        here.teaqueue("add", "--at", "2999-01-01", "never")  # So that no stop finds the queue drained.

    def edit(self):
        pass

    def maybe_kill(self):
        if self.chance.random() < 0.5:
            self.restart_server(signal.SIGKILL)

    def look(self):
        with self._turn:
            self.server.crash()
            before = {path: path.read_bytes() for path in self.here.path.glob(".teaqueue/*/*")}
            (self.here / "done.txt").rename(self.here / "away")
            self.here.teaqueue(self.chance.choice(["status", "list", "history"]))
            (self.here / "away").rename(self.here / "done.txt")
            assert before == {path: path.read_bytes() for path in self.here.path.glob(".teaqueue/*/*")}
        self.server = self.here.server()

    def refill_beside_an_add(self):
        with self._turn:
            content = (self.here / "queue.txt").read_bytes()
            with open(self.here / "queue.txt", "wb", buffering=0) as file:
                file.write(content[: (cut := self.chance.randrange(len(content)))])
                self.added.append(line := f"beside{len(self.added)}")
                self.here.teaqueue("add", line)
                self.maybe_kill()
                file.write(content[cut:])
            wait_for(lambda: line in self.here.lines())

    def take_the_log_away_and_back(self):
        with self._turn:
            (self.here / "done.txt").rename(self.here / "away")
            self.here.append(line := f"meanwhile{len(self.added)}")
            self.added.append(line)
            self.here.teaqueue("pause")
            self.here.counts(running=0)
            wait_for(lambda: self.here.status()["done"] == len(self.here.lines("done.txt")))
            self.rotated += self.here.lines("done.txt")
            (self.here / "away").replace(self.here / "done.txt")
            self.here.shell("teaqueue status; teaqueue resume")

    def rename_the_folder(self):
        with self._turn:
            self.here.path = self.here.path.rename(self.here.path.with_name(f"renamed{len(self.added)}"))

    def delete_the_state(self):
        restored = self.server.err.count("has been put back")
        self.server.freeze()
        shutil.rmtree(self.here / ".teaqueue")
        self.server.thaw().says("has been put back", restored + 1)

    def save_from_an_old_buffer(self):
        with self._turn:
            vim = self.here.start("vim", "-u", "NONE", "-es", "queue.txt", stdin=subprocess.PIPE, bufsize=0)
            vim.stdin.write(b"g/^/m0\nw! loaded\n")
            wait_for((self.here / "loaded").exists)
            self.here.teaqueue("tidy") if self.chance.random() < 0.5 else self.restart_server(signal.SIGINT)
            self.maybe_kill()
            vim.stdin.write(b"call delete('loaded')\ncall writefile(getline(1, '$'), 'queue.txt')\nq!\n")
            vim.ends()
            self.here.teaqueue("tidy")


@needs("vim")
def test_peoples_habits_between_kills_lose_no_line_and_repeat_none(here, chaos):
    world, kills = chaos(Habits, here), 0
    habits = [
        world.look,
        world.refill_beside_an_add,
        world.take_the_log_away_and_back,
        world.rename_the_folder,
        world.delete_the_state,
        world.save_from_an_old_buffer,
    ] * (40 if LONG else 2)
    here.reaches("done.txt", 1)
    for habit in world.chance.sample(habits, len(habits)):
        world.progress()
        world.pause(0.1)
        habit()
        if world.chance.random() < 0.5:
            world.restart_server(signal.SIGKILL)
            kills += 1
    world.stop_users()
    here.teaqueue("cancel", "never")
    runs = world.finish()
    assert Counter(world.logged()) == Counter(world.added)
    assert {line: clients for line, clients in runs.items() if len(clients) > 1} == {}
    print(f"{len(habits)} habits, {kills} kills between them, {len(runs):,} lines")
