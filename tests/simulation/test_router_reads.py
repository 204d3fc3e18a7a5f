"""How much work the router does for a line, counted and not timed."""

from teaqueue.storage.queue_file import QueueFile
from tests.simulation.rig import Rig


def test_lanes_in_different_blocks_do_not_read_a_block_for_each_line(monkeypatch):
    lines = [b"https://site%d/%0100d" % (site, page) for site in range(8) for page in range(1300)]
    rig = Rig(b"\n".join([*lines, b""]), per="{host}", at_once=1)
    rig.start()
    client = rig.client(8)
    reads, read = [], QueueFile.data
    monkeypatch.setattr(QueueFile, "data", lambda file, block: reads.append(block) or read(file, block))
    for _ in range(100):
        client.finish()
        rig.turn(0.05)
    started = rig.started()
    assert len(started) >= 800 > 10 * len(reads)
    for site in range(8):
        own = [line for line in started if line.startswith(b"https://site%d/" % site)]
        assert own == lines[1300 * site :][: len(own)]
