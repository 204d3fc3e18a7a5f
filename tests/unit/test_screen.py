"""Output, as a terminal would leave it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teaqueue.dashboard.screen import as_on_a_terminal


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("10%\r20%\r", "20%"),
        ("a long row\rshort", "shortg row"),
        ("a long row\r\x1b[Kshort\r\nnext\r\n", "short\nnext"),
        ("one 1\ntwo 1\n\x1b[2Aone 2\n\x1b[2Ktwo 2\n", "one 2\ntwo 2"),
        ("ab\bc\td", "ac      d"),
        ("\x1b[?25l\x1b]0;title\a\x1b(Bplain\a", "plain"),
        (
            "\x1b[1;31mred\nstill\x1b[0m no",
            '<span class="ink1 bold">red</span>\n<span class="ink1 bold">still</span> no',
        ),
        ("\x1b[38;2;0;170;0mgreen\x1b[39m no", '<span class="ink2">green</span> no'),
        ("\x1b]8;;javascript:x\x1b\\<b>\x1b]8;;\x1b\\", "&lt;b&gt;"),
        ("caf\udce9\0", "caf\\xe9\\x00"),
    ],
)
def test_it_reads_so(output, shown):
    assert as_on_a_terminal(output) == shown


def test_output_that_was_cut_inside_a_code_starts_with_a_whole_row():
    assert as_on_a_terminal("2;5m10%\r20%", is_cut=True) == "20%"


@given(
    st.lists(
        st.sampled_from(
            [*'\x1b[];0123458mKJAGCD\r\n\t\b<>"&x:', "\x1b[", "\x1b[38;5;", "\x1b[48;2;", "99999"]
        )
    )
)
def test_no_output_makes_markup_of_its_own_or_a_huge_page(pieces):
    html = as_on_a_terminal(output := "".join(pieces))
    text = re.sub(r'<span class="[a-z0-9 ]+">|</span>', "", html)
    assert not set(text) & set('<>"\x1b') and len(text) <= 200 * len(output)
