from collections import Counter
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from teaqueue.core import counting
from teaqueue.core.counting import pay
from teaqueue.core.joined import join_lines
from teaqueue.core.lines import key_of
from teaqueue.core.marks import DONE
from teaqueue.core.sheet import Sheet

RANKS = {b" #tq: priority=9": 0, b"": 1, b" #tq: at=2999-01-01": 2, b" #tq: hold": 3}
keys = st.sampled_from([b"a", b"b", b"c", b"d"])


class Blocks:
    def __init__(self, lines, size):
        self.lines, self.size = lines, size

    def lines_around(self, position):
        start = position - position % self.size
        return start, self.lines[start : start + self.size]


@given(
    st.lists(st.tuples(keys, st.sampled_from(list(RANKS))), min_size=1),
    st.lists(st.lists(keys, max_size=4)),
    st.integers(1, 5),
    st.fixed_dictionaries(
        {
            "_LEAD": st.integers(0, 6),
            "_OUT_OF_STEP": st.integers(1, 20),
            "_MOST_KEYS": st.integers(0, 4),
            "_LEAST_ROUND": st.integers(1, 9),
        }
    ),
)
def test_entries_pay_for_copies_in_the_order_that_they_run(copies, batches, block_size, limits):
    lines = [text + options for text, options in copies]
    sheet = Sheet(Blocks(lines, block_size), trim=False)
    sheet.extend(join_lines(lines), len(lines), now=0)
    credit, expected = Counter(key for batch in batches for key in batch), set()
    for position in sorted(range(len(lines)), key=lambda position: RANKS[copies[position][1]]):
        if credit[key_of(lines[position])]:
            credit[key_of(lines[position])] -= 1
            expected.add(position)
    with mock.patch.multiple(counting, **limits):
        assert dict(pay(sheet, lambda: batches, DONE)) == +credit
    assert {position for position, mark in enumerate(sheet.marks) if mark == DONE} == expected
    assert sheet.totals == [sheet.marks.count(mark) for mark in range(len(sheet.totals))]
