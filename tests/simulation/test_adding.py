"""Adds that share a write, and what a power cut just after an add leaves."""

from collections import Counter

import pytest

from teaqueue.api.composing import add_request
from tests.simulation.disk import Crash, FakeDisk
from tests.simulation.rig import QUEUE, Inbox, Rig


def together(rig, *requests):
    inboxes = [Inbox() for _ in requests]
    for inbox, request in zip(inboxes, requests, strict=True):
        rig.requests.gather(inbox, request)
    rig.requests.write_gathered()
    return [reply for (reply,) in inboxes]


def adds(*bodies):
    return [add_request(body, front=False, unique=False) for body in bodies]


@pytest.mark.parametrize(("callers", "syncs"), [(1, 2), (50, 3)])
def test_adds_that_arrive_together_share_their_syncs(callers, syncs, monkeypatch):
    rig, synced, sync = Rig(b"first\n").start(), [], FakeDisk._sync
    monkeypatch.setattr(FakeDisk, "_sync", lambda *given: synced.append(sync(*given)))
    lines = [b"%d" % number for number in range(callers)]
    replies = together(rig, *adds(*(line + b"\n" for line in lines)))
    assert [reply.lines()[0] for reply in replies] == lines
    assert len(synced) == syncs
    rig.disk.cut_power()
    assert rig.lines(QUEUE) == [b"first", *lines]


def test_each_caller_gets_the_answer_that_it_would_get_alone():
    rig = Rig(b"old #tq: id=x\n").start()
    one, two, held, named, bad = adds(b"a\n", b"b\nc\n", b"d #tq: hold\n", b"new #tq: id=x\n", b"\0\n")
    replies = together(rig, two, held, one)
    assert [reply.fields["added"] for reply in replies] == [2, 1, 1]
    assert [rig.ask("state", b"?", hint=reply.fields["hint"]).fields["state"] for reply in replies[1:]] == [
        "held",
        "waiting",
    ]
    (again,) = adds(b"e\n")
    replies = together(rig, one, again, again, bad, named, add_request(b"e\n", front=False, unique=True))
    assert [reply.kind for reply in replies] == ["ok", "ok", "ok", "error", "ok", "ok"]
    assert rig.lines(QUEUE) == [b"new #tq: id=x", b"b", b"c", b"d #tq: hold", b"a", b"e"]


def test_a_full_disk_refuses_all_who_share_the_write():
    rig = Rig(b"first\n").start()
    rig.disk.is_full = True
    assert [reply.kind for reply in together(rig, *adds(b"a\n", b"b\n"))] == ["error", "error"]
    assert rig.lines(QUEUE) == [b"first"]


@pytest.mark.parametrize("cuts_power", [False, True])
@pytest.mark.parametrize("bodies", [[b"alone\n"], [b"one\n", b"two\n", b"three\n"]])
def test_adds_that_are_sent_again_after_a_crash_go_in_once(bodies, cuts_power):
    crashes = 0
    for seed in range(10):
        for write in range(10):
            rig, requests = Rig(b"first\n", seed).start(), adds(*bodies)
            rig.disk.fuse = write
            try:
                together(rig, *requests)
            except Crash:
                crashes += 1
            rig.disk.fuse = None
            if cuts_power:
                rig.disk.cut_power()
            rig.restart()
            together(rig, *requests)
            assert Counter(rig.lines(QUEUE)) == Counter([b"first", *(body[:-1] for body in bodies)])
    assert crashes >= 40


@pytest.mark.parametrize("body", [b"a\n", b"a\nb\n"])
@pytest.mark.parametrize("edit", [lambda lines: lines[:-1], lambda lines: lines[::-1]])
def test_an_edit_after_an_add_and_a_power_cut_stands(body, edit):
    for seed in range(10):
        rig = Rig(b"first\n", seed).start()
        together(rig, *adds(body))
        rig.disk.cut_power()
        rig.save(*(edited := edit(rig.lines(QUEUE))))
        rig.restart()
        assert rig.lines(QUEUE) == edited
