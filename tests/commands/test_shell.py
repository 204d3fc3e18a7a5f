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


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_any_bytes_reach_the_code_unchanged(anywhere, locale):
    lines = [
        b"<" + bytes([byte]) + end for byte in range(1, 256) for end in (b"", b"\\c>") if byte not in b"\n\r"
    ]
    lines += [b"\\x41 %s ", b"long" * 1000, b"after the long one"]
    anywhere.fill(*map(os.fsdecode, lines))
    run = anywhere.teaqueue("run", "--shell", "printf '%s|%s\\n' '{}' {%}", env={"LC_ALL": locale})
    assert os.fsencode(run.out) == b"".join(line + b"|1\n" for line in lines)


def test_a_line_leaves_nothing_to_the_next(here):
    here.fill("a", "b #tq: id=7", "c", "d")
    code = 'echo {} "${x-unset}" "${PWD##*/}" "$TEAQUEUE_ID" "$(cat)" $#; x=1; cd hold; trap "echo bye" EXIT'
    assert here.teaqueue("run", "--shell", code).out.splitlines() == [
        *("a unset here   0", "bye", "b unset here 7  0", "bye"),
        *("c unset here   0", "bye", "d unset here   0", "bye"),
    ]


@pytest.mark.parametrize("code", [": {}; echo $$", "outer {}", ": {}; echo $RANDOM$RANDOM"])
def test_each_line_has_its_own_process_id_and_random_numbers(here, code):
    here.fill(*"abc")
    exports = "inner() { echo $$; }; outer() { inner; }; export -f inner outer"
    assert len(set(here.shell(f"{exports}; teaqueue run --shell '{code}'").out.split())) == 3


def test_a_line_that_is_killed_or_cancelled_does_not_take_the_next_with_it(anywhere):
    anywhere.fill("crash", "wait", "fine")
    job = "case $1 in crash) kill -KILL $$ ;; wait) echo $$ > pid; exec sleep 300 ;; esac"
    run = anywhere.start("teaqueue", "run", "--shell", anywhere.script("job", job) + " {}")
    (pid,) = anywhere.reaches("pid", 1)
    anywhere.teaqueue("cancel", "--running", "wait")
    assert "teaqueue_" not in run.ends(1).err and not is_alive(pid)
    assert anywhere.lines() == ["crash"] and anywhere.lines("done.txt") == ["fine"]


def test_a_killed_client_takes_its_shell_code_with_it(here):
    here.fill("a")
    run = here.start("teaqueue", "run", "--shell", "sh -c 'echo $$ > pid; exec sleep 300' {} | cat")
    (pid,) = here.reaches("pid", 1)
    run.crash()
    wait_for(lambda: not is_alive(pid))
    assert here.lines() == ["a"]
