from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from teaqueue.core import unique
from teaqueue.core.unique import DigestSet

batches = st.lists(st.integers(0, 30).map(b"%d".__mod__), max_size=8)


@given(st.lists(st.tuples(batches, batches, st.booleans()), max_size=6), st.integers(0, 12))
def test_a_digest_set_answers_like_a_set_before_and_after_it_sorts(steps, searches):
    digests, model = DigestSet(), set()
    with mock.patch.object(unique, "_SEARCHES_BEFORE_SORTING", searches):
        for added, asked, is_adding in steps:
            digests.update(added)
            model.update(added)
            assert digests.lacks(asked) == [key not in model for key in asked]
            if is_adding:
                assert digests.add_new(asked) == [
                    key not in {*model, *asked[:index]} for index, key in enumerate(asked)
                ]
                model.update(asked)
