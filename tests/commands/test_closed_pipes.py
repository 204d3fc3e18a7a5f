"""A reader that goes away never turns unfinished work into exit 0, nor finished work into a failure."""

import os

import pytest


@pytest.fixture
def closed_pipe():
    read_end, write_end = os.pipe()
    os.close(read_end)
    yield write_end
    os.close(write_end)


@pytest.mark.parametrize("flags", ["--exit-when-done", "", "-j2", "--stream", "--group"])
def test_a_client_that_loses_its_reader_says_so_with_its_exit_code(here, flags):
    here.fill(*range(5000))
    here.server()
    worker = "sed -u 's/.*/out\\n&/'" if flags == "--stream" else "cat"
    here.shell(f"teaqueue-client {flags} {worker} | head -1", code=141)
    assert here.status()["failed"] == 0 and here.listed()


@pytest.mark.parametrize(("output", "code"), [("| head -1", 141), ("> /dev/full", 2)])
def test_the_ssh_launcher_that_cannot_print(here, output, code):
    if code == 2 and not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    here.fill("a")
    here.server()
    here.script("ssh", "yes & cat > /dev/null; kill $!")  # Prints until it is told to stop.
    here.shell(f'PATH="$PWD:$PATH" teaqueue launch ssh box -- cat {output}', code=code)


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("list", 0),
        ("list --json", 0),
        ("history", 0),
        ("top --once", 0),
        ("token", 0),
        ("status", 0),
        ("run --dry-run cat", 0),
        ("wait --json", 1),
        ("status --check", 1),
        ("cancel --json absent", 1),
        ("web --port 0", 141),
    ],
)
def test_a_verb_keeps_its_own_exit_code(here, closed_pipe, words, code):
    here.fill("bad")
    here.teaqueue("run", "./worker", code=1)
    here.teaqueue(*words.split(), stdout=closed_pipe, code=code)


def test_events_end_when_their_reader_has(here, closed_pipe):
    here.fill("a")
    here.server()
    events = here.start("teaqueue", "events", stdout=closed_pipe).says("Listening")
    here.client()
    events.ends()


def test_a_restore_of_several_queues_is_not_cut_short(here, closed_pipe):
    for name in ("a.txt", "b.txt"):
        here.fill(f"in {name}", name=name)
    here.teaqueue("backup", "create", "saved.jsonl", "-q", "a.txt", "-q", "b.txt")
    here.shell("rm a.txt b.txt")
    here.teaqueue("backup", "restore", "--json", "saved.jsonl", stdout=closed_pipe)
    assert here.lines("b.txt") == ["in b.txt"]


def test_list_into_head_ends_quietly(here):
    here.fill(*range(300_000))
    listing = here.shell("teaqueue list | head -1; teaqueue list --json | head -1")
    assert listing.out.startswith("0\n{") and listing.err == ""


@pytest.mark.parametrize("slots", [1, 2])
def test_a_closed_pipe_ends_the_run_quietly_with_lines_left(here, slots):
    here.fill(*range(5000))
    run = here.shell(f"teaqueue run -j{slots} cat | head -1", code=141)
    assert run.out.count("\n") == 1 and "To go on" in run.err
    assert here.status()["failed"] == 0
    assert sorted(here.lines() + here.lines("done.txt")) == sorted(map(str, range(5000))) and here.lines()


def test_with_the_pipe_closed_a_run_that_prints_nothing_goes_on(here, closed_pipe):
    here.fill("bad 1", "a", "bad 2", "b")
    here.teaqueue("run", "./worker", code=1, stdout=closed_pipe)
    assert here.lines("done.txt") == ["a", "b"]
