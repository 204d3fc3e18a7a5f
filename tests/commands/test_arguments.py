"""Lines as arguments."""

import re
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
    assert len(re.findall("Cannot run .* Use --shell", run.err)) == 2 and len(here.lines()) == 4


@pytest.mark.parametrize("worker", [["python", "-u"], pytest.param(["uv", "run"], marks=needs("uv"))])
def test_split_on_a_file_of_commands(here, worker):
    (here / "train.py").write_text("import sys; print(sys.argv[1:])")
    here.fill("train.py --rate 0.1", "train.py --name 'long run'")
    run = here.teaqueue("run", "--split", *worker, env={"UV_PYTHON": sys.executable, "UV_OFFLINE": "1"})
    assert run.out == "['--rate', '0.1']\n['--name', 'long run']\n"


def test_a_column_without_columns_is_refused_before_anything_runs(here):
    here.fill("a")
    assert "--colsep" in here.teaqueue("run", "touch", "{1}.bam", code=2).err
    assert here.lines() == ["a"] and not list(here.path.glob("*.bam"))


def test_the_folder_and_the_slot(here):
    here.fill("in/a b/c")
    assert here.teaqueue("run", *SHOW, "out/{//}", "{%}").out == "[out/in/a b][1]"


def test_json_keys_are_arguments_and_a_line_without_the_key_fails(here):
    here.fill('{"file": "a.png", "size": 64}', '{"file": "b.png"}')
    run = here.teaqueue("run", "--json", *SHOW, "{file.}", "{size}", code=1)
    assert run.out == "[a][64]" and "no key size" in run.err and here.lines() == ['{"file": "b.png"}']


@pytest.mark.parametrize("flags", [[], ["-j4"], ["-n2"]])
def test_a_script_that_wants_its_line_as_an_argument_stops_the_client(here, flags):
    here.fill(*"abcdefgh")
    run = here.teaqueue("run", *flags, here.script("job.sh", 'echo "converting $1"'), code=2)
    assert "./job.sh {}" in run.err
    assert here.lines() == list("abcdefgh") and not here.lines("done.txt") and not here.status()["failed"]


def test_runs_that_leave_stdin_unread_are_named_in_the_summary(here):
    here.fill("a", "x" * 100_000)
    assert (
        "2 runs exited without reading stdin" in (run := here.teaqueue("run", "--quiet", "echo", "a b")).err
    )
    assert "echo 'a b' {}" in run.err
    here.fill(*range(110), "x" * 100_000)
    assert "100 or more runs" in here.teaqueue("run", "true").err
    here.fill("a")
    assert "without reading" not in here.teaqueue("run", "cat").err
    here.fill("a")
    here.server()
    assert "echo {}" in here.client("--exit-when-done", "echo").ends().err


def test_a_failed_comment_names_the_flag_that_skips_it(here):
    here.fill("# heading", "worker")
    assert "--comments" in here.teaqueue("run", "ls", "{}", code=1).err
    here.fill("absent")
    assert "--comments" not in here.teaqueue("run", "ls", "{}", code=1).err


def test_a_client_refuses_values_that_are_meant_for_run(here):
    assert "teaqueue run" in here.client("echo", ":::", "a").ends(2).err


def test_a_client_checks_its_columns_when_it_joins_and_when_the_server_is_back(here):
    here.fill("name,size", "a,1")
    server = here.server("--header")
    assert "It has: name, size" in here.client("echo", "{nmae}").ends(2).err
    assert here.status()["waiting"] == 1 and not here.objects("history")
    client = here.client("echo", "{NAME}")
    here.reaches("done.txt", 1)
    server.interrupt()
    here.server("--no-header", "--colsep", "tab")
    assert "other columns" in client.ends(2).err and client.out == "a\n"
