"""What a handler returns is kept whole, or else it is said that it was not."""

import dataclasses
import datetime
import enum
import json
import math
import os
from collections import namedtuple
from pathlib import Path

import numpy
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from teaqueue import NotKept
from teaqueue.client.handlers import exact_json
from teaqueue.client.handlers.plain_values import NotJson
from tests.support.folder import LONG


@dataclasses.dataclass
class Point:
    x: object
    _hidden: int = 2


class Answer(pydantic.BaseModel):
    text: object
    day: datetime.date = datetime.date(2027, 1, 4)


class Colour(enum.Enum):
    RED = "red"


_SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
_TEXTS = st.binary().map(os.fsdecode) | st.text()
_JSON = st.recursive(_SCALARS | _TEXTS, lambda inner: st.lists(inner) | st.dictionaries(_TEXTS, inner))


@given(_JSON)
def test_json_reads_back_as_it_was(value):
    assert repr(exact_json.loads(exact_json.dumps(value))) == repr(value)


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        (numpy.arange(6).reshape(2, 3).T, [[0, 3], [1, 4], [2, 5]]),
        (numpy.float32(0.1), 0.10000000149011612),
        (numpy.float64(0.1), 0.1),
        (numpy.array(["a", "b"]), ["a", "b"]),
        (numpy.array(["2027-01-04"], "datetime64[ns]"), ["2027-01-04T00:00:00.000000000"]),
        (Point(numpy.bool_(True)), {"x": True, "_hidden": 2}),
        (Answer(text=None), {"text": None, "day": "2027-01-04"}),
        (datetime.datetime(2027, 1, 4, tzinfo=datetime.UTC), "2027-01-04T00:00:00+00:00"),
        ((Colour.RED, Path("a"), namedtuple("Pair", "a b")(1, 2)), ["red", "a", [1, 2]]),
        ([math.factorial(30), Point(1)], [265252859812191058636308480000000, {"x": 1, "_hidden": 2}]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_json_of_other_values(value, kept):
    assert repr(exact_json.loads(exact_json.dumps(value))) == repr(kept)


def _loop():
    (loop := []).append(loop)
    return loop


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (math.nan, "no number nan"),
        ({"loss": [math.inf]}, "no number inf"),
        (numpy.array([1, math.nan]), "no number nan"),
        (Answer(text={"x": math.nan}), "no number nan"),
        ({1: "a"}, "keys"),
        ({"a"}, "type set"),
        (b"a", "type bytes"),
        (numpy.array([1j]), "type complex"),
        (numpy.longdouble(1), "longdouble"),
        (Point, "type type"),
        (_loop(), "contains itself"),
        ([10**5000], "digits"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_that_json_would_change_is_refused(value, cause):
    with pytest.raises(NotJson, match=cause):
        exact_json.dumps(value)


VALUES = {
    "array": numpy.arange(2000.0),
    "model": Answer(text="é"),
    "digits": "12",
    "number": 12,
    "none": None,
    "empty": "",
    "large": "x" * 9_000_000,
    "object": {(1, 2): object},
}
KEPT = VALUES | {"array": list(map(float, range(2000))), "model": {"text": "é", "day": "2027-01-04"}}


def plain(line):
    return VALUES[line]


async def asynchronous(line):
    return VALUES[line]


KINDS = pytest.mark.parametrize(
    ("handler", "options"),
    [(plain, {}), (asynchronous, {}), (plain, {"processes": True}), (plain, {"no_history": True})],
    ids=["plain", "async", "process", "no history"],
)


@KINDS
def test_a_results_file_has_each_value_whole_and_any_other_fails_for_good(queue, handler, options):
    items = {name: queue.add(name) for name in VALUES}
    for _ in range(2):
        queue.work(handler, results="out.jsonl", retries=3, exit_when_done=True, **options)
    odd = items.pop("object")
    assert (odd.state, odd.attempts, odd.result) == (
        "failed",
        1,
        None,
    ) and "keys of a JSON object" in odd.error
    assert len(list(queue.history(odd))) == (0 if "no_history" in options else 1)
    assert [(row.line, row.result) for row in queue.results()] == [(name, KEPT[name]) for name in items]
    assert {name: item.result for name, item in items.items()} == {name: KEPT[name] for name in items}
    assert (items["digits"].output, json.loads(items["model"].output)) == ("12", KEPT["model"])


@KINDS
def test_with_no_results_file_any_value_is_done_and_one_that_was_not_kept_raises(queue, handler, options):
    items = {name: queue.add(name) for name in VALUES}
    assert queue.work(handler, exit_when_done=True, **options) == (len(VALUES), 0)
    for name, cause in {"large": "7,951,424 bytes", "object": "not JSON"}.items():
        item = items.pop(name)
        for attribute in ("output", "result"):
            with pytest.raises(NotKept, match=cause):
                getattr(item, attribute)
    assert {name: item.result for name, item in items.items()} == {name: KEPT[name] for name in items}
    assert items["empty"].output == ""
    assert (items["none"].output, json.loads(items["array"].output)) == ("", KEPT["array"])


@pytest.mark.parametrize("no_history", [False, True])
def test_an_output_that_has_made_way_for_newer_ones_raises(queue, monkeypatch, no_history):
    monkeypatch.setattr("teaqueue.storage.outputs.SEGMENT_BYTES", 1000)
    items = [queue.add(str(number)) for number in range(40)]
    queue.work(lambda line: line.ljust(600), exit_when_done=True, no_history=no_history)
    assert items[-1].output == "39".ljust(600)
    with pytest.raises(NotKept, match="gone"):
        print(items[0].output)


def test_each_done_line_has_its_value_through_kills(queue, here):
    count = 10_000 if LONG else 3000
    here.fill(*range(count))
    program = (
        "import time, teaqueue\n"
        "slowly = lambda line: time.sleep(0.01) or [int(line)]\n"
        "teaqueue.Queue().work(slowly, jobs=20, results='out', exit_when_done=True)"
    )
    for kill in range(1, 6):
        run = here.python(program)
        here.reaches("done.txt", kill * count // 7)
        run.crash()
        assert set(here.lines("done.txt")) <= {json.loads(row)["line"] for row in here.lines("out")}
    here.python(program).ends()
    assert [row.result for row in queue.results()] == [[number] for number in range(count)]
