"""What users of xargs and GNU parallel type is refused or explained, and the way that is named works."""

import re
import shlex
import subprocess

import pytest

from teaqueue.cli.habits.flags import WAYS
from teaqueue.cli.habits.shell_words import check_shell_words
from teaqueue.errors import Refused


def refused(here, command):
    before = here.contents()
    told = here.shell(command, code=2)
    assert here.contents() == before and not told.out
    return told.err


@pytest.mark.parametrize(
    "command",
    [
        "echo x | teaqueue run -q ./worker echo {}",
        "teaqueue run -q ./worker 'a b' ::: x",
        "teaqueue run -q bare.sh echo {}",
        "teaqueue run -q bare ./bare",
        "teaqueue-server worker",
    ],
)
def test_a_program_is_not_taken_for_the_queue(here, command):
    for name in ("bare", "bare.sh"):
        here.fill("true", name=name)
        (here / name).chmod(0o755)
    assert "is a program" in refused(here, command)


def test_an_executable_file_can_still_be_the_queue(here):
    here.script("jobs", "echo one")
    assert here.teaqueue("run", "-q", "jobs", "--no-rewrite", "--shell").out == "one\n"
    here.fill("a")
    (here / "queue.txt").chmod(0o755)
    assert here.teaqueue("run", "echo", "{}").out == "a\n"


@pytest.mark.parametrize(
    ("words", "way"),
    [
        ("-q0 cat", "write -0"),
        ("-q printf '%s and so on' ::: x", "To run printf, leave out -q"),
        ("--header : echo {a}", "Leave out the ':'"),
        ("--trim lr echo {}", "Leave out the 'lr'"),
        ("'wc -l < {}' ::: x", "If it is shell code, add --shell"),
        ("cd {} ::: x", "If it is shell code, add --shell"),
        ("'wc -l' ::: x", "separate words"),
        ("{} ::: date", "--shell and no worker"),
        ("greet ::: x", "--shell 'greet {}'"),
        ("-j2", "add --shell"),
        ("-Xj2 echo ::: x", "there is no -X here"),
        ("--ctag echo ::: x", "there is no --ctag here"),
        ("--retrys 1 echo ::: x", "--retries"),
        ("sort {} '>{}.sorted' ::: x", "add --shell"),
    ],
)
def test_a_refusal_names_the_way(here, words, way):
    assert way in refused(here, f"greet() {{ :; }}; export -f greet; teaqueue run {words}")


@pytest.mark.parametrize(
    ("flag", "printed"),
    [
        ("-X", "a.b c"),
        ("-I", "a.b c"),
        ("-P", "a.b c"),
        ("-L", "a.b c"),
        ("-N", "a.b c"),
        ("-a", "x"),
        ("--link", "x x"),
        ("--plus", "a c"),
        ("--tagstring", "a.b a.b c c"),
        ("--files", ""),
        ("--halt", "a.b c"),
        ("--delay", "a.b c"),
        ("--csv", "a.b c"),
        ("-d", "a.b c"),
        ("--pipe", ""),
    ],
)
def test_the_command_in_place_of_a_flag_runs(here, flag, printed):
    here.fill("x", name="FILE")
    command = re.search(r".*: ((?:paste|tr|teaqueue) .*)", WAYS[flag])[1].replace("CMD", "echo")
    here.fill("a.b", "c", name="list")
    assert sorted(here.shell(f"exec < list; {command}").out.split()) == printed.split()


def test_the_log_in_place_of_joblog(here):
    here.fill("first", name="FILE")
    assert "first" in here.shell(WAYS["--joblog"].partition(": ")[2].replace("CMD", "true")).out
    assert here.lines("FILE") == ["first"]


@pytest.mark.parametrize("top", ["id,n", "\ufeffID;N\r", "sep=|\nid|n"])
@pytest.mark.parametrize("start", ["teaqueue run -q sheet.csv", "cat sheet.csv | teaqueue run"])
def test_names_of_columns_need_header(here, top, start):
    here.fill(top, name="sheet.csv")
    assert "Add --header" in refused(here, f"{start} echo {{id/}} {{n}}")


def test_names_in_braces_pass_when_the_header_is_settled_or_has_no_such_name(here):
    here.fill("id,n", "7,8", name="sheet.csv")
    assert here.shell("cat sheet.csv | teaqueue run --no-header echo {id} {}").out == "{id} id,n\n{id} 7,8\n"
    assert here.shell("cat sheet.csv | teaqueue run awk {print}").out == "id,n\n7,8\n"
    assert here.teaqueue("run", "-q", "sheet.csv", "--header", "echo", "{id}").out == "7\n"
    here.append("9,10", name="sheet.csv")
    assert here.teaqueue("run", "-q", "sheet.csv", "echo", "{id}").out == "9\n"


