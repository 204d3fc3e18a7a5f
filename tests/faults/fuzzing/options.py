"""The words after ` #tq:`."""

import json

from teaqueue.core.lines import describe, key_of, split_lines


def check(data):
    for line in split_lines(b"text #tq: " + data.replace(b"\0", b"")):
        json.dumps(describe(line))
        assert key_of(key_of(line)) == key_of(line) or len(line) > 20_000


SEEDS = [
    b"priority=9 timeout=1h30m id='a b' at=2027-03-01T09:00+01:00 retries=3 hold meta.k=v",
    b"needs=gpu,big slots=2 barrier",
    b'cron="*/5 9 L * 1#2"',
]
STRETCH_BYTES = 60_000
