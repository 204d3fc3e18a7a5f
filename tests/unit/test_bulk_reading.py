"""Reading many lines at once must give what reading each alone does."""

import contextlib
import json
import shlex

from hypothesis import given, settings
from hypothesis import strategies as st

from teaqueue.api.composing import compose_all
from teaqueue.api.listing import described, json_lines
from teaqueue.core.joined import join_lines
from teaqueue.core.lines import BOM, MARKER, key_of, keys_of, split_lines, split_options
from teaqueue.core.options import _split, parse_options
from teaqueue.core.result_rows import rows_of
from teaqueue.core.sheet import Sheet
from teaqueue.errors import Refused
from teaqueue.protocol.replies import ListPage

WORDS = [
    *(b" id=a", b" id=b", b" ID=a", b" id='a b'", b" id=", b"\tid=a", b" i'd'=c", b" i\\d=c", b" id=a\r"),
    *(b" priority=9", b" hold", b" at=2999-01-01", b" at=2001-01-01", b" cron=@daily", b" bogus"),
    *(b" meta.k='x id=y z'", b" meta.k=v", b" meta.=v", b" meta.k", b" meta.id=a\r", b" '", b" ", MARKER),
]
options = st.lists(st.sampled_from(WORDS), max_size=3).map(lambda words: MARKER + b"".join(words))
texts = st.sampled_from(
    [b"x", b"y z", b"", b" ", b" x", b"x\t", b"x\r", b'{"id=": 1}', BOM + b"x", b"x #tq: id=t"]
)
lines = st.tuples(texts, st.just(b"") | options).map(b"".join)
# Each twice, since options that only one line has are read alone in any case.
files = st.tuples(st.lists(lines, min_size=1, max_size=4), st.sampled_from([b"\n", b"\r\n"])).map(
    lambda drawn: [line + drawn[1] for line in drawn[0] * 2]
)


def facts(sheet):
    listed = [sheet.listed(position) for position in range(len(sheet.marks))]
    return sheet.marks, listed, sheet.totals, sorted(sheet.delays), sheet.problems, sheet.first_padded


@settings(max_examples=1000)
@given(files, st.booleans())
def test_marks(rows, trim):
    together, singly = Sheet(None, trim), Sheet(None, trim)
    together.extend(b"".join(rows), len(rows), now=1.8e9)
    for row in rows:
        singly.extend(row, 1, now=1.8e9)
    assert facts(together) == facts(singly)
    assert facts(together)[1] == list(together.marks)


@settings(max_examples=1000)
@given(files)
def test_keys(rows):
    read = split_lines(b"".join(rows))
    assert keys_of(read) == list(map(key_of, read))


@settings(max_examples=500)
@given(files)
def test_rows_of_results(rows):
    keys = keys_of(split_lines(b"".join(rows)))
    written = rows_of(range(len(keys)), keys, [b"1"] * len(keys)).split(b"\n")[:-1]
    assert [(row["line"].encode(), row.get("id")) for row in map(json.loads, written)] == [
        split_options(key)[:2] for key in keys
    ]


@settings(max_examples=500)
@given(files, st.sampled_from([{}, {"0": {"problem": "a note's", "due": "soon"}}]))
def test_json_of_a_listing(rows, notes):
    page = ListPage(state="held", notes=notes, body=join_lines(split_lines(b"".join(rows))))
    assert list(map(json.loads, json_lines(page).splitlines())) == list(described(page))


@settings(max_examples=1000)
@given(options)
def test_taking_the_id_out_first_changes_nothing(ending):
    _, line_id, found = split_options(b"x" + ending)
    assert found._replace(id=line_id) == parse_options(ending.rpartition(MARKER)[2])


@given(
    st.lists(texts | st.just(b"a\nb") | st.just(b"\xff")),
    st.booleans(),
    st.sampled_from([{}, {"priority": 9}]),
)
def test_composing(given_texts, as_str, chosen):
    def composed(payloads):
        try:
            return compose_all(payloads, chosen)
        except Refused:
            return None

    payloads = [text.decode(errors="surrogateescape") for text in given_texts] if as_str else given_texts
    # Bytes beside text are composed one by one.
    singly = composed([*payloads, b"end", "end"])
    assert composed(payloads) == (singly and singly.removesuffix(composed([b"end", "end"])))


@given(st.text("a '\"\\\té", max_size=10))
def test_words_are_split_as_a_shell_would(text):
    def outcome(split, words):
        with contextlib.suppress(ValueError):
            return split(words)

    assert outcome(_split, text.encode()) == outcome(shlex.split, text)
