"""Splitting lines into fields, and telling clients how."""

import pytest

from teaqueue.core.columns import PLAIN, BadRow, Layout
from teaqueue.protocol.frames import Decoder, ProtocolError, encode_message
from teaqueue.protocol.hello import ServerHello


@pytest.mark.parametrize(
    ("layout", "line", "fields"),
    [
        (PLAIN, b'a,"b" c', [b'a,"b" c']),
        (Layout(","), b"a,,c,", [b"a", b"", b"c", b""]),
        (Layout(";"), b'"a;b";"say ""hi""";5" nail', [b"a;b", b'say "hi"', b'5" nail']),
        (Layout("\t"), b'caf\xe9\t"\xff"', [b"caf\xe9", b"\xff"]),
        (Layout(","), b'"' + b"x" * 200_000 + b'"', [b"x" * 200_000]),
    ],
    ids=["plain", "empty fields", "quotes", "not UTF-8", "long"],
)
def test_a_line_splits_into_these_fields(layout, line, fields):
    assert layout.split(line) == fields


@pytest.mark.parametrize(("line", "reason"), [(b"a", "1 field,"), (b"a,b,c", "3 fields"), (b'a,"b', "quote")])
def test_a_row_that_does_not_fit_says_why(line, reason):
    with pytest.raises(BadRow, match=reason):
        Layout(",", width=2).split(line)


def test_a_name_is_found_in_any_letter_case_and_its_own_comes_first():
    layout = Layout(",", ("Sample", "n", "N"), 3)
    assert [layout.index_of(name) for name in ("SAMPLE", "n", "N", "other")] == [0, 1, 2, None]


def test_the_hello_carries_the_layout():
    hello = ServerHello(1, "id", "/q", "box", "::", "/d", 30.0, Layout(";", ("a", "b"), 2, comments=True))
    (received,) = Decoder().feed(encode_message(hello.frame()))
    assert ServerHello.read(received) == hello
    received.fields["layout"]["names"] = [1, 2]
    with pytest.raises(ProtocolError, match="layout"):
        ServerHello.read(received)
