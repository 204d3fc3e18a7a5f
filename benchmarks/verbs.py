"""Each verb through the command, on small and large queues, with a server and without."""

import contextlib

import teaqueue
from benchmarks.harness import Running, heading, heartbeats, line, numbered, row, scratch, serve, write

QUEUES = {
    "100 lines": lambda: numbered(100),
    "1M lines": lambda: numbered(1_000_000),
    "1M with options": lambda: (
        f"{text} #tq: priority={number % 10 + 1}" for number, text in enumerate(numbered(1_000_000))
    ),
    "100,000 delayed": lambda: (
        f"{text} #tq: at=2999-01-01T00:00:{number % 60:02}" for number, text in enumerate(numbered(100_000))
    ),
}
# With the exit code that each should have. The first two lines are done, and none has failed.
VERBS = {
    "status": (["status"], 0),
    "list": (["list"], 0),
    "add": (["add", "new"], 0),
    "add --unique": (["add", "--unique", "newer"], 0),
    "redo": (["redo", "first"], 0),
    "retry": (["retry", "--all"], 1),
    "tidy": (["tidy"], 0),
    "cancel": (["cancel", line(50)], 0),
    "front": (["front", line(99)], 0),
    "pause": (["pause"], 0),
    "resume": (["resume"], 0),
    "history": (["history"], 0),
    "backup create": (["backup", "create", "saved.jsonl"], 0),
    "backup restore": (["backup", "restore", "saved.jsonl"], 0),
    "stop": (["stop"], 0),
}


def _column(name: str, is_served: bool) -> list[float]:
    write("queue.txt", ["first", "second", *QUEUES[name]()])
    write("done.txt", ["first", "second"])
    with serve() if is_served else contextlib.nullcontext(), heartbeats() as delays:
        times = []
        for words, code in VERBS.values():
            if is_served:
                teaqueue.Queue().status()  # So that no verb pays for the one before it.
            times.append(Running("teaqueue", *words).finish(code=code).seconds)
        return [*times, max(delays)]


def verbs(rounds: int) -> None:
    columns = []
    for name in QUEUES:
        pair = []
        for is_served in (True, False):
            with scratch():
                pair.append(_column(name, is_served))
        columns.append([f"{served:.2f} / {stopped:.2f}" for served, stopped in zip(*pair, strict=True)])
    heading("Seconds, with a server / without", *QUEUES)
    for label, *cells in zip([*(f"`{verb}`" for verb in VERBS), "Slowest heartbeat"], *columns, strict=True):
        row(label, *(cell if label.startswith("`") else cell.partition(" ")[0] for cell in cells))
