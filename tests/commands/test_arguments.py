"""Lines as arguments."""

import shlex
import sys

import pytest

from tests.support.folder import needs

SHOW = ["printf", "[%s]"]


def test_placeholders_keep_one_argument_whatever_the_line(here):
    here.fill("my dir.d/it's $(x) {.}.tar.gz", "plain")
    assert here.teaqueue("run", *SHOW, "{}", "{.}.mp4", "{/}", "<{/.}>").out == (
        "[my dir.d/it's $(x) {.}.tar.gz][my dir.d/it's $(x) {.}.tar.mp4][it's $(x) {.}.tar.gz][<it's $(x) {.}.tar>]"
        "[plain][plain.mp4][plain][<plain>]"
    )


def test_with_a_placeholder_stdin_is_empty_and_literal_turns_it_off(here):
    here.fill("a")
    assert here.teaqueue("run", "sh", "-c", 'cat; echo "$1"', "sh", "{}").out == "a\n"
    here.fill("a")
    assert here.teaqueue("run", "--literal", "sh", "-c", "cat; echo {}").out == "a\n{}\n"


@pytest.mark.parametrize(
    "worker",
    [
        "sh -c 'echo {}'",
        "sh -c {}",
        "bash -euo pipefail -c 'echo {/}'",
        "bash -c -x 'echo {}'",
        "nice env A=1 /bin/sh -ec 'echo {}'",
        "python3 -c 'print(\"{}\")'",
        "python3 '-cprint(\"{}\")'",
        "perl -ne 'print \"{}\"'",
        "awk -v a=1 'BEGIN { print \"{}\" }'",
        "sed s/a/{}/ file",
        "env ssh box gzip {}",
    ],
)
def test_a_line_never_becomes_code(here, worker):
    here.fill("$(touch oops)")
    assert "--literal" in here.teaqueue("run", *shlex.split(worker), code=2).err
    assert not (here / "oops").exists()


@pytest.mark.parametrize(
    "worker",
    [
        "python3 job.py -c {}",
        "awk '{print}' {}",
        "sed -n 1p {}",
        "sh job.sh {}",
        "grep -c sh {}",
        "cp {} watch",
    ],
)
def test_a_line_as_data_for_an_interpreter_is_allowed(here, worker):
    here.fill("a")
    assert here.teaqueue("run", "--dry-run", *shlex.split(worker)).out.count("\n") == 1


def test_a_line_too_long_for_an_argument_fails_alone(here):
    here.fill("a", "x" * 3_000_000, "b")
    run = here.teaqueue("run", "echo", "{}", code=1)
    assert run.out == "a\nb\n" and "too long for an argument" in run.err


def test_a_dry_run_prints_what_would_run_and_writes_nothing(here):
    here.fill("a b", "held #tq: hold", "first #tq: priority=9", "a b")
    before = sorted(here.path.iterdir())
    assert here.teaqueue("run", "--dry-run", "--unique", "rm", "{}").out == "rm first\nrm 'a b'\n"
    assert sorted(here.path.iterdir()) == before
    here.server()
    for where in ([], ["--host", "localhost"]):
        assert here.shell(here.client(*where, "--dry-run", "cat").ends().out).out == "first\na b\na b\n"
    assert here.status()["waiting"] == 3


def test_split_uses_shell_quoting_but_no_shell(here):
    here.fill(
        """printf [%s] 'a > b' "c d" $HOME * x&y""",
        "echo a > b",
        "true && true",
        "echo 'open",
        "no-such-command",
    )
    run = here.teaqueue("run", "--split", code=1)
    assert run.out == "[a > b][c d][$HOME][*][x&y]"
    assert run.err.count("Use sh as the worker") == 2 and len(here.lines()) == 4


@pytest.mark.parametrize("worker", [["python", "-u"], pytest.param(["uv", "run"], marks=needs("uv"))])
def test_split_on_a_file_of_commands(here, worker):
    (here / "train.py").write_text("import sys; print(sys.argv[1:])")
    here.fill("train.py --rate 0.1", "train.py --name 'long run'")
    run = here.teaqueue("run", "--split", *worker, env={"UV_PYTHON": sys.executable, "UV_OFFLINE": "1"})
    assert run.out == "['--rate', '0.1']\n['--name', 'long run']\n"


def test_sh_runs_a_file_of_shell_lines(here):
    here.fill("echo a > out", "echo b | tr b c >> out", "exit 4")
    assert "exit 4: exit 4" in here.teaqueue("run", "sh", code=1).err
    assert here.lines("out") == ["a", "c"]
