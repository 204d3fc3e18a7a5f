"""One eventful day, cut off at each of its writes in turn."""

import pytest

from teaqueue.core.lines import key_of
from tests.simulation.rig import QUEUE
from tests.simulation.story import Story
from tests.support.folder import LONG


def seeds_for(write):
    """They decide what a power cut keeps. Neighbouring writes are alike, so each gets others."""
    return range(write, write + (20 if LONG else 1))


def live_a_day(story):
    def work(times):
        for _ in range(times):
            story.start()
            for client in story.rig.clients:
                story.finish(client, 0, "done")
            story.wait(0.6)

    work(1)
    story.compact()
    work(1)
    story.verb("add", b"added")
    story.start()
    story.delete(b"one", in_place=True)
    work(1)
    story.rotate_results(in_place=False)
    story.verb("tidy")
    story.start()
    story.append(b"one")
    story.append(b"two")
    work(1)
    story.verb("add", b"first", front=True)
    work(1)
    story.stop()
    story.start()
    story.append(b"three")


def live_an_evening(story):
    """With an editor open, a writer in the way, and the state folder deleted."""
    story.start()
    story.open_editor()
    story.finish(story.rig.clients[1], 0, "done")
    story.wait(0.6)
    for verb, line in (("cancel", b"line 7"), ("add", b"added"), ("tidy", None)):
        story.start()
        story.verb(verb, line)
    story.start()
    story.wait(0.6)
    story.save_old_buffer(in_place=False)
    for _ in range(2):
        story.start()
        story.wait(0.6)
    story.refill_beside_an_add(b"beside", 0.5)
    for _ in range(2):
        story.start()
        story.wait(0.6)
    story.delete_state()
    story.stop()


def new_story(seed, is_linux, has_links=True):
    return Story(
        [b"one", b"two", b"two", b"three", *(b"line %d" % number for number in range(8))],
        seed,
        is_linux,
        has_links=has_links,
    )


def writes_in_a_day(is_linux):
    live_a_day(story := new_story(0, is_linux))
    assert story.disk.writes > 80
    return story.disk.writes


@pytest.mark.parametrize("is_linux", [True, False])
@pytest.mark.parametrize("fault", ["kill", "power cut", "kill, then power cut"])
def test_a_crash_at_any_write_loses_and_repeats_nothing(fault, is_linux):
    for write in range(writes_in_a_day(is_linux)):
        for seed in seeds_for(write) if fault != "kill" else [0]:
            story = new_story(seed, is_linux)
            story.disk.fuse, story.cuts_power = write, fault == "power cut"
            if fault == "kill, then power cut":
                cut_again_during_recovery(story, seed)
            live_a_day(story)
            story.conclude()


@pytest.mark.parametrize(("is_linux", "has_links"), [(True, True), (False, True), (False, False)])
@pytest.mark.parametrize("cuts_power", [False, True])
def test_a_crash_at_any_write_beside_other_programs_loses_and_repeats_nothing(
    cuts_power, is_linux, has_links
):
    live_an_evening(whole := new_story(0, is_linux, has_links))
    assert all(any(text in said for said in whole.rig.messages) for text in ("older than", "was deleted"))
    for write in range(whole.disk.writes):
        for seed in seeds_for(write) if cuts_power else [0]:
            story = new_story(seed, is_linux, has_links)
            story.disk.fuse, story.cuts_power = write, cuts_power
            live_an_evening(story)
            story.conclude()


def add_a_stream(story):
    """Beside a client, and once just after the same line has finished and been deleted."""
    for number in range(8):
        story.start()
        story.verb("add", b"%d " % number + b"x" * 90)
        story.finish(story.rig.clients[1], 0, "done")
    story.wait(0.6)
    story.delete(b"one", in_place=False)
    story.in_doubt.clear()
    story.verb("add", b"one")
    story.crash(cuts_power=True)


@pytest.mark.parametrize("cuts_power", [False, True])
def test_a_crash_at_any_write_of_adds_from_this_host_loses_and_repeats_nothing(cuts_power):
    add_a_stream(whole := new_story(0, is_linux=True).with_local_callers())
    for write in range(whole.disk.writes + 1):
        for seed in seeds_for(write) if cuts_power else [0]:
            story = new_story(seed, is_linux=True).with_local_callers()
            story.disk.fuse, story.cuts_power = write, cuts_power
            add_a_stream(story)
            story.conclude()


def cut_again_during_recovery(story, seed):
    crash = story.crash

    def crash_twice(cuts_power):
        crash(cuts_power)
        story.crash, story.cuts_power, story.disk.fuse = crash, True, 2 + seed * 3 % 13

    story.crash = crash_twice


def ready_to_rewrite(seed, is_linux, has_links):
    story = new_story(seed, is_linux, has_links)
    story.start()
    story.finish(story.rig.clients[1], 0, "done")
    story.wait(1)
    return story


@pytest.mark.parametrize(("is_linux", "has_links"), [(True, True), (False, True), (False, False)])
@pytest.mark.parametrize("writer", ["append", "save", "save in place", "append to the file as it was"])
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_line_that_arrives_at_any_step_of_a_rewrite_survives(writer, is_linux, has_links, is_killed):
    undisturbed = ready_to_rewrite(0, is_linux, has_links)
    before = undisturbed.disk.writes
    undisturbed.verb("tidy")
    steps, arrivals = undisturbed.disk.writes - before, 0
    for step in range(steps):
        for later in range(12) if is_killed else [None]:
            story = ready_to_rewrite(step, is_linux, has_links)
            disk, opened = story.disk, story.disk.files[QUEUE]

            def intrude(story=story, disk=disk, opened=opened, later=later):
                if writer == "append to the file as it was":
                    disk.user_writes(opened, opened.data + b"late\n")
                elif QUEUE in disk.files or (writer == "append" and has_links):
                    disk.user_saves(QUEUE, disk.content(QUEUE) + b"late\n", in_place=writer != "save")
                else:  # The file is moved aside. An editor cannot read it, and only a link could spare a new one.
                    return
                story.owed[key_of(b"late")] += 1
                disk.fuse = later

            disk.intrusion = (step, intrude)
            story.verb("tidy")
            assert disk.intrusion is None, "the rewrite was over before the line arrived"
            arrivals += story.owed[b"late"] and not later
            story.conclude()
    assert steps > 12 and arrivals >= steps - 2
