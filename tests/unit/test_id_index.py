"""The index of ids gives what a search would, whatever happens to the file or to the index."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teaqueue.core.lines import given_id, split_options
from teaqueue.storage import id_index
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths

IDS = ["a", "ab", "it's", "7"]
WORDS = [
    b"",
    b" #tq: id=a",
    b" #tq: hold id=ab\r",
    b' #tq: id="it\'s"',
    b" #tq: id=7+again-0123456789ab",
    b" #tq: meta.id=a",
]
lines = st.lists(st.sampled_from([b"text id=a" + words + b"\n" for words in WORDS]), max_size=8).map(b"".join)


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.sampled_from(["append", "append", "replace", "damage"]), lines, st.booleans()),
        max_size=6,
    )
)
def test_it_finds_what_a_search_would(tmp_path_factory, steps):
    paths = Paths(tmp_path_factory.mktemp("index") / "queue.txt")
    os.makedirs(paths.state)
    content = b""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(id_index, "_UNINDEXED_BYTES", 30)
        for step, data, is_slow in steps:
            content = data if step == "replace" else content + data
            Disk().create(paths.queue, [content])
            if step == "damage":
                Disk().create(paths.in_state("ids.db"), [b"no database" * 100])
            index = id_index.IdIndex(Disk(paths), paths)
            for line_id in IDS:
                while (
                    found := index.find(
                        line_id, {"queue": id_index.Source(paths.queue)}, lambda slow=is_slow: slow
                    )
                ) is None:
                    pass
                rows = [row for row in content.split(b"\n") if given_id(split_options(row)[1]) == line_id]
                assert [row for _, row in found["queue"]] == rows
                assert all(content.startswith(row, offset) for offset, row in found["queue"])
