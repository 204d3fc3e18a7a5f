"""A damaged journal gives a message and the safe choice."""

from collections import Counter

import pytest

from teaqueue.storage.journal import encode_records
from tests.simulation.rig import QUEUE, Rig

JOURNAL = "/work/.teaqueue/queue.txt/journal"


def crashed_with_a_finished_line_put_back():
    """Believing an old checkpoint, or forgetting what is spent, would now lose `a` or `b`."""
    rig = Rig(b"a\n").start()
    client = rig.client()
    rig.drain(client)
    rig.ask("tidy")
    rig.append(b"b", b"c")
    rig.turn()
    rig.drain(client)
    rig.save(b"c")
    rig.wait(0.1)
    rig.kill()
    rig.append(b"a", b"b")
    return rig, client


def check(damage):
    rig, client = crashed_with_a_finished_line_put_back()
    damage(rig.disk, rig.disk.content(JOURNAL))
    rig.starts.clear()
    rig.restart()
    rig.drain(client)
    rig.stop()
    assert Counter(rig.started()) >= Counter([b"a", b"b"]) and rig.lines(QUEUE) == []
    assert any("damaged" in message for message in rig.messages)


def test_any_changed_byte():
    size = len(crashed_with_a_finished_line_put_back()[0].disk.content(JOURNAL))
    for offset in range(size):
        check(
            lambda disk, data, at=offset: disk.user_saves(
                JOURNAL, data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :], True
            )
        )


def test_a_missing_or_emptied_journal():
    check(lambda disk, _: disk.user_removes(JOURNAL))
    check(lambda disk, _: disk.user_saves(JOURNAL, b"", True))


@pytest.mark.parametrize(("name", "value"), [("seen", [1]), ("log", {"inode": 1}), ("time", "noon")])
def test_a_note_of_the_wrong_type(name, value):
    record = b"".join(encode_records([("note", {"name": name, "value": value}, [])]))
    check(lambda disk, journal: disk.user_saves(JOURNAL, journal + record, in_place=True))
