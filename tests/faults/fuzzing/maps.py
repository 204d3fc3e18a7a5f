"""What `map` finds from an earlier call: its results, and the record of the code that made them."""

import contextlib
import json
import zlib

from teaqueue.api.mapping.fingerprint import Fingerprint
from teaqueue.api.mapping.items import Items
from teaqueue.api.mapping.kept import Kept
from teaqueue.api.mapping.maker import RECORD, Maker
from teaqueue.client.handlers import exact_json
from teaqueue.client.handlers.plain_values import NotJson
from teaqueue.core.result_rows import rows_of
from teaqueue.errors import Refused
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths
from tests.faults.fuzzing.common import JSON_WORDS, refusing, scratch

ITEMS = [1, 2, "c", {"a": 1, "b": 2}]
PATHS, RESULTS = Paths(scratch("queue.txt")), scratch("results.jsonl")
scratch(PATHS.state).mkdir(parents=True)


def check(data):
    with refusing(Refused):
        for item, value in zip(ITEMS, _given(ITEMS, data), strict=False):
            assert _same(value, *_results_in(data, item)) or not _is_all_json(data), "no row says that"
    for value in _values_in(data):
        with refusing(NotJson, Refused):
            _check_round_trip(value)
    scratch(PATHS.in_state(RECORD)).write_bytes(data)
    maker = Maker(Disk(), PATHS, str(RESULTS), Fingerprint({"f": "1"}, {"v": "2"}))
    if maker.has_changed:
        assert "on_change" in str(maker.refusal("r"))


def _given(items, rows):
    RESULTS.write_bytes(rows)
    with contextlib.closing(Kept(str(RESULTS), Items(items))) as kept:
        kept.catch_up()
        values = []
        while more := kept.give(len(values), len(items)):
            values += more
    return values


def _values_in(data):
    for row in data.split(b"\n")[:-1][:20]:
        with contextlib.suppress(ValueError, RecursionError):
            yield json.loads(row)


def _is_all_json(data):
    """Otherwise a row may count whose damage has spared its line and its result."""
    return len(list(_values_in(data))) >= data.count(b"\n")


def _same(value, *others):
    return repr(value) in map(repr, others)


def _results_in(data, item):
    """Of a field that a row has twice, either may count."""
    for row in filter(None, data.split(b"\n")):
        with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
            first, last = json.loads(row, object_pairs_hook=lambda pairs: dict(pairs[::-1])), json.loads(row)
            if any(isinstance(line, str) and _is_item(line, item) for line in (first["line"], last["line"])):
                yield from (first["result"], last["result"])


def _is_item(line, item):
    with contextlib.suppress(ValueError):
        return json.loads(line) == item


def _check_round_trip(value):
    """As an item, and as its result."""
    items = [value, ["other", value]]
    keys = [line.encode() for line in Items(items).lines]
    rows = rows_of([1, 2], keys, [exact_json.dumps(value)] * 2)
    assert _same(_given(items, rows), [value, value])
    other = rows_of([1], keys[:1], [b"[12345,6]"])
    torn = other[: zlib.crc32(rows) % (len(other) - 1)] + b"\n"
    assert _same(_given(items, torn + rows), [value, value]), "a torn row has counted"


SEEDS = [
    b'{"n":1,"line":"1","result":[1.5,{"k":null}]}\n{"n":2,"line":"2","result":123456789012345678901}\n',
    b'{"n":2,"line":"2","result":"b"}\n{"n":1,"line":"1","result":null,"lost":true}\n{"n":1,"line":"1","result":0}\n'
    b'{"n":3,"line":"\\"c\\"","result":"%s"}\n{"n":4,"line":"{\\"b\\":2,\\"a\\":1}","result":4}\n'
    % (b"x" * 260),
    b'{"results":"results.jsonl","python":"3.11","is_mixed":false,"code":{"f":"0","g":"1"},"values":{"v":"1"}}',
]
WORDS = [*JSON_WORDS, b',"result":', b',"line":', b'}\n{"n":', b',"lost":true']
STRETCH_BYTES = 30_000
