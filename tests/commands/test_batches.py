"""-n: several lines for one process."""

import hashlib
import signal

import pytest

from tests.support.folder import LONG, wait_for
from tests.support.halves import go_on, stop_half_way

# Logs its batch, waits while hold/LINE exists for any of its lines, and fails if one of them is bad.
BATCH = """echo "$*" >> batches; echo "$@"
for line; do while [ -e "hold/$line" ]; do sleep 0.02; done; done
case $* in *bad*) exit 3 ;; esac"""


@pytest.fixture
def worker(here):
    return [here.script("batch", BATCH), "{}"]


@pytest.mark.parametrize("is_served", [False, True], ids=["run", "server and client"])
def test_checksums_are_stopped_and_resumed_and_just_the_unreadable_files_fail(here, is_served):
    count = 100_000 if LONG else 3000
    names = [f"files/{number}" for number in range(count)]
    unreadable = [names[7], names[count // 3], names[-2]]
    (here / "files").mkdir()
    for name in names:
        if name in unreadable:
            (here / name).symlink_to("gone")  # No permission would keep root out.
        else:
            (here / name).write_text(name)
    here.fill(*names)
    wait = f'*" {names[count // 10]} "*) touch waiting; while [ -e hold/half ]; do sleep 0.02; done'
    words = ["-n0", here.script("sums", f'case " $* " in {wait}; esac; exec sha256sum "$@"'), "{}"]
    first = stop_half_way(here, words, is_served, (here / "waiting").exists)
    assert count // 20 < len(here.lines("done.txt")) < count - 3
    last = go_on(here, ["-j2", *words], is_served, 1)
    assert sorted(here.listed("--state", "failed")) == sorted(unreadable)
    sums = [
        f"{hashlib.sha256(name.encode()).hexdigest()}  {name}" for name in names if name not in unreadable
    ]
    assert sorted((first.out + last.out).splitlines()) == sorted(sums)
    assert len(here.lines("done.txt")) == count - 3


def test_batches_are_full_and_in_order_as_arguments_or_on_stdin(anywhere):
    for words in (["echo", "{}"], ["paste", "-sd", " "]):
        anywhere.fill(*range(3002))
        expected = [" ".join(map(str, range(3002)[start : start + 30])) for start in range(0, 3002, 30)]
        assert anywhere.teaqueue("run", "-n30", *words).out.splitlines() == expected


def test_a_failed_batch_is_halved_and_its_output_does_not_come_twice(here, worker):
    here.fill("a", "b", "bad", "c", "d", "e", "f", "g")
    run = here.teaqueue("run", "--max-args", "8", *worker, code=1)
    assert here.lines("batches") == ["a b bad c d e f g", "a b bad c", "a b", "bad c", "bad", "c", "d e f g"]
    assert run.out == "a b\nbad\nc\nd e f g\n" and here.lines() == ["bad"]
    assert [(row["line"], row["exit"]) for row in here.objects("history", "--failed")] == [("bad", 3)]


def test_the_output_of_a_batch_is_kept_as_that_of_its_first_line(here):
    here.fill("a", "b")
    here.teaqueue("run", "-n2", "--capture", "echo", "{}")
    assert [row["stdout"] for row in here.objects("history", "--output", "a")] == ["a b\n"]


def test_a_few_slow_lines_are_spread_over_the_slots(here, worker):
    here.fill(*"abcd")
    here.hold(*"abcd")
    run = here.start("teaqueue", "run", "-n0", "-j4", *worker)
    assert sorted(here.reaches("batches", 4)) == list("abcd")
    here.release(*"abcd")
    run.ends()


def test_a_batch_that_the_system_finds_too_long_is_split(here):
    lines = [f"{number:03}" + "x" * 100_000 for number in range(80)]
    here.fill(*lines, "y" * 3_000_000)
    run = here.teaqueue("run", "-n100", "printf", "%.3s\\n", "{}", code=1)
    assert run.out.split() == [line[:3] for line in lines] and len(here.lines()) == 1


def test_only_the_line_that_hangs_alone_times_out(here, worker):
    here.fill("a", "b #tq: timeout=0.7", "c")
    here.hold("b")
    assert "timed out: b" in here.teaqueue("run", "-n3", *worker, code=1).err
    assert here.lines("done.txt") == ["a", "c"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_line_of_a_batch_that_is_cut_short_is_done(here, worker, number):
    here.fill(*"abcdef")
    here.hold("f")
    here.server()
    client = here.client("-n3", *worker)
    here.reaches("batches", 2)
    here.reaches("done.txt", 3)
    client.send_signal(number)
    wait_for(lambda: here.status()["waiting"] == 3)
    assert here.lines("done.txt") == list("abc") and client.out == "a b c\n"


def test_a_cancel_ends_the_batch_and_its_other_lines_run_again(here, worker):
    here.fill(*"abc")
    here.hold("b")
    run = here.start("teaqueue", "run", "-n3", *worker)
    here.reaches("batches", 1)
    here.teaqueue("cancel", "--running", "b")
    assert run.ends().out == "a c\n" and here.lines("done.txt") == ["a", "c"]


def test_ctrl_c_starts_no_further_half(here, worker):
    here.fill("a", "bad", "c", "d")
    here.hold("a")
    run = here.start("teaqueue", "run", "-n4", *worker)
    here.reaches("batches", 1)
    run.send_signal(signal.SIGINT)
    run.says("Letting running lines finish")
    here.release("a")
    run.ends(130)
    assert len(here.lines("batches")) == 1 and here.status()["waiting"] == 4


def test_a_halt_starts_no_further_half(here, worker):
    here.fill("bad", *"abc")
    here.teaqueue("run", "-n4", "--halt-after", "1", *worker, code=1)
    assert here.lines("batches") == ["bad a b c", "bad a", "bad"]


def test_a_broken_row_fails_without_its_batch(here):
    here.fill("a,1", "b,2", "short", "c,3")
    assert here.teaqueue("run", "--colsep", ",", "-n4", "echo", "{2}", code=1).out.split() == list("123")
    assert here.lines() == ["short"]


def test_a_dry_run_shows_the_batches(here):
    here.fill(*"abc")
    assert here.teaqueue("run", "--dry-run", "-n2", "rm", "{}").out == "rm a b\nrm c\n"
    assert here.teaqueue("run", "--dry-run", "-n0", "wc").out == "printf '%s\\n' a b c | wc\n"


@pytest.mark.parametrize("flags", [["-n2", "--stream"], ["-n2", "--split"], ["-n", "-1"]])
def test_flags_that_do_not_go_with_batches_are_refused(here, flags):
    here.fill("a")
    assert "-n" in here.teaqueue("run", *flags, "cat", code=2).err
