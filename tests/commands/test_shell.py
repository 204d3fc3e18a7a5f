"""--shell."""

import gzip
import os

import pytest

from tests.support.folder import is_alive, wait_for
from tests.support.halves import go_on, stop_half_way


@pytest.mark.parametrize("is_served", [False, True], ids=["run", "server and client"])
def test_a_pipeline_for_each_file_is_stopped_and_resumed(here, is_served):
    stems = [f"it's $(touch ran) {number}" for number in range(20)]
    for number, stem in enumerate(stems):
        (here / f"{stem}.gz").write_bytes(gzip.compress(b"error\nfine\n" * (number + 1)))
    here.fill(*(f"{stem}.gz" for stem in stems))
    wait = "case {.} in *1?) touch waiting; while [ -e hold/half ]; do sleep 0.02; done; esac"
    words = ["-j2", "--shell", wait + "; zcat {} | grep -c error >> {.}.count"]
    stop_half_way(here, words, is_served, (here / "waiting").exists)
    assert 10 < len(here.lines("done.txt")) < 20
    go_on(here, words, is_served, 0)
    assert [here.lines(f"{stem}.count") for stem in stems] == [[str(number + 1)] for number in range(20)]
    assert not (here / "ran").exists()


@pytest.mark.parametrize("code", ["cat {} | wc -c", "cat {}; echo went on"])
def test_any_failing_step_fails_the_line(here, code):
    here.fill("absent")
    assert "went on" not in here.teaqueue("run", "--shell", code, code=1).out
    assert here.lines() == ["absent"]


def test_an_exported_function_is_a_worker(here):
    here.fill("a b", "c")
    assert here.shell('f() { echo "[$1]"; }; export -f f; teaqueue run --shell f {}').out == "[a b]\n[c]\n"


def test_with_no_worker_each_line_is_code_for_bash(here):
    here.fill(
        "# a comment \\",
        "{ sleep 0.1; echo a; } &> out",
        "echo {} | tr {} bc >> out",
        "echo half \\",
        "exit 4",
    )
    run = here.teaqueue("run", "--shell", code=1)
    assert "exit 4: exit 4" in run.err and "ends in a backslash" in run.err
    assert here.lines("out") == ["a", "bc"] and run.out == "" and here.status()["failed"] == 2


def test_code_without_a_placeholder_reads_its_line(here):
    here.fill("a")
    assert here.teaqueue("run", "--shell", "tr a b | cat").out == "b\n"
    here.fill("a")
    assert "'echo {}'" in here.teaqueue("run", "--shell", 'echo "$1"', code=2).err


def test_a_line_that_is_no_number_fails_in_arithmetic(here):
    here.fill("20", "a[$(touch ran)]")
    run = here.teaqueue("run", "--shell", "echo $(({} + 1))", code=1)
    assert run.out == "21\n" and "as a number" in run.err and not (here / "ran").exists()


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--shell", "echo 'open {}"], "bash cannot read"),
        (["--shell", "eval {}"], "inside code"),
        (["--shell", ""], "empty"),
        (["--shell", "--split"], "one of them"),
        (["--shell", "-n2"], "does not apply"),
    ],
)
def test_bad_code_is_refused_before_anything_runs(here, words, reason):
    here.fill("a")
    assert reason in here.teaqueue("run", *words, code=2).err
    assert here.lines() == ["a"] and not here.objects("history")


def test_what_a_dry_run_prints_does_the_same_in_a_shell(here):
    here.fill("it's", "$x")
    script = here.teaqueue("run", "--dry-run", "--shell", "echo '<{}>' | tr i o").out
    assert here.shell(script).out == "<ot's>\n<$x>\n"


def test_a_timeout_ends_the_whole_pipeline_and_the_next_line_runs(here):
    here.fill("300", "0")
    code = "sh -c 'echo $$ >> pids; exec sleep $1' sh {} | cat"
    assert "timed out: 300" in here.teaqueue("run", "--timeout", "1", "--shell", code, code=1).err
    wait_for(lambda: not any(map(is_alive, here.lines("pids"))))
    assert here.lines("done.txt") == ["0"]


def test_a_bashrc_is_not_read_under_ssh(here):
    with open(os.path.expanduser("~/.bashrc"), "w") as file:
        file.write("echo from bashrc\n")
    here.fill("a")
    assert here.teaqueue("run", "--shell", "echo {}", env={"SSH_CLIENT": "x", "SHLVL": "0"}).out == "a\n"
