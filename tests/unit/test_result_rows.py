"""Any output comes back from a results file byte for byte, in the order of `n`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teaqueue.core import result_rows
from teaqueue.core.failures import last_line
from teaqueue.core.lines import make_key
from teaqueue.errors import Refused
from teaqueue.storage import blocks, result_reading
from tests.simulation.disk import FakeReader, File

TRICKY = ["\n", "\\", '"', "\\n", "\0", "é", "😀", "\u2028", ',"result":', "}\n", "x" * 700]
outputs = st.binary(max_size=30) | st.lists(st.sampled_from(TRICKY)).map("".join).map(str.encode)
keys = st.builds(
    make_key, st.sampled_from([b"a", b"caf\xe9", b'","result":"', b"x #tq: y"]), st.none() | st.just("it's")
)


def reader_of(data, warn=None):
    return result_reading.ResultReader(FakeReader(None, File(1, data)), "r.jsonl", warn)


@given(st.lists(st.tuples(keys, outputs), max_size=6), st.randoms(use_true_random=False), st.booleans())
def test_shuffled_rows_print_what_went_in(runs, chance, is_laid_out_anew):
    rows = [
        result_rows.rows_of([n], [key], [result_rows.of_output(data)])
        for n, (key, data) in enumerate(runs, 1)
    ]
    assert [json.loads(row)["n"] for row in rows] == list(range(1, len(runs) + 1))
    stored = chance.sample(rows, len(rows))
    if is_laid_out_anew:
        stored = [json.dumps(json.loads(row), sort_keys=True).encode() + b"\r\n" for row in stored]
    with pytest.MonkeyPatch.context() as patch:  # So that most rows are read in pieces.
        patch.setattr(result_reading, "_LONG_ROW_BYTES", 200)
        patch.setattr(blocks, "BLOCK_BYTES", 100)
        reader = reader_of(b"".join(stored))
        assert b"".join(reader.printed()) == b"".join(data for _, data in runs)
        assert list(map(json.loads, b"".join(reader.rows()).split(b"\n")[:-1])) == list(map(json.loads, rows))


@given(outputs, st.integers(1, 9))
def test_a_value_is_the_same_in_any_pieces(data, size):
    value = result_rows.of_output(data)
    pieces = [data[start : start + size] for start in range(0, len(data), size)]
    assert b"".join(result_rows.of_long_output(pieces, not value.endswith(b'"base64"'))) == value


@given(st.lists(st.none() | outputs.map(lambda data: data.replace(b"\n", b"")), max_size=5))
def test_a_streams_results_print_as_lines(answers):
    printed = list(map(result_rows.printed, result_rows.of_answers(answers)))
    assert printed == [b"" if answer is None else answer + b"\n" for answer in answers]


def test_what_is_not_whole_never_passes_for_a_result():
    row, calls = b'{"n":1,"line":"a","result":"A\\n"}\n', []
    assert b"".join(reader_of(row + row[:-5], calls.append).printed()) == b"A\n"
    list(reader_of(row + row.replace(b":1,", b":4,"), calls.append).rows())
    assert "is cut off" in calls[0] and "no row for 2 lines that had started, from n=2" in calls[1]
    assert b"".join(reader_of(b"\xef\xbb\xbf" + row[:-1]).printed()) == b"A\n"
    with pytest.raises(Refused, match=r"line 2 of r\.jsonl is not a row"):
        list(reader_of(row + b"notes\n" + row).printed())
    assert b"".join(reader_of(row[:-5] + b"\n" + row, calls.append).printed()) == b"A\n"
    with pytest.raises(Refused, match="its result was lost"):
        list(reader_of(result_rows.rows_of([1], [b"a"], [result_rows.LOST])).printed())


def test_a_field_that_another_program_has_added_is_not_printed():
    rows = b'{"n":1,"line":"a","result":{"k":1},"score":2}\n{"n":2.0,"line":"b","result":"B","score":"x"}\n'
    assert b"".join(reader_of(rows).printed()) == b'{"k":1}\nB\n'


def test_the_reason_is_the_last_line_that_says_anything():
    assert last_line(b"first\n10%\r\x1b[1;31mno space\x1b[0m\r\n\x1b[0m\n \n") == "no space"
    assert last_line(b"") == ""
    assert (long := last_line(b"start" + b"x" * 900 + b"end")).startswith("start") and long.endswith("end")
    assert len(long) < 310
