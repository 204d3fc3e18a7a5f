"""Finding a line by what a person types."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teaqueue.core.search import Search
from teaqueue.core.text import printable


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        (" Intro.webm ", b"day 1/intro.WEBM"),
        ("caf\\xe9", b"caf\xe9"),
        ("a\\tb", b"a\tb"),
        ("C:\\temp", b"c:\\temp"),
        ("caf\u00e9", "CAFE\u0301".encode()),
        ("cafe\u0301", "caf\u00e9".encode()),
        ("strasse", "Straße".encode()),
    ],
)
def test_it_is_found(typed, line):
    assert Search(typed).finds(line) and Search(typed).may_be_in(b"above\n%s\nbelow\n" % line)
    assert not Search(typed).finds(b"other") and not Search(typed).may_be_in(b"other\n")


@given(st.binary(max_size=20).filter(lambda line: b"\n" not in line))
def test_any_line_is_found_as_it_is_displayed(line):
    search = Search(printable(line))
    assert search.finds(line) and search.may_be_in(b"above\n%s\nbelow\n" % line)


def test_every_character_that_folds_into_ascii_is_found_by_that():
    for character in map(chr, range(128, 0x20000)):
        folded = unicodedata.normalize("NFC", character.casefold())
        if any(map(str.isascii, folded)):
            assert Search(f"<{folded}>").may_be_in(f"<{character}>".encode()), character
