"""facts.txt and the kept output, beside a history that they fit."""

import json

from teaqueue.errors import Refused
from tests.faults.fuzzing.common import JSON_WORDS, refusing
from tests.faults.fuzzing.served import queue_on
from tests.simulation.rig import RESULTS, Rig

NAMES = ("facts.txt", "output-1.txt")
RIG = Rig(b"a\nb\n", results=RESULTS).start()
_client = RIG.client(2)
_client.finish(only=b"a", stdout=b"said")
_client.finish("failed", stderr=b"why\n")
RIG.turn(0.05)
QUEUE = queue_on(RIG)


def check(data):
    for name, content in zip(NAMES, [*data.split(b"\0", 1), b""], strict=False):
        RIG.disk.user_saves(RIG.paths.in_state(name), content, in_place=True)
    with refusing(Refused):
        attempts = list(QUEUE.history(output=True))
        assert [(each.line, each.outcome) for each in attempts] == [("a", "done"), ("b", "failed")]
        for each in attempts:
            assert all(
                isinstance(text, str | None) for text in (each.stdout, each.stderr, each.reason, each.command)
            )
            json.dumps(each, allow_nan=False)


SEEDS = [b"\0".join(RIG.disk.content(RIG.paths.in_state(name)) for name in NAMES)]
WORDS = JSON_WORDS
