"""The results file, and --per."""

import contextlib

from teaqueue.core import result_rows
from teaqueue.core.columns import PLAIN
from teaqueue.core.failures import last_line
from teaqueue.core.line_groups import LineGroups
from teaqueue.errors import Refused
from teaqueue.storage.result_reading import ResultReader
from tests.simulation.disk import FakeReader, File


def check(data):
    """As a worker's output, as a results file, and as a line or a template of --per."""
    assert result_rows.printed(result_rows.of_output(data)) == data
    last_line(data)
    reader = ResultReader(FakeReader(None, File(1, data)), "r.jsonl")
    for read in (reader.printed, reader.rows):
        with contextlib.suppress(Refused):
            list(read())
    template, _, line = data.replace(b"\0", b"").partition(b"\n")
    with contextlib.suppress(Refused):
        LineGroups(template.decode(errors="replace"), PLAIN).of([line])


SEEDS = [
    b'{"n":2,"line":"b","result":"Yg==","encoding":"base64"}\n{"n":1,"line":"a","id":"7","result":{"k":[1]}}\n',
    b'{"result": "\\u00e9", "n": 1, "newline": false}\r\n{"n":3,"line":"c","result":"cut',
    b'{host}{user/.}\n{"user": "a/b.c", "url": "https://me@[::1]:81/x"}',
]
STRETCH_BYTES = 200_000
