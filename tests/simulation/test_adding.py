"""Adds that share a write, and what a power cut just after an add leaves."""

from collections import Counter

import pytest

from teaqueue.api.composing import add_request
from tests.simulation.disk import Crash, FakeDisk
from tests.simulation.rig import QUEUE, Inbox, Rig
from tests.simulation.story import Story


def together(rig, *requests):
    inboxes = [Inbox() for _ in requests]
    for inbox, request in zip(inboxes, requests, strict=True):
        inbox.is_local = rig.has_local_callers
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


def local_rig(content, seed=0):
    """Past its first add, which announces those that follow."""
    rig = Rig(content, seed).start()
    rig.has_local_callers = rig.disk.has_whole_sectors = True
    together(rig, *adds(b"first\n"))
    return rig


@pytest.mark.parametrize(("length", "syncs"), [(505, 1), (506, 2)])
def test_an_add_from_this_host_takes_one_sync_unless_it_could_be_torn(length, syncs, monkeypatch):
    rig, synced, sync = local_rig(b""), [], FakeDisk._sync
    monkeypatch.setattr(FakeDisk, "_sync", lambda *given: synced.append(sync(*given)))
    together(rig, *adds(b"x" * length + b"\n"))
    assert len(synced) == syncs
    rig.disk.cut_power()
    assert rig.lines(QUEUE) == [b"first", b"x" * length]


@pytest.mark.parametrize("has_finished", [False, True])
def test_a_line_that_is_deleted_and_added_again_runs_again_after_a_power_cut(has_finished):
    for seed in range(10):
        rig = local_rig(b"a\nb #tq: hold\n", seed)
        client = rig.client()
        client.window = 0
        if has_finished:
            client.finish()
        rig.wait(1)
        rig.save(b"b #tq: hold", b"first")
        together(rig, *adds(b"a\n"))
        rig.disk.cut_power()
        client.window = 1
        rig.restart()
        rig.drain(client)
        rig.drain(client)
        assert rig.started().count(b"a") == 2


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"first\n\0\0\0", b"first\n"),
        (bytes(3), b""),
        (b"from find\0", b"from find\0"),
        ("a\n".encode("utf-16-le"), "a\n".encode("utf-16-le")),
    ],
)
def test_only_zeros_in_place_of_an_add_are_removed(content, expected):
    rig = local_rig(b"")
    rig.disk.cut_power()
    rig.kill()
    rig.disk.user_saves(QUEUE, content, in_place=True)
    rig.ask("pause")
    assert rig.disk.content(QUEUE) == expected


def with_a_finished_line(seed=0):
    rig = local_rig(b"a\nb #tq: hold\n", seed)
    client = rig.client()
    rig.drain(client)
    client.window = 0
    client.report()
    rig.wait(1)
    return rig, client


def runs_of(line, rig, client):
    client.window = 1
    for _ in range(2):
        rig.wait(2)
        rig.drain(client)
    return rig.started().count(line)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_finished_twin_may_be_deleted_the_moment_that_an_add_is_confirmed(in_place):
    rig, client = with_a_finished_line()
    caller = Inbox()
    caller.is_local, caller.send = True, lambda _: rig.save(*rig.lines(QUEUE)[1:], in_place=in_place)
    rig.requests.gather(caller, *adds(b"a\n"))
    rig.requests.write_gathered()
    assert runs_of(b"a", rig, client) == 2


@pytest.mark.parametrize("is_served", [False, True])
def test_a_finished_twin_may_be_deleted_after_an_add_and_a_power_cut(is_served):
    for seed in range(20):
        rig, client = with_a_finished_line(seed)
        if not is_served:
            rig.kill()
        rig.ask("add", b"a", request="again")
        rig.disk.cut_power()
        rig.kill()
        rig.save(*rig.lines(QUEUE)[1:])
        rig.restart()
        assert runs_of(b"a", rig, client) == 2


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_finished_twin_may_be_deleted_at_any_write_after_the_new_copy_is_in(is_killed):
    deletions = 0
    for write in range(12):
        rig, client = with_a_finished_line()
        requests, whole = adds(b"a\n"), [*rig.lines(QUEUE), b"a"]

        def delete(rig=rig, whole=whole):
            if rig.lines(QUEUE) == whole:
                rig.save(*whole[1:])
            if is_killed:
                raise Crash

        rig.disk.intrusion = (write, delete)
        try:
            together(rig, *requests)
        except Crash:
            rig.restart()
            together(rig, *requests)
        rig.disk.intrusion = None
        deletions += rig.lines(QUEUE)[0] != b"a"
        assert runs_of(b"a", rig, client) >= 2
    assert deletions >= 2


@pytest.mark.parametrize("how", ["listed", "deferred"])
def test_a_twin_that_no_plain_add_put_in_survives_a_power_cut_and_that_deletion(how):
    for seed in range(10):
        rig = Rig(b"a\nb #tq: hold\n" + b"a\n" * (how == "listed"), seed).start()
        client = rig.client()
        client.window = 0
        client.finish()
        rig.wait(1)
        if how == "deferred":
            rig.disk.files[QUEUE].writers.append(False)
            together(rig, *adds(b"a\n"))
            rig.disk.files[QUEUE].writers.clear()
            rig.wait(1)
        rig.disk.cut_power()
        rig.kill()
        rig.save(b"b #tq: hold", b"a")
        rig.restart()
        assert runs_of(b"a", rig, client) == 2


