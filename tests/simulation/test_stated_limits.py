"""The limits that only a fake clock, or the engine's own parts, can reach quickly."""

import pytest

from teaqueue.core.ledger import Ledger
from teaqueue.protocol.frames import MAX_HEAD_BYTES, Decoder, ProtocolError
from tests.simulation.rig import DONE, Rig


@pytest.mark.parametrize(("days", "done"), [(29, [b"a"]), (31, [])])
def test_a_late_result_counts_for_thirty_days(days, done):
    rig = Rig(b"a\n").start()
    slow = rig.client(window=1)
    slow.disconnect("silent")
    slow.window = 0
    slow.finish()
    rig.stop()
    rig.now += days * 86400
    rig.restart()
    rig.turn(0.1)
    assert rig.lines(DONE) == done and not slow.unacknowledged


def test_a_message_is_refused_as_soon_as_its_json_is_over_the_limit():
    decoder = Decoder()
    assert not list(decoder.feed(b" " * MAX_HEAD_BYTES))
    with pytest.raises(ProtocolError, match="over 32 MiB"):
        list(decoder.feed(b" "))


def test_only_the_latest_two_million_changes_under_an_editor_are_kept():
    ledger = Ledger()
    for key, count in ((b"oldest", 1), (b"a", 1_000_000), (b"b", 999_999)):
        ledger.add_change([key] * count, ends=[count, count])
    assert ledger.overtaken_keys == {b"oldest", b"a", b"b"}
    ledger.add_change([b"c"], ends=[1, 1])
    assert ledger.overtaken_keys == {b"a", b"b", b"c"}