SHELL_WORDS = {
    "refused": [
        "sort {} > {}.sorted",
        "sort {} >>all",
        "make {} 2>/dev/null",
        "mkdir {} ; cd {}",
        "nice sort {} | uniq",
        "test -d {1} || echo {1}",
        "make -s && echo",
        "echo {} >&2",
        """echo '"$PATH"'""",
        "cp scans/*{}.png out",
    ],
    "explained": [
        "echo '$PATH' {}",
        """echo "'a b'" """,
        "./load data/{}/*.csv",
        "echo >{}",
        "sort -u | uniq",
    ],
    "silent": [
        "find {} -exec echo x ; -exec echo y ;",
        "grep > {}",
        "grep -c >{} reads.fa",
        "grep .*{} notes",
        "tr ; ,",
        "cut -d ; -f1 {}",
        "./load {} --sep | --fast",
        "awk '{print $1}' {}",
        """sh -c 'echo "$PATH" > "$1"' sh {}""",
        "python3 -c 'print(2*3, {1})'",
        "expr {} > 3",
        "test {1} > {2}",
        "echo <{}>",
        "./pick {} >=2",
        "rsync -a --include *{}* a b",
    ],
}


@pytest.mark.parametrize(
    ("verdict", "command"),
    [(verdict, each) for verdict, commands in SHELL_WORDS.items() for each in commands],
)
def test_words_that_were_meant_for_a_shell(verdict, command):
    told = []
    try:
        check_shell_words(shlex.split(command), lambda _, text: told.append("explained"))
    except Refused:
        told.append("refused")
    assert (told or ["silent"]) == [verdict]


def test_an_operator_can_still_be_an_argument(here):
    here.fill("a")
    assert here.teaqueue("run", "echo", "{}", ">", "x").out == "a > x\n"
    assert here.teaqueue("run", "--shell", "echo {} '>' x", ":::", "a").out == "a > x\n"
    assert here.teaqueue("run", "--literal", "echo", "&&", "echo", ":::", "a").out == "&& echo a\n"


def test_the_name_of_a_file_is_not_hashed_in_place_of_the_file(here):
    assert "worker: cksum {}" in refused(here, "echo worker | teaqueue run -n 9 cksum")
    assert "worker: nice gzip -9 {}" in refused(here, "printf 'worker\\0' | teaqueue run -0 nice gzip -9")
    for line, worker in (("worker", "cksum -"), ("no file", "cksum")):
        assert (
            here.shell(f"echo {line} | teaqueue run {worker}").out
            == here.shell(f"echo {line} | {worker}").out
        )


def test_a_look_at_the_first_line_waits_for_it(here):
    run = here.start("teaqueue", "run", "-q-", "cksum", stdin=subprocess.PIPE, bufsize=0)
    for piece in (b"\n", b"wor", b"ker\n"):
        run.stdin.write(piece)
    assert "never open" in run.ends(2).err
    run.stdin.close()


@pytest.mark.parametrize(
    ("worker", "times"),
    [
        ("cat", 1),
        ("cat /dev/null {%}", 1),
        ("./worker", 0),
        ("nice ./worker", 0),
        ("sh worker", 0),
        ("--shell cat", 0),
    ],
)
def test_it_is_said_once_that_a_program_on_path_gets_lines_on_stdin(here, worker, times):
    here.fill(name="1")
    assert here.shell(f"seq 3 | teaqueue run {worker}").err.count("as xargs does") == times


def test_a_run_for_each_line_with_no_arguments(here):
    way = re.search("worker by: (.*)", here.shell("seq 3 | teaqueue run -n0 echo 'a b'").err)[1]
    run = here.shell(f"seq 3 | teaqueue run {way}")
    assert run.out == "a b\n" * 3 and "stdin" not in run.err


def test_the_halving_of_batches_is_said_once(here):
    assert here.shell("teaqueue run -n4 false ::: {1..8}", code=1).err.count("in halves") == 1


def test_a_broken_pipe_in_shell_code_is_explained_once(here):
    told = here.shell("teaqueue run --shell 'yes {} | head -1' ::: a b", code=1).err
    (start,) = re.findall("start the code with: (.*)", told)
    assert here.shell(f"teaqueue run --shell '{start} yes {{}} | head -1' ::: a b").out == "a\nb\n"


def test_what_is_said_about_an_unfinished_list(here):
    command = """teaqueue run --shell 'echo {}; test {} = a' ::: a b"""
    first = here.shell(command, code=1).err
    assert "with --resume" in first and ">>" in first and "Starting over" not in first
    second = here.shell(f"{command} | cat > /dev/null; exit 1", code=1).err
    assert "Starting over" in second and ">>" not in second


def test_a_stop_with_a_failure_prints_the_command_once(here):
    here.hold("held")
    here.fill("bad", "held", "later")
    run = here.start("teaqueue", "run", "./worker")
    here.reaches("started", 2)
    assert here.finish_after_ctrl_c(run, "held").err.count("teaqueue run ./worker") == 1


@pytest.mark.parametrize(("row", "field"), [("a,b c", "b c"), ("a, b", " b")])
def test_spaces_around_a_field_are_kept_with_a_notice(here, row, field):
    told = here.shell(f"echo '{row}' | teaqueue run --colsep , echo {{2}}")
    assert told.out == field + "\n"
    assert ("Spaces around a field" in told.err) == field.startswith(" ")