@pytest.mark.parametrize("writes", range(4))
def test_an_edit_of_the_same_size_during_an_add_is_noticed(writes):
    rig, client = with_a_finished_line()
    file = rig.disk.files[QUEUE]
    rig.disk.intrusion = (writes, lambda: rig.disk.user_writes(file, b"c" + file.data[1:]))
    together(rig, *adds(b"x\n"))
    assert rig.disk.intrusion is None and runs_of(b"c", rig, client) == 1


def test_a_hint_is_not_believed_for_a_line_that_an_edit_has_put_in_its_place():
    rig, caller, replies = Rig(b"first #tq: hold\n").start(), Inbox(), []
    caller.send = lambda reply: (
        replies.append(reply),
        rig.save(b"first #tq: hold", b"y", b"x #tq: hold", in_place=True),
    )
    rig.requests.gather(caller, *adds(b"x #tq: hold\n"))
    rig.requests.write_gathered()
    rig.drain(rig.client())
    assert rig.started() == [b"y"]
    assert rig.ask("state", b"x", hint=replies[0].fields["hint"]).fields["state"] == "held"


def test_each_caller_gets_the_answer_that_it_would_get_alone():
    rig = Rig(b"old #tq: id=x\n").start()
    one, two, held, named, bad = adds(b"a\n", b"b\nc\n", b"d #tq: hold\n", b"new #tq: id=x\n", b"\0\n")
    replies = together(rig, two, held, one)
    assert [reply.fields["added"] for reply in replies] == [2, 1, 1]
    assert [reply.fields["hint"][1] for reply in replies[1:]] == [3, 4]
    (again,) = adds(b"e\n")
    replies = together(rig, one, again, again, bad, named, add_request(b"e\n", front=False, unique=True))
    assert [reply.kind for reply in replies] == ["ok", "ok", "ok", "error", "ok", "ok"]
    assert rig.lines(QUEUE) == [b"new #tq: id=x", b"b", b"c", b"d #tq: hold", b"a", b"e"]


@pytest.mark.parametrize("writes_until_full", [0, 1])
def test_a_full_disk_refuses_all_who_share_the_write(writes_until_full):
    rig = Rig(b"first\n").start()
    rig.disk.intrusion = (writes_until_full, lambda: setattr(rig.disk, "is_full", True))
    assert [reply.kind for reply in together(rig, *adds(b"a" * 99 + b"\n", b"b\n"))] == ["error", "error"]
    assert rig.disk.content(QUEUE) == b"first\n"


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


def test_an_add_that_is_sent_again_after_a_kill_and_an_edit_goes_in_once():
    rig, requests = Rig(b"first\n").start(), adds(b"added\n")
    together(rig, *requests)
    rig.kill()
    rig.save(b"added")
    rig.restart()
    together(rig, *requests)
    assert rig.lines(QUEUE) == [b"added"]


@pytest.mark.parametrize("before", [b"", b"a #tq: hold"])
def test_an_item_is_done_when_its_add_is_sent_again_or_skipped(before):
    rig, requests = Rig(before).start(), adds(b"a\n")
    replies = together(rig, *requests)
    rig.drain(rig.client())
    replies += together(rig, *requests, add_request(b"a\n", front=False, unique=True))
    for is_rewritten in (False, True) if not before else [False]:
        if is_rewritten:
            rig.ask("tidy")
        for reply in replies:
            place = {name: reply.fields[name] for name in ("hint", "log_offset")}
            assert rig.ask("state", b"a", **place).fields["state"] == "done"


def test_zeros_in_place_of_the_newline_before_an_add_are_removed():
    rig, requests = Rig(b"first").start(), adds(b"added\n")
    rig.disk.fuse = 3  # The line is written, and not yet synced.
    with pytest.raises(Crash):
        together(rig, *requests)
    rig.disk.fuse = None
    rig.disk.user_saves(QUEUE, b"first" + bytes(7), in_place=True)
    rig.restart()
    together(rig, *requests)
    assert rig.disk.content(QUEUE) == b"first\nadded\n"


def test_an_add_survives_an_unseen_refill_that_pauses_where_our_own_file_ended():
    story = Story([b"old"], seed=0, is_linux=False)
    story.verb("pause")
    story.start()
    story.wait(3)
    for line in (b"a", b"grown"):
        story.verb("add", line)
    assert story.rig.lines(QUEUE) == [b"old", b"a", b"grown"]
    story.refill_beside_an_add(b"beside", 0.5)
    story.conclude()


@pytest.mark.parametrize("pauses_at", [6, 10])
def test_an_add_survives_an_unseen_refill_that_pauses_among_lines_which_others_appended(pauses_at):
    story = Story([b"old"], seed=0, is_linux=False)
    story.verb("pause")
    story.start()
    story.wait(3)
    story.verb("add", b"a")
    for line in (b"one", b"two"):
        story.append(line)
    story.refill_beside_an_add(b"beside", pauses_at / 14 + 0.01)
    story.conclude()
