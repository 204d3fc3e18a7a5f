"""The real engine on a fake disk and clock, with clients that speak the protocol and run nothing."""

import itertools
import json
import random
from collections import Counter

from teaqueue.core.lines import make_key
from teaqueue.engine.engine import Engine
from teaqueue.engine.requests import Requests
from teaqueue.engine.serving import ServingEngine
from teaqueue.engine.settings import Settings
from teaqueue.engine.world import World
from teaqueue.protocol.frames import Decoder, Message, encode_message
from teaqueue.protocol.work import Facts, Piece, Report, Result
from teaqueue.storage import state_folder
from teaqueue.storage.paths import Paths
from tests.simulation.disk import FakeDisk

QUEUE, DONE = "/work/queue.txt", "/work/done.txt"
RESULTS = "/work/out/results.jsonl"
LOOKS = ("status", "state", "list", "history")
START = 1_800_000_000.0


def over_the_wire(message):
    (decoded,) = Decoder().feed(encode_message(message))
    return decoded


def value_of(key):
    return json.dumps(f"the result of {key!r}").encode()


def is_large(key):
    """Its value goes ahead in pieces."""
    return key.endswith((b"e", b"3", b"b"))


class Inbox(list):
    is_closed = is_local = False

    def send(self, message):
        self.append(over_the_wire(message))

    def close(self):
        self.is_closed = True

    __hash__ = object.__hash__
    __eq__ = object.__eq__


class FakeClient:
    def __init__(self, rig, name, window, has=(), slots=None):
        """With fewer `slots` than its window, it fetches ahead. With one, it runs lines in turn."""
        self.has, self.slots = has, slots or window
        self.rig, self.id, self.window = rig, f"{name}/1", window
        self.inbox = None
        self.running = {}  # Lease and index, to key.
        self.details = {}
        self.unacknowledged = []  # Report number or None, result, key.
        self.numbers = itertools.count(1)
        self.keeping = set()  # The leases whose results are kept.
        self.uploads = {}  # Lease and index, to the number of the last piece sent or None, and the key.

    def connect(self):
        self.inbox = Inbox()
        self.report(everything=True)
        holding = {}
        for upload in self.uploads.values():
            upload[0] = None
        for lease, index in self.running | self.uploads:
            holding.setdefault(lease, []).append(index)
        self.rig.deliver(
            self.inbox,
            Message(
                "join",
                {
                    "client": self.id,
                    "host": self.id[:-2],
                    "slots": self.slots,
                    "is_serial": True,
                    "holding": holding,
                    "has": self.has,
                },
            ),
        )
        self.report()

    def report(self, everything=False):
        number = next(self.numbers)
        due = [entry for entry in self.unacknowledged if everything or entry[0] is None]
        for entry in due:
            entry[0] = number
        self.rig.deliver(self.inbox, Report(number, [entry[1] for entry in due], self.window).frame())
        for place, upload in () if everything else self.uploads.items():
            if upload[0] is None:
                for offset, data in ((0, value_of(upload[1])[:9]), (9, value_of(upload[1])[9:])):
                    upload[0] = next(self.numbers)
                    self.rig.deliver(self.inbox, Piece(upload[0], *place, offset, data).frame())

    def read(self):
        while self.inbox:
            message = self.inbox.pop(0)
            if message.kind == "lease":
                if message.fields.get("keeps_results"):
                    self.keeping.add(message.fields["lease"])
                for index, text in enumerate(message.lines()):
                    detail = message.fields["details"].get(str(index), {})
                    key = self.running[message.fields["lease"], index] = make_key(text, detail.get("id"))
                    self.details[key] = detail
                    self.rig.starts.append((self.rig.now, key))
                    self.rig.on_start(self, key)
            elif message.kind == "ack":
                number = message.fields["number"]
                self.unacknowledged = [e for e in self.unacknowledged if e[0] is None or e[0] > number]
                for place, (last, key) in list(self.uploads.items()):
                    if last is not None and last <= number:
                        del self.uploads[place]
                        self._owe(
                            place, key, "done", values=b"\n", facts=Facts(uploaded_bytes=len(value_of(key)))
                        )
            elif message.kind == "stop":
                for index in message.fields["indexes"]:
                    if (message.fields["lease"], index) in self.running:
                        self.end((message.fields["lease"], index), "interrupted")
            else:
                assert message.kind in ("recall", "paused", "drained"), message

    def end(self, place, outcome, **more):
        key = self.running.pop(place)
        self.rig.successes[key] += outcome == "done"
        if outcome != "done" or place[0] not in self.keeping:
            self._owe(place, key, outcome, **more)
        elif is_large(key):
            self.uploads[place] = [None, key]
        else:
            self._owe(place, key, outcome, values=value_of(key) + b"\n")

    def _owe(self, place, key, outcome, **more):
        status = more.pop("status", "0" if outcome == "done" else "1")
        self.unacknowledged.append(
            [None, Result(*place, place[1] + 1, outcome, status, self.rig.now, **more), key]
        )

    def finish(self, outcome="done", only=None, **more):
        """End what runs, and tell the server if there is one."""
        for place, key in list(self.running.items()):
            if only in (None, key):
                self.end(place, outcome, **more)
        if self.inbox is not None:
            self.report()
            self.rig.turn()
            if self.inbox.is_closed:
                self.disconnect()
                self.connect()

    def holds(self):
        return [
            *self.running.values(),
            *(entry[-1] for entry in [*self.unacknowledged, *self.uploads.values()]),
        ]

    def disconnect(self, how="closed"):
        inbox, self.inbox = self.inbox, None
        if inbox is not None and self.rig.engine:
            self.rig.requests.disconnected(inbox, how)


