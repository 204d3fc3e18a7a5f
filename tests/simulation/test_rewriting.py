"""Rewrites that meet saves, or cannot be made."""

import pytest

from teaqueue.engine.saves import Saves
from teaqueue.engine.serving import ServingEngine
from teaqueue.errors import Busy
from teaqueue.storage.last_seen import LastSeen
from teaqueue.storage.queue_file import QueueFile
from tests.simulation.rig import DONE, QUEUE, NoRivals, Rig


def test_a_save_that_lands_in_the_replaced_file_is_carried_over_after_a_long_stop():
    rig = Rig(b"a\nb\n").start()
    rig.client().finish()
    replaced = rig.disk.files[QUEUE]
    rig.ask("tidy")
    rig.disk.user_writes(replaced, b"new\nb\n")
    rig.now += 60
    rig.restart()
    assert rig.lines(QUEUE) == [b"b", b"new"]


def test_forget_does_not_keep_trying_a_rewrite_that_cannot_work():
    rig = Rig(b"".join(b"%d\n" % number for number in range(10_000)), forget=True).start()
    tries = []

    def refuse(*_):
        tries.append(rig.now)
        raise OSError(16, "Device or resource busy")

    rig.disk.exchange = refuse
    rig.drain(rig.client(10_000))
    rig.wait(100)
    assert len(tries) == 2 and sum("--forget" in message for message in rig.messages) == 1


def test_a_rewrite_that_gives_the_same_bytes_still_takes_effect():
    rig = Rig(b"a\n").start()
    assert rig.ask("front", b"a").fields == {"count": 1}
    client = rig.client()
    rig.drain(client)
    assert rig.ask("add", b"a", front=True).kind == "ok"
    rig.restart()
    rig.drain(client)
    assert rig.lines(DONE) == [b"a", b"a"]


def test_a_start_while_an_editor_has_the_file_moved_away_is_worth_trying_again():
    rig = Rig(b"a\n")
    rig.disk.user_removes(QUEUE)
    engine = ServingEngine(rig.world, rig.paths, rig.settings, NoRivals())
    with pytest.raises(Busy):
        engine.start_run()
    rig.save(b"a")
    engine.start_run()
    assert engine.counts()["waiting"] == 1


@pytest.mark.parametrize(("lines", "in_place"), [([b"a"], False), ([b"b", b"a"], True)])
def test_an_old_buffer_that_only_restores_the_last_lines_repeats_none(lines, in_place):
    rig = Rig(b"held #tq: hold\n" + b"".join(line + b"\n" for line in lines)).start()
    buffer, rig.has_editor = rig.lines(QUEUE), True
    client = rig.client(2)
    for line in reversed(lines):
        rig.wait(0.6)
        client.finish(only=line)
        rig.ask("tidy")
    assert rig.lines(QUEUE) == buffer[:1]
    rig.save(*buffer, in_place=in_place)
    rig.wait(3)
    assert len(rig.starts) == len(lines)


def test_an_old_buffer_repeats_nothing_where_a_twin_hides_that_the_end_was_cut():
    rig = Rig(b"a\nb\na\n").start()
    buffer, rig.has_editor = rig.lines(QUEUE), True
    client = rig.client(2)
    client.finish()
    rig.wait(0.6)
    rig.ask("tidy")
    assert rig.lines(QUEUE) == [b"a"]
    rig.save(*buffer, in_place=True)
    rig.wait(3)
    rig.drain(client)
    assert rig.started() == [b"a", b"b", b"a"]


@pytest.mark.parametrize(("owner", "name"), [(QueueFile, "scan"), (LastSeen, "deleted_from")])
def test_a_save_in_place_that_goes_on_while_the_server_is_held_up_repeats_nothing(owner, name, monkeypatch):
    rig = Rig(b"a\nb\nc\n").start()
    rig.drain(client := rig.client())
    rig.wait(0.6)
    file, real = rig.disk.files[QUEUE], getattr(owner, name)

    def held_up(*given):
        monkeypatch.undo()
        if owner is LastSeen:  # The next save has just begun.
            rig.disk.user_writes(file, b"c\n")
            file.writers.append(False)
        result = real(*given)
        rig.now += 40
        rig.disk.user_writes(file, b"c\na\nb\n")
        file.writers.clear()
        return result

    monkeypatch.setattr(owner, name, held_up)
    rig.disk.user_writes(file, b"c\nb\na\n" if owner is LastSeen else b"c\n")
    rig.wait(3)
    rig.drain(client)
    assert rig.started() == [b"a", b"b", b"c"]


def test_an_old_buffer_saved_over_a_file_that_two_rewrites_emptied_repeats_nothing():
    rig = Rig(b"a\nb\nc\n", is_linux=False).start()
    client = rig.client(3)
    rig.has_editor = True
    for lines in ([b"a", b"b"], [b"c"]):
        for line in lines:
            client.finish(only=line)
        rig.wait(0.6)
        rig.ask("tidy")
    assert rig.lines(QUEUE) == []
    rig.save(b"a", b"b", b"c", in_place=True)
    rig.wait(3)
    assert [key for _, key in rig.starts] == [b"a", b"b", b"c"]


def test_an_old_buffer_that_is_saved_while_our_own_rewrite_is_read_back_is_recognised(monkeypatch):
    rig = Rig(b"a\nb\nc #tq: hold\n").start()
    rig.has_editor, client, buffer, judge = True, rig.client(), rig.lines(QUEUE), Saves._judge
    rig.drain(client)

    def save_meanwhile(saves, board):
        monkeypatch.undo()
        rig.save(*buffer, in_place=True)
        return judge(saves, board)

    monkeypatch.setattr(Saves, "_judge", save_meanwhile)
    rig.ask("tidy")
    rig.wait(3)
    rig.drain(client)
    assert rig.lines(QUEUE) == buffer and rig.started() == [b"a", b"b"]
