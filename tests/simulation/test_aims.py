"""Verbs that are aimed at one copy of a line, while the file changes under them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.simulation.rig import QUEUE, Rig

with_and_without_a_server = pytest.mark.parametrize("is_served", [True, False], ids=["served", "alone"])


def rig_with(words, is_served=True, **options):
    rig = Rig(b"".join(word.encode() + b"\n" for word in words), **options)
    return rig.start() if is_served else rig


def listed(rig, state="waiting"):
    page = rig.ask("list", states=[state], aims=True)
    return list(zip(page.lines(), page.fields["aims"], strict=True))


def aim(rig, verb, copy, **fields):
    return rig.ask(verb, copy[0], exact=True, aims=[copy[1]], **fields).fields


def text(rig):
    return b"".join(rig.lines(QUEUE)).decode()


@with_and_without_a_server
@settings(max_examples=30)
@given(
    st.text("xy", min_size=1, max_size=9),
    st.lists(
        st.tuples(st.sampled_from(["cancel", "front", "add", "prepend"]), st.integers(0, 8)), max_size=8
    ),
)
def test_an_old_listing_still_tells_twins_apart(is_served, words, steps):
    rig = rig_with(words, is_served)
    copies, model = listed(rig), list(enumerate(words))
    for verb, number in steps:
        own = (number % len(words), words[number % len(words)])
        if verb in ("add", "prepend"):
            rig.ask("add", b"x", front=verb == "prepend")
            model.insert(0 if verb == "prepend" else len(model), (None, "x"))
        else:
            reply = aim(rig, verb, copies[own[0]])
            assert (reply["count"], reply["missed"]) == ((1, []) if own in model else (0, ["gone"]))
            if own in model:
                model.remove(own)
                model[:0] = [own] if verb == "front" else []
        assert text(rig) == "".join(word for _, word in model)


def test_a_copy_that_has_started_or_finished_is_missed_and_its_twin_is_left_alone():
    rig = rig_with("xax")
    first, _, last = listed(rig)
    client = rig.client()
    assert aim(rig, "cancel", first)["missed"] == [] and text(rig) == "xax"
    assert aim(rig, "front", first)["missed"] == ["running"]
    rig.ask("pause")
    client.finish()
    assert aim(rig, "cancel", first, running=True)["missed"] == ["done"]
    rig.ask("tidy")
    assert aim(rig, "cancel", first, running=True)["missed"] == ["gone"]
    assert aim(rig, "cancel", last)["count"] == 1 and text(rig) == "a"


def test_stopping_the_running_copy_leaves_those_that_wait_or_have_failed():
    rig = rig_with("xxx")
    client = rig.client()
    client.finish("failed")
    (running,) = listed(rig, "running")
    assert aim(rig, "cancel", running, running=True)["count"] == 1
    rig.ask("pause")
    client.finish()
    assert len(listed(rig, "failed")) == len(listed(rig)) == 1


@pytest.mark.parametrize(("state", "retries"), [("failed", 0), ("delayed", 1)])
def test_a_twin_does_not_inherit_the_failure_of_a_cancelled_copy(state, retries):
    rig = rig_with("xx", retries=retries, backoff=1000)
    client = rig.client()
    rig.ask("pause")
    client.finish("failed")
    assert aim(rig, "cancel", listed(rig, state)[0])["count"] == 1
    rig.turn()
    assert len(listed(rig)) == 1


@with_and_without_a_server
@pytest.mark.parametrize(("saved", "left"), [("ppxaxbx", "ppxabx"), ("xpaxbx", "xpabx"), ("axb", "ab")])
def test_after_an_edit_the_lines_around_a_copy_tell_which_it_is(is_served, saved, left):
    rig = rig_with("xaxbx", is_served)
    middle = listed(rig)[2]
    rig.save(*(letter.encode() for letter in saved))
    assert aim(rig, "cancel", middle)["count"] == 1 and text(rig) == left


@with_and_without_a_server
def test_beyond_the_trail_an_aim_still_means_one_copy(is_served):
    rig = rig_with(["x", *map(str, range(40)), "x", "end", "x"], is_served)
    copies = listed(rig)
    for copy in copies[1:42]:
        assert aim(rig, "cancel", copy)["count"] == 1
    assert text(rig) == "xendx"


@pytest.mark.parametrize("verb", ["cancel", "front"])
def test_a_request_that_is_sent_again_does_nothing_even_after_a_restart(verb):
    rig = rig_with("ax")
    assert rig.ask(verb, b"x", request="one").fields["count"] == 1
    rig.ask("add", b"x")
    before = text(rig)
    rig.restart()
    assert rig.ask(verb, b"x", request="one").fields == {"count": 0, "repeated": True}
    assert text(rig) == before


def test_retrying_the_failed_lines_leaves_one_that_waits_out_its_backoff_and_happens_once():
    rig = rig_with(["a", "b #tq: retries=1"], backoff=1000)
    client = rig.client(2)
    client.finish("failed")
    assert rig.ask("retry", all=True, only_failed=True, request="one").fields["count"] == 1
    rig.turn()
    client.finish("failed")
    assert rig.ask("retry", all=True, only_failed=True, request="one").fields["count"] == 0
    assert rig.started() == [b"a", b"b", b"a"]


@pytest.mark.parametrize("line", [b"x", b"\xef\xbb\xbfx\r", b"x #tq: hold", b"  x\t #tq: hold"])
@pytest.mark.parametrize("form", [b"%b", b"xx\n%b", b"%b\nxx\n"])
def test_a_line_is_found_by_its_text_however_the_file_has_it(line, form):
    rig = Rig(form % line, trim=line.startswith(b" ")).start()
    rig.wait(2)
    assert rig.ask("cancel", b"x").fields["count"] == 1


@with_and_without_a_server
@pytest.mark.parametrize("how", ["by hand", "beyond the trail"])
def test_when_a_copy_has_gone_its_twin_is_not_taken_for_it(is_served, how):
    rig = rig_with([*"axbcxd", *map(str, range(501))], is_served)
    first = listed(rig)[1]
    if how == "by hand":
        rig.save(*(letter.encode() for letter in "abcxd"))
    else:
        aim(rig, "cancel", first), rig.ask("cancel", match="[0-9]")
    assert aim(rig, "cancel", first)["missed"] == ["gone"] and text(rig) == "abcxd"


@with_and_without_a_server
def test_an_edit_before_a_rewrite_of_ours_does_not_mislead_the_trail(is_served):
    rig = rig_with("xxxbx", is_served)
    last = listed(rig)[-1]
    rig.save(*(letter.encode() for letter in "mnxxxbx"))
    rig.ask("front", b"n")
    assert aim(rig, "cancel", last)["count"] == 1 and text(rig) == "nmxxxb"


def test_a_line_without_a_twin_is_found_wherever_it_has_been_moved():
    rig = rig_with("abcde")
    middle = listed(rig)[2]
    rig.save(*(letter.encode() for letter in "bdace"))
    assert aim(rig, "cancel", middle)["count"] == 1 and text(rig) == "bdae"


def test_what_is_no_aim_is_refused():
    assert aim(rig_with("a"), "cancel", (b"a", "0.99....."))["missed"] == ["gone"]
    assert "not from a listing" in aim(rig_with("a"), "cancel", (b"a", "1.2"))["message"]


@with_and_without_a_server
@settings(max_examples=20)
@given(st.permutations(range(5)), st.integers(1, 5))
def test_lines_that_are_put_back_in_reverse_order_restore_the_file(is_served, order, count):
    rig = rig_with("abcde", is_served)
    copies = listed(rig)
    for number in order[:count]:
        aim(rig, "cancel", copies[number])
    for number in reversed(order[:count]):
        assert rig.ask("put_back", copies[number][0]).fields["count"] == 1
    assert text(rig) == "abcde" and rig.ask("status").fields["cancelled"] == 0
    assert rig.ask("put_back", b"a").fields["count"] == 0


def test_a_line_is_not_put_back_over_one_that_has_taken_its_id():
    rig = rig_with(["old #tq: id=j", "other"])
    rig.ask("cancel", b"old")
    rig.ask("add", b"new #tq: id=j")
    assert "has taken its id" in rig.ask("put_back", b"old #tq: id=j").fields["message"]
    assert rig.lines(QUEUE) == [b"other", b"new #tq: id=j"]
    rig.drain(rig.client())
    assert rig.ask("put_back", b"old #tq: id=j").fields["count"] == 1
