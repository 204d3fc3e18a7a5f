"""get by id, and settings that pass from server to server."""

import contextlib

import pytest

from teaqueue.engine.settings import Settings
from teaqueue.protocol.items import Found
from teaqueue.protocol.work import Facts
from tests.simulation.disk import Crash
from tests.simulation.rig import RESULTS, Rig, value_of

LINE, KEY = b"mail #tq: id=k meta.user=ann retries=1", b"mail #tq: id=k"


def get(rig, line_id="k"):
    return Found.read(rig.ask("get", id=line_id))


@pytest.mark.parametrize("has_server", [True, False])
def test_an_item_is_followed_from_its_add_to_its_result_and_past_the_rewrite(has_server):
    rig, seen = Rig(results=RESULTS, backoff=10).start(), []

    def look():
        rig.turn(0.05)
        if not has_server:
            rig.kill()
        seen.append(get(rig))
        rig.restart()

    assert get(rig).state is None
    rig.ask("add", LINE)
    added_at = rig.now
    look()
    client = rig.client()
    look()
    client.finish("failed", stderr=b"no route\n")
    look()
    rig.wait(13)
    rig.drain(client)
    look()
    rig.ask("tidy")
    look()
    steps = [("waiting", 0), ("running", 1), ("delayed", 1), ("done", 2), ("done", 2)]
    assert [(found.state, found.attempts) for found in seen] == steps
    assert {(found.body, found.added_at) for found in seen} == {(LINE, added_at)}
    assert seen[2].last["reason"] == "no route" and seen[2].ended_at is None
    assert seen[4].last["value"].encode() == value_of(KEY) and seen[4].ended_at > added_at + 10


@pytest.mark.parametrize("outcome", ["done", "failed"])
def test_a_line_that_is_added_again_shows_nothing_of_its_earlier_run(outcome):
    rig = Rig().start()
    rig.ask("add", KEY)
    client = rig.client()
    client.finish(outcome, stderr=b"first")
    assert get(rig).state == outcome
    rig.ask("pause")
    rig.wait(1)
    rig.ask("add", KEY)
    assert (get(rig).state, get(rig).attempts, get(rig).last) == ("waiting", 0, None)


@pytest.mark.parametrize("no_history", [False, True])
def test_get_agrees_with_edits_and_verbs(no_history):
    rig = Rig(b"a #tq: id=done\n", no_history=no_history).start()
    rig.client().finish()
    rig.ask("pause")
    rig.ask("add", *(b"x #tq: id=%b" % name for name in (b"cancelled", b"deleted", b"held", b"'it s'")))
    rig.ask("cancel", ids=["cancelled"])
    rig.save(b"x #tq: hold id=held", b"x #tq: id='it s'", b"typed #tq: id=delayed at=2099-01-01")
    rig.wait(1)
    states = {
        name: get(rig, name).state
        for name in ("done", "cancelled", "held", "delayed", "it s", "deleted", "it")
    }
    assert list(states.values()) == [
        "done",
        "cancelled",
        "held",
        "delayed",
        "waiting",
        None if no_history else "cancelled",
        None,
    ]
    rig.ask("redo", ids=["done"])
    assert get(rig, "done").state == "waiting"


@pytest.mark.parametrize("no_history", [False, True])
def test_a_done_item_has_its_result_after_a_power_cut_at_any_write(no_history):
    for fuse in range(25):
        rig = Rig(seed=fuse, results=RESULTS, no_history=no_history).start()
        rig.ask("add", LINE)
        client, rig.disk.fuse = rig.client(), fuse
        with contextlib.suppress(Crash):
            rig.drain(client)
            rig.ask("tidy")
        rig.disk.fuse = None
        rig.disk.cut_power()
        rig.restart()
        rig.drain(client)
        assert (get(rig).state, get(rig).last["value"].encode()) == ("done", value_of(KEY))


def test_a_result_that_follows_a_rotation_is_found_and_one_that_went_with_it_says_so():
    rig = Rig(b"x #tq: id=old\n" + KEY + b"\n", results=RESULTS).start()
    (client := rig.client()).finish()
    rig.wait(0.1)
    rig.disk.user_removes(RESULTS)
    rig.drain(client)
    assert get(rig).last["value"].encode() == value_of(KEY) and get(rig, "old").last["is_output_dropped"]


def restart_with(rig, **settings):
    rig.settings = Settings(**settings)
    rig.restart()
    return rig.engine.settings.rate, rig.engine.settings.retries


def test_a_successor_keeps_the_settings_in_force_and_a_fresh_start_does_not():
    rig = Rig(b"a\n", rate="5/s", retries=3, is_endless=True).start()
    rig.client().finish("failed", facts=Facts(is_final=True))
    assert rig.ask("configure", settings={"rate": 2.0, "retries": 3}).fields["changes"] == {
        "rate": [5.0, 2.0]
    }
    assert restart_with(rig, rate="5/s", takes_over=True) == (2.0, 3)
    rig.stop()
    assert restart_with(rig, retries=1, is_endless=True) == (2.0, 1)
    rig.stop()
    rig.now += 31
    assert restart_with(rig, is_endless=True) == (None, 0)


@pytest.mark.parametrize(
    ("settings", "runs"),
    [({"is_endless": True}, 1), ({"forget": True}, 1), ({"takes_over": True}, 1), ({}, 2)],
)
def test_a_restart_reruns_failed_lines_unless_the_queue_is_endless(settings, runs):
    rig = Rig(b"a\n").start()
    rig.client().finish("failed")
    restart_with(rig, **settings)
    assert len(rig.starts) == runs


def test_changed_settings_apply_at_once_and_a_refused_change_applies_none():
    rig = Rig(
        b"".join(b"http://site%d/%d\n" % (number % 2, number) for number in range(8)), at_once=1
    ).start()
    client = rig.client(8)
    for settings in (
        {"at_once": 3, "trim": True},
        {"at_once": 3, "per": "host"},
        {"at_once": -1},
        {"oops": 1},
    ):
        assert rig.ask("configure", settings=settings).kind == "error"
    rig.turn()
    assert len(client.running) == 1
    rig.ask("configure", settings={"at_once": 2, "per": "{host}", "results": RESULTS})
    rig.turn()
    assert len(client.running) == 4
    rig.drain(client)
    rig.drain(client)
    assert len(rig.rows()) == 7
