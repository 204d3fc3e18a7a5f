import pytest
from hypothesis import given
from hypothesis import strategies as st

from teaqueue.storage import blocks, outputs
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths
from tests.simulation.disk import FakeReader, File


@given(st.lists(st.sampled_from([b"\n", b"ab", b"cdefg"])).map(b"".join))
def test_blocks_cover_the_file_and_end_at_line_ends(data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", 4)
        reader = FakeReader(None, File(1, data))
        found = [piece for _, _, piece in blocks.blocks(reader, 0, len(data))]
        assert b"".join(found) == data and all(piece.endswith(b"\n") for piece in found[:-1])
        backwards = [run for start, run in blocks.blocks_backwards(reader) if data.startswith(run, start)]
        assert [line for run in backwards[::-1] for line in run.split(b"\n")[:-1]] == data.split(b"\n")[:-1]


def test_captured_output_stays_under_its_limit_and_keeps_the_newest(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "SEGMENT_BYTES", 1000)
    paths = Paths(tmp_path / "queue.txt")
    Disk().make_folder(paths.state)
    store = outputs.Outputs(Disk(), paths)
    for number in range(500):
        store.add(b"%d" % number, "start", b"\xe9" + b"x" * 100, b"")
        if number % 50 == 49:
            store.flush()
    assert sum(file.stat().st_size for file in tmp_path.rglob("output-*")) <= 1000 * outputs.SEGMENTS
    find = store.finder()
    assert find(b"499", "start")["stdout"] == "\udce9" + "x" * 100 and find(b"0", "start")["stdout"] == ""
