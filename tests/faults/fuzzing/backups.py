"""Backups, and the JSON of add --from-json."""

import contextlib
from collections import Counter

from teaqueue.api import backups
from teaqueue.api.json_items import compose_items, read_values
from teaqueue.core.joined import join_lines, unjoin_lines
from teaqueue.core.lines import describe, keys_of, split_lines
from teaqueue.errors import Refused
from tests.faults.fuzzing.common import JSON_WORDS, scratch
from tests.faults.fuzzing.served import queue_on
from tests.simulation.rig import Rig

FILE = scratch("backup.jsonl")


def check(data):
    with contextlib.suppress(Refused):
        body = compose_items(read_values(data, "f"), {}, "f")
        assert not any("problem" in describe(line) for line in unjoin_lines(body))
        assert len(split_lines(body)) == len(list(read_values(data, "f")))
    with contextlib.suppress(Refused):
        rows = _rows_in(data)
        caller = queue_on(Rig().start()).caller
        assert backups.restore(caller, rows, ()) == len(rows)
        _check_restored(caller, rows)


def _rows_in(data):
    FILE.write_bytes(data)
    return backups.pick(backups.load(str(FILE)), "queue.txt", must_match=False)


def _keys(rows):
    return Counter(keys_of(split_lines(join_lines(line for _, line in rows))))


def _check_restored(caller, rows):
    try:
        again = _rows_in("".join(backups._objects(caller)).encode())
        assert _keys(again) == _keys(rows), "a backup of what was restored has other lines"
        assert backups.restore(caller, again, ()) == 0, "a second restore adds lines"
    except Refused as error:
        raise AssertionError(error) from None


SEEDS = [
    b'{"queue": "queue.txt", "line": "a", "state": "waiting"}\n'
    b'{"queue": "queue.txt", "line": "b #tq: c", "state": "failed", "id": "x", "options": " id=x priority=9"}\n',
    b'[{"queue":"q","line":"\\udcff","state":"done"},{"queue":"q","line":"d","state":"cancelled","options":" hold"}]',
    b'["a", 2, {"k": [1]}, {"line": "b", "delay": "1h", "meta": {"k": 1}, "needs": ["gpu"]}]',
]
WORDS = [*JSON_WORDS, b" #tq:", b"\\ufeff", b"\\r", b',"options":" cron=@daily"']
STRETCH_BYTES = 100_000
