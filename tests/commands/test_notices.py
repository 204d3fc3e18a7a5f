"""Words about what would otherwise surprise."""

import re

import pytest


@pytest.mark.parametrize("has_queue_file", [False, True])
def test_a_verb_points_at_this_folders_list(here, make_folder, has_queue_file):
    if has_queue_file:
        here.fill("old")
    here.hold("bad")
    run = here.start("teaqueue", "run", "sh", "-c", 'echo "$0" | ./worker', ":::", "bad")
    here.reaches("started", 1)
    said = here.teaqueue("status", code=0 if has_queue_file else 2).err
    assert here.status("-q", re.search(r"is running.* -q (\S+)", said)[1])["running"] == 1
    assert "A list" not in make_folder("elsewhere").teaqueue("status", code=2).err
    here.release("bad")
    run.ends(1)
    said = here.teaqueue("history", code=0 if has_queue_file else 2).err
    assert ("is unfinished" in said) != has_queue_file


def test_options_in_a_piped_list_are_text(here):
    run = here.teaqueue("run", "echo", "{}", input=b"a #tq: barrier\nb #tq: hold\n")
    assert run.out == "a #tq: barrier\nb #tq: hold\n" and run.err.count("#tq: is part of the line") == 1


@pytest.mark.parametrize(
    ("slots", "notice"), [(1, "To use all: -j2"), (2, None), (4, "4 slots share the 2 values")]
)
def test_slot_values_that_do_not_match_the_slots(here, slots, notice):
    here.fill("a")
    said = here.teaqueue("run", f"-j{slots}", "--slot-var", "GPU=3,5", "cat").err
    assert notice in said if notice else "GPU" not in said


def test_the_command_that_reruns_a_list_keeps_the_newlines_of_a_script(here):
    run = here.teaqueue("run", "--shell", "echo {} >> ran\n[ -e mended ]", ":::", "a", code=1)
    rerun = re.search(r"To rerun them: (.*)", run.err)[1]
    here.shell(rerun, code=1)
    here.shell(f"touch mended; {rerun}")
    assert here.lines("ran") == ["a"] * 3
