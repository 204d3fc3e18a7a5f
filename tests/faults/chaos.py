"""A server and three kinds of client, with users who append and edit, and a ledger that the workers keep."""

import itertools
import random
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from teaqueue import Queue
from tests.support.folder import wait_for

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
    runners = RUNNERS

    def __init__(self, here, *flags):
        self.here, self.flags, self.chance = here, flags, random.Random(1)
        self.added, self.rotated = [], []  # The second are entries that done.txt no longer has.
        self._names = itertools.count()
        self._is_over = threading.Event()
        self._turn = threading.Lock()  # An editor's save loses a concurrent append with no help from us.
        here.fill()
        self.server = here.server(*flags)
        self.clients = [self.client(number) for number in range(len(self.runners))]
        self._users = [threading.Thread(target=user) for user in (self._append, self._edit)]
        for user in self._users:
            user.start()

    def client(self, runner):
        client = self.here.start(*self.runners[runner], env={"WHO": (name := f"client{next(self._names)}")})
        client.name = name
        return client

    def _append(self):
        while not self._is_over.wait(0.02):
            with self._turn:
                if len(self.added) < 300 + self.logged_count():
                    self.here.append(*(lines := [self.line(len(self.added) + number) for number in range(8)]))
                    self.added += lines

    def line(self, number):
        return f"line{number}"

    def logged(self):
        return self.here.lines("done.txt") + self.rotated

    def logged_count(self):
        done = self.here / "done.txt"
        return len(self.rotated) + (done.read_bytes().count(b"\n") if done.exists() else 0)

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
        wait_for(lambda: not queue.retry(all=True) and Counter(self.added) <= Counter(self.logged()), 90)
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
