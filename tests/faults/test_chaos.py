"""Real processes under random signals, appends and saves, checked against a ledger that the workers keep."""

import itertools
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from teaqueue import Busy, Queue
from tests.support.folder import LONG, wait_for

pytestmark = pytest.mark.timeout(3600 if LONG else None)

NOTE = 'echo "$WHO $line" >> ledger'
RUNNERS = [
    ["teaqueue-client", "--host", "localhost", "-j2", "sh", "-c", f"read -r line; sleep 0.005; {NOTE}"],
    [
        "teaqueue-client",
        "--host",
        "localhost",
        "--stream",
        "sh",
        "-c",
        f'while read -r line; do sleep 0.002; {NOTE}; echo "$line"; done',
    ],
    [sys.executable, Path(__file__).with_name("ledger_worker.py"), "localhost"],
]


class Chaos:
    def __init__(self, here, *flags):
        self.here, self.flags, self.chance = here, flags, random.Random(1)
        self.added = []
        self._names = itertools.count()
        self._is_over = threading.Event()
        self._turn = threading.Lock()  # An editor's save loses a concurrent append with no help from us.
        here.fill()
        self.server = here.server(*flags)
        self.clients = [self.client(number) for number in range(len(RUNNERS))]
        self._users = [threading.Thread(target=user) for user in (self._append, self._edit)]
        for user in self._users:
            user.start()

    def client(self, runner):
        client = self.here.start(*RUNNERS[runner], env={"WHO": (name := f"client{next(self._names)}")})
        client.name = name
        return client

    def _append(self):
        while not self._is_over.wait(0.02):
            done = self.here / "done.txt"
            if len(self.added) < 300 + (done.read_bytes().count(b"\n") if done.exists() else 0):
                lines = [f"line{len(self.added) + number}" for number in range(8)]
                with self._turn:
                    self.here.append(*lines)
                self.added += lines

    def _edit(self):
        while not self._is_over.wait(0.15):
            with self._turn:
                self.edit()

    def edit(self):
        raise NotImplementedError

    def pause(self, most):
        time.sleep(self.chance.uniform(0, most))  # To land the next blow at a random point.

    def restart_server(self, number):
        self.server.send_signal(number)
        self.server.wait()
        assert "Traceback" not in self.server.err
        self.server = self.here.server(*self.flags)

    def freeze(self, process):
        process.freeze()
        self.pause(0.3)
        process.thaw()

    def stop_users(self):
        self._is_over.set()
        for user in self._users:
            user.join()

    def finish(self):
        """Returns who ran each line."""
        self.stop_users()
        queue = Queue(self.here / "queue.txt")  # A line can lose its fifth client at any time yet.
        wait_for(
            lambda: not queue.retry(all=True) and set(self.added) <= set(self.here.lines("done.txt")), 90
        )
        self.here.teaqueue("wait")
        self.server.interrupt()
        assert self.here.lines() == []
        runs = {}
        for row in self.here.lines("ledger"):
            client, line = row.split()
            runs.setdefault(line, []).append(client)
        assert runs.keys() == set(self.added)
        return runs

    def progress(self):
        size = (self.here / "ledger").stat().st_size if (self.here / "ledger").exists() else 0
        wait_for(lambda: (self.here / "ledger").exists() and (self.here / "ledger").stat().st_size > size)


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