class NoRivals:
    """The locks and the address, which only real processes can test."""

    def is_intact(self):
        return True

    def renew(self):
        pass

    def return_to_folder(self):
        return False


class Rig:
    def __init__(self, lines=b"", seed=0, is_linux=True, now=START, **settings):
        self.now = now
        self.chance = random.Random(seed)
        self.disk = FakeDisk(self.chance, lambda: self.now, is_linux)
        self.messages, self.gone, self.has_editor = [], set(), False
        self.world = World(
            lambda _, text: self.messages.append(text),
            self.disk,
            lambda: self.now,
            self.chance,
            self.gone.__contains__,
            lambda *_: self.has_editor,
        )
        self.settings, self.paths = Settings(**settings), Paths(QUEUE)
        assert self.paths.queue == QUEUE
        self.engine = self.requests = None
        self.has_local_callers = False
        self.clients, self.starts, self.successes = [], [], Counter()
        self.on_start = lambda client, key: None
        self._names = itertools.count(1)
        self.disk.user_saves(QUEUE, lines, in_place=False)
        self.disk.make_folder("/work/out")
        state_folder.prepare(self.disk, self.paths.state)

    def start(self):
        engine = ServingEngine(self.world, self.paths, self.settings, NoRivals())
        engine.start_run()
        self.engine, self.requests = engine, Requests(engine)
        return self

    def stop(self):
        self.engine.commit()
        self.read()
        self.engine.tidy()
        self.engine.close()
        self.kill()

    def kill(self):
        self.engine = self.requests = None
        for client in self.clients:
            client.inbox = None

    def restart(self):
        self.kill()
        self.start()
        for client in self.clients:
            client.connect()
        self.turn()

    def client(self, window=1, has=(), slots=None):
        self.clients.append(client := FakeClient(self, f"host{next(self._names)}", window, has, slots))
        if self.engine:
            client.connect()
            self.turn()
        return client

    def deliver(self, inbox, message):
        self.requests.handle(inbox, over_the_wire(message))

    def read(self):
        for client in self.clients:
            client.read()

    def turn(self, seconds=0.0):
        self.now += seconds
        for _ in range(1000):
            patience = self.engine.turn()
            self.read()
            if patience:
                return patience
        raise AssertionError("the engine never rests")

    def wait(self, seconds):
        """Let time pass as a server sees it, turn by turn."""
        until = self.now + seconds
        patience = self.turn()
        while self.now < until:
            patience = self.turn(min(max(patience, 1e-4), until - self.now + 1e-6))

    def ask(self, verb, *lines, **fields):
        """With no server, the engine is opened for this one verb."""
        world = self.world.for_a_look() if verb in LOOKS else self.world
        inbox, engine = Inbox(), self.engine or Engine(world, self.paths, None)
        inbox.is_local = self.has_local_callers
        requests, self.latest_ledger = self.requests or Requests(engine), engine.ledger
        request = Message(verb, json.loads(json.dumps(fields)), b"".join(line + b"\n" for line in lines))
        if self.engine:
            requests.gather(inbox, request)
            requests.write_gathered()
        else:
            requests.handle(inbox, request)
            engine.close()
        return inbox[0]

    def save(self, *lines, in_place=False):
        self.disk.user_saves(QUEUE, b"".join(line + b"\n" for line in lines), in_place)

    def append(self, *lines):
        self.save(*self.lines(QUEUE), *lines, in_place=True)

    def lines(self, path):
        return self.disk.content(path).rstrip(b"\0").split(b"\n")[:-1]

    def drain(self, client):
        client.finish()  # Also with nothing running, since it may have stopped lines to report.
        while client.running:
            client.finish()
        for _ in range(2 if client.uploads else 0):
            self.turn(0.05)
            client.finish(only=b"")
        self.turn(0.05)

    def rows(self):
        return sorted(map(json.loads, self.lines(RESULTS)), key=lambda row: row["n"])

    def started(self):
        return [key for _, key in self.starts]
