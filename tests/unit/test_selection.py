import pytest

from teaqueue.engine.selection import Selection
from teaqueue.errors import Refused
from teaqueue.protocol.requests import Choice


@pytest.mark.parametrize("pattern", ["(((a{1000}){1000}){1000})", "a{999999999}", r"(?:\){500}b){500,}"])
def test_a_pattern_that_would_take_long_to_compile_is_refused(pattern):
    with pytest.raises(Refused, match="repeats"):
        Selection(Choice(match=pattern))


def test_counts_side_by_side_or_as_upper_limits_are_taken():
    selection = Selection(Choice(match="^a{100}b{100}(c{1,999999}){100}$"))
    assert selection.indexes([b"a", b"a" * 100 + b"b" * 100 + b"c" * 100]) == [1]
