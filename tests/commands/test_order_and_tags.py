"""-k and --tag."""

import signal
from pathlib import Path

import pytest

from tests.support.folder import LONG, wait_for

# Prints each argument, after waiting for as long as the first is held.
ECHO = """while [ -e "hold/$1" ]; do echo "$1" >> waiting; sleep 0.02; done
for line; do echo "$line"; echo "$line" >> ran; case $line in bad*) exit 3 ;; esac; done"""


def peak_megabytes(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


@pytest.mark.parametrize("flags", ["", "--shell", "--group", "-n3", "-n0"])
def test_the_other_slots_work_on_behind_a_slow_line_and_nothing_is_done_before_it_is_printed(here, flags):
    here.fill(*(lines := list(map(str, range(120)))))
    here.hold("0")
    run = here.start("teaqueue", "run", "-k", "-j3", *flags.split(), here.script("job", ECHO), "{}")
    here.reaches("ran", 117)
    assert run.out == "" and here.lines("done.txt") == []
    here.release("0")
    assert run.ends().out.split() == lines and here.lines() == []


def test_lines_that_turn_slow_and_are_handed_back_keep_their_order(here):
    here.fill(*(lines := list(map(str, range(600)))))
    code = "case {} in 20[01]|40[01]) sleep 0.4;; esac; echo {}"
    assert here.teaqueue("run", "-kj2", "--shell", code).out.split() == lines


@pytest.mark.parametrize("flags", ["-k", "-k -n4"])
def test_a_failure_or_a_line_that_cannot_start_is_left_out(here, flags):
    here.fill("a,", "bad,", "b,", "broken", "c,", "d,")
    words = ["-j2", "--colsep", ",", *flags.split(), here.script("job", ECHO), "{1}{2}"]
    run = here.teaqueue("run", *words, code=1)
    assert run.out.split() == ["a", "b", "c", "d"] and "bad" in run.err.splitlines()
    assert here.lines() == ["bad,", "broken"]


def test_a_line_that_succeeds_on_a_retry_is_printed_once_and_with_a_word(here):
    here.fill(1, 2, 3)
    code = '[ {} = 2 ] || exec echo {}; echo 2; [ "$TEAQUEUE_ATTEMPT" = 2 ]'
    run = here.teaqueue("run", "-k", "--retries", "1", "--backoff", "0", "--shell", code)
    assert sorted(run.out.split()) == ["1", "2", "3"] and "--results keeps the order" in run.err


def test_a_failure_halts_the_queue_without_waiting_for_its_turn(here):
    here.fill("slow", "bad", *range(50))
    here.hold("slow")
    run = here.start("teaqueue", "run", "-kj2", "--halt-after", "1", here.script("job", ECHO), "{}").says(
        "Halting"
    )
    here.release("slow")
    assert run.ends(1).out.split() == ["slow"]


@pytest.mark.parametrize("presses", [1, 2])
def test_after_ctrl_c_the_next_start_completes_the_output(here, presses):
    here.fill(*(lines := list(map(str, range(40)))))
    here.hold("5", "20")
    worker = here.script("job", f"printf '<'\n{ECHO}")
    run = here.start("teaqueue", "run", "-kj2", worker, "{}")
    wait_for(lambda: "20" in here.lines("waiting"))
    run.send_signal(signal.SIGINT)
    run.says("Letting")
    if presses == 2:
        run.interrupt(130)
    here.release("5", "20")
    assert run.ends(130).out.count("\n") == len(here.lines("done.txt")) == (21 if presses == 1 else 5)
    assert run.out + here.teaqueue("run", "-kj2", worker, "{}").out == "".join(f"<{line}\n" for line in lines)


def test_cancelling_the_slow_line_lets_the_rest_be_printed(here):
    here.fill("slow", "a", "b")
    here.hold("slow")
    run = here.start("teaqueue", "run", "-kj2", here.script("job", ECHO), "{}")
    here.reaches("ran", 2)
    here.teaqueue("cancel", "--running", "slow")
    assert run.ends().out == "a\nb\n"


def test_lines_that_wait_to_be_printed_survive_a_restart_of_the_server(here):
    here.fill("slow", "a", "b")
    here.hold("slow")
    server, client = here.server(), here.client("-kj2", "--exit-when-done", here.script("job", ECHO), "{}")
    here.reaches("ran", 2)
    server.crash()
    here.server()
    client.says("is back")
    here.release("slow")
    assert client.ends().out == "slow\na\nb\n" and len(here.lines("ran")) == 3


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs /proc")
@pytest.mark.parametrize(
    ("count", "size"), [(50, 20_000_000), (10_000, 100_000)] if LONG else [(8, 20_000_000)], ids=str
)
def test_output_that_waits_takes_little_memory(here, count, size):
    here.fill("slow", *range(count))
    here.hold("slow")
    code = f"while [ -e hold/{{}} ]; do sleep 0.05; done; head -c {size} /dev/zero; echo >> ran"
    counter = here.start("wc", "-c", stdin=-1)
    with counter.stdin:
        run = here.start("teaqueue", "run", "--wait", "-kj2", "--shell", code, stdout=counter.stdin)
    wait_for(lambda: len(here.lines("ran")) == count, 600)
    here.release("slow")
    wait_for(lambda: len(here.lines("done.txt")) > count, 600)
    assert peak_megabytes(run) < 150
    run.send_signal(signal.SIGINT)
    assert int(counter.ends().out) == (count + 1) * size


def test_tags_go_before_each_line_of_both_streams(here):
    here.fill("a b", "c")
    code = r"printf 'one\n\ntw'; sleep 0.03; printf 'o\r\nlast'; printf '1%%\r2%%\r\n' >&2; : {}"
    run = here.teaqueue("run", "--quiet", "--tag", "--shell", code)
    assert run.out == "".join(
        f"{line}\t{row}\n" for line in ("a b", "c") for row in ("one", "", "two\r", "last")
    )
    assert run.err == "a b\t1%\ra b\t2%\r\nc\t1%\rc\t2%\r\n"


@pytest.mark.parametrize("flags", ["-j4", "-kj4", "-j4 --group"])
def test_tags_stay_with_their_lines(here, flags):
    here.fill(*range(20))
    rows = here.teaqueue("run", "--tag", *flags.split(), "seq", "-f", "{}-%g", "3000").out.splitlines()
    expected = [f"{line}\t{line}-{number}" for line in range(20) for number in range(1, 3001)]
    assert rows == expected if "-k" in flags else sorted(rows) == sorted(expected)


def test_a_background_child_keeps_its_own_tag_and_a_result_has_none(here):
    here.fill("a", "b")
    child = "(until [ -e b ] || [ $SECONDS -gt 60 ]; do sleep 0.02; done; echo late; touch printed) &"
    code = f"if [ {{}} = a ]; then {child} else touch b; until [ -e printed ]; do sleep 0.02; done; fi"
    assert here.teaqueue("run", "--tag", "--shell", code).out == "a\tlate\n"
    here.fill("c")
    here.teaqueue("run", "--tag", "--results", "kept.jsonl", "echo", "{}")
    assert here.teaqueue("results", "kept.jsonl").out == "c\n"


@pytest.mark.parametrize("flags", ["--tag -n2", "--tag --stream", "-k --stream"])
def test_pairs_that_are_refused(here, flags):
    here.fill("a")
    assert flags.split()[0] in here.teaqueue("run", *flags.split(), "cat", code=2).err
