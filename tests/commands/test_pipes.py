"""Lists that come on stdin or after `:::`."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.folder import needs, wait_for
from tests.support.terminal import Terminal

NUMBERS = [str(number) for number in range(1, 7)]


def kept_lists():
    return sorted({path.resolve() for path in Path.home().glob("**/teaqueue/lists/*")})


def advice(lead, process):
    return re.search(f"{lead}: (teaqueue.*)", process.err)[1]


def fed(here, *words):
    return here.start("teaqueue", "run", "-q", "-", *words, stdin=subprocess.PIPE, bufsize=0)


def stop_at(here, run, line):
    """Ctrl-C as a terminal sends it, while this held line runs."""
    wait_for(lambda: line in here.lines("started"))
    os.killpg(run.pid, signal.SIGINT)
    wait_for(lambda: "Letting running lines finish" in run.err)
    here.release(line)
    wait_for(lambda: " done, " in run.err)


@pytest.mark.parametrize(
    "command",
    [
        "seq 6 | teaqueue run echo {}",
        "(sleep 0.5; seq 6) | teaqueue run echo {}",
        "seq 6 | { timeout 40 teaqueue run echo {}; true; }",
        "teaqueue run echo {} < ../numbers",
        "seq 6 | tr '\\n' '\\0' | teaqueue run -0 echo {}",
        "printf '\\357\\273\\2771\\r\\n2\\n\\n3\\n4\\n5\\n6' | teaqueue run -q - echo {}",
        "teaqueue run echo {} ::: 1 2 3 4 5 6",
    ],
)
def test_a_list_runs_and_leaves_nothing_behind(here, command):
    here.fill(*NUMBERS, name="../numbers")
    before = set(here.path.iterdir())
    run = here.shell(command)
    assert run.out.split("\n")[:-1] == NUMBERS and "127.0.0.1" not in run.err
    assert set(here.path.iterdir()) == before and not kept_lists()


@pytest.mark.parametrize(
    "command",
    [
        "echo new | teaqueue run ./worker",
        "(sleep 1; echo new) | teaqueue run ./worker",
        "true | teaqueue run ./worker",
        "true | { timeout 40 teaqueue run ./worker; exit $?; }",
        "teaqueue run ./worker < worker",
    ],
)
def test_a_pipe_beside_a_queue_file_is_refused(here, command):
    here.fill("old")
    told = here.shell(command, code=2).err
    assert "-q - " in told and "-q queue.txt" in told and not here.lines("started")


def test_a_pipe_that_a_program_has_laid_between_its_children_is_a_list(here):
    here.fill("old")
    writer = here.start("sleep", "100", stdout=subprocess.PIPE)
    assert "-q - " in here.start("teaqueue", "run", "./worker", stdin=writer.stdout).ends(2).err


@pytest.mark.parametrize(
    "command",
    [
        "teaqueue run ./worker; true",
        "teaqueue run ./worker <&-",
        "seq 2 | while read n; do teaqueue run ./worker; done",
        "seq 2 | while read n; do (cd .; teaqueue run ./worker; true); done",
        "seq 2 > numbers; while read n; do teaqueue run ./worker; done < numbers",
        "printf 'teaqueue run ./worker\\ntrue\\n' | bash",
        "echo new | teaqueue run -q queue.txt ./worker",
    ],
)
def test_a_stdin_that_carries_no_list_changes_nothing(here, command):
    here.fill("old")
    here.shell(command, stdin=subprocess.PIPE)
    assert here.lines("finished") == ["old"]


@pytest.mark.parametrize("is_closed", [False, True])
def test_the_pipe_of_a_parent_changes_nothing(anywhere, is_closed):
    anywhere.fill("old")
    run = anywhere.start("teaqueue", "run", "./worker", stdin=subprocess.PIPE)
    if is_closed:
        run.stdin.close()
    run.ends()
    assert anywhere.lines("finished") == ["old"]


@pytest.mark.parametrize(
    "command", [["sh", "-c", "teaqueue run ./worker; exit $?"], ["teaqueue", "run", "./worker"]]
)
@pytest.mark.parametrize("stdin", ["cron", "systemd", "socket"])
def test_the_stdin_of_a_service_changes_nothing(here, command, stdin):
    """cron gives a pipe that it has closed, systemd /dev/null or a socket, and neither a terminal."""
    here.fill("old")
    ours, theirs = socket.socketpair()
    with ours, theirs:
        given = {"cron": subprocess.PIPE, "systemd": subprocess.DEVNULL, "socket": theirs}[stdin]
        run = here.start(*command, stdin=given)
        if run.stdin:
            run.stdin.close()
        run.ends()
    assert here.lines("finished") == ["old"]


@needs("tmux")
def test_ctrl_c_in_a_terminal_ends_an_endless_pipe(here):
    here.fill("first", name="feed")
    screen = Terminal(here.path, columns=200)
    try:
        screen.type("tail -f feed | teaqueue run ./worker; echo code $?")
        here.reaches("finished", 1)
        here.append("second", name="feed")
        here.reaches("finished", 2)
        screen.press("C-c")
        screen.shows("not read to its end", "teaqueue run --resume ./worker")
    finally:
        screen.close()


@needs("tmux", "zsh")
@pytest.mark.parametrize("shell", ["bash --norc", "zsh -f"])
def test_in_an_interactive_shell_a_pipe_into_a_function_is_a_list(here, shell):
    here.fill("old")
    screen = Terminal(here.path, columns=200)
    try:
        screen.type(f"exec {shell}")
        screen.type("go() { teaqueue run ./worker; echo code $?; }; true | go; go")
        screen.shows("a list is piped in", "code 2", "code 0")
    finally:
        screen.close()
    assert here.lines("finished") == ["old"]


def test_work_starts_with_the_first_line_and_waits_for_the_last(anywhere):
    run = fed(anywhere, "./worker")
    run.stdin.write(b"first\nsec")
    anywhere.reaches("finished", 1)
    (folder,) = kept_lists()
    wait_for(lambda: anywhere.status("-q", folder / "list.txt")["done"])
    run.stdin.write(b"ond #tq: hold\nlast")
    run.stdin.close()
    assert "changed" not in run.ends().err and not kept_lists()
    assert anywhere.lines("finished") == ["first", "second #tq: hold", "last"]


def test_a_stopped_list_goes_on_with_the_printed_command(here):
    here.hold("3")
    here.fill(*NUMBERS, name="numbers")
    with open(here / "numbers") as numbers:
        run = here.start("teaqueue", "run", "-q-", "--retries", "1", "./worker", stdin=numbers)
    stop_at(here, run, "3")
    command = advice("To go on", run.ends(130))
    assert "--retries 1" in command
    here.shell(command)
    assert here.lines("finished") == NUMBERS and not kept_lists()


def test_the_same_pipeline_starts_over_unless_it_resumes(here):
    pipeline = "printf '%s\\n' a bad a b | teaqueue run {} ./worker"
    for flags in ("", "", "--resume", "--resume"):
        here.shell(pipeline.format(flags), code=1)
    assert here.lines("finished") == ["a", "a", "b"] * 2 and len(kept_lists()) == 2
    (here / "mended").touch()
    here.shell(pipeline.replace("a b |", "a b a |").format("--resume"))
    assert here.lines("finished")[6:] == ["bad", "a"]
    assert "from the top" in here.shell(pipeline.format("--resume")).err


def test_a_list_that_was_cut_off_says_so_and_half_a_line_never_runs(here):
    here.hold("2")
    run = here.start("bash", "-c", "trap : INT; (printf '1\\n2\\n3'; sleep 100) | teaqueue run ./worker")
    stop_at(here, run, "2")
    assert "not read to its end" in run.ends(130).err and here.lines("started") == ["1", "2"]
    (folder,) = kept_lists()
    assert "only the start" in here.teaqueue("run", "-q", folder / "list.txt", "./worker", code=2).err
    here.shell("seq 6 | " + advice("pipe the same list into", run))
    assert here.lines("finished") == NUMBERS and not kept_lists()


def test_half_a_line_from_a_killed_writer_never_runs(here):
    run = fed(here, "./worker")
    run.stdin.write(b"a\n")
    here.reaches("finished", 1)
    run.stdin.write(b"half".rjust(4094, b"\n"))
    run.stdin.close()
    assert "probably killed" in run.ends(2).err and "--resume" in run.err
    assert here.lines("started") == ["a"]


def test_a_killed_run_resumes_but_not_while_it_runs(here):
    here.hold("3")
    run = fed(here, "./worker")
    run.stdin.write(b"1\n2\n3\n")
    here.reaches("started", 3)
    wait_for(lambda: len(here.lines(kept_lists()[0] / "list.done.txt")) == 2)
    assert "still going" in here.shell("seq 6 | teaqueue run --resume ./worker", code=2).err
    run.crash()
    here.shell("rm hold/3; seq 6 | teaqueue run --resume ./worker")
    assert here.lines("started") == ["1", "2", "3", *NUMBERS[2:]]


def test_a_log_of_ones_own_skips_lines_that_come_late(here):
    here.fill("1", "5", name="log")
    here.shell("(seq 3; sleep 0.7; seq 4 6) | teaqueue run --done log ./worker")
    assert here.lines("finished") == ["2", "3", "4", "6"]


def test_a_writer_that_never_ends_is_read_only_so_far_ahead(here):
    here.hold("all")
    run = here.start("bash", "-c", "seq inf | teaqueue run ./worker")
    here.reaches("started", 1)
    queue = kept_lists()[0] / "list.txt"
    wait_for(lambda: here.status("-q", queue)["waiting"] >= 1_000_000)
    here.teaqueue("stop", "-q", queue)
    here.release("all")
    run.ends(143)
    assert here.status("-q", queue)["waiting"] < 1_300_000


@pytest.mark.parametrize(
    ("data", "flags", "reason"),
    [
        (b"a\0b\0", [], "add -0"),
        (b"\n", ["--header"], "the input has no header row"),
        (b"a\0b\nc\0", ["-0"], "'b\\nc' has a newline"),
        ("a\n".encode("utf-16"), [], "iconv"),
        (b'a,b\n1,"2\n3"\n', ["--header"], "line 2 has a newline inside a field"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(here, data, flags, reason):
    assert reason in here.teaqueue("run", *flags, "./worker", input=data, code=2).err
    assert not here.lines("started") and not kept_lists()


def test_bad_input_that_comes_late_ends_the_run_with_exit_2(here):
    run = fed(here, "-0", "./worker")
    run.stdin.write(b"a\0")
    here.reaches("finished", 1)
    run.stdin.write(b"b\nc\0")
    assert "has a newline" in run.ends(2).err and "--resume" in run.err


def test_a_list_that_nobody_has_touched_for_a_month_is_deleted(here):
    for word in ("old", "recent"):
        here.teaqueue("run", "false", word, ":::", word, code=1)
    (old,) = [folder for folder in kept_lists() if here.lines(folder / "list.txt") == ["old"]]
    os.utime(old / ".teaqueue/list.txt/journal", (0, 0))
    here.teaqueue("run", "true", ":::", "a")
    assert [here.lines(folder / "list.txt") for folder in kept_lists()] == [["recent"]]


def test_a_dry_run_of_a_pipe_keeps_nothing(here):
    run = here.teaqueue("run", "--dry-run", "--comments", "echo", "{}", input=b"# no\na #tq: hold\n")
    assert run.out == "echo 'a #tq: hold'\n" and not list(Path.home().glob("**/lists"))


def test_a_server_takes_a_pipe_for_separate_clients(here):
    server = here.start(
        "teaqueue-server", "--exit-when-done", "--header", "-", stdin=subprocess.PIPE, bufsize=0
    )
    server.stdin.write(b"a,b\n1,2\n")
    server.says("To work on it")
    client = here.client("-q", kept_lists()[0] / "list.txt", "./worker")
    here.reaches("finished", 1)
    server.stdin.write(b"3,4\n")
    server.stdin.close()
    server.ends()
    client.interrupt()
    assert here.lines("finished") == ["1,2", "3,4"] and not kept_lists()


@pytest.mark.parametrize("how", ["printed", "resume"])
def test_a_sweep_is_stopped_half_way_and_goes_on(here, how):
    here.script("train", 'echo "$2/$4" | tr / + | ./worker')
    words = [
        "./train",
        "--rate",
        "{1}",
        "--name",
        "{2}",
        ":::",
        "0.1",
        "0.01",
        "1e-3",
        ":::",
        "a",
        "b c",
        'd"',
        "",
    ]
    here.hold("0.01+b c")
    run = here.start("teaqueue", "run", *words)
    stop_at(here, run, "0.01+b c")
    assert "6 done, 0 failed, 6 left" in run.ends(130).err
    here.shell(advice("To go on", run)) if how == "printed" else here.teaqueue("run", "--resume", *words)
    expected = [f"{rate}+{name}" for rate in words[6:9] for name in words[10:]]
    assert here.lines("finished") == expected and not kept_lists()


def test_values_are_appended_and_a_queue_file_is_left_alone(here):
    here.fill("old")
    run = here.teaqueue(
        "run", "printf", "[%s]", ":::", "a b", "x #tq: hold", ":::", "-", input=b"not a list\n"
    )
    assert run.out == "[a b][-][x #tq: hold][-]" and here.lines() == ["old"]
    assert here.teaqueue("run", "-q", "queue.txt", "--literal", "echo", ":::").out == ":::\n"


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("run echo ::: a :::", "no value"),
        ("run echo :::: file", "-q"),
        ("run echo ::: a :::+ b", "paste"),
        ("run -q queue.txt echo ::: a", "not both"),
        ("run --header echo ::: a", "column already"),
        ("run -0 echo", "-0 is for a list on stdin"),
        ("run -q a.txt -q b.txt echo", "one queue"),
        ("add -q - line", "-q - is for"),
        ("add -0 line", "-0 is for lines on stdin"),
        ("add --command", "Name one"),
    ],
)
def test_refusals(here, words, reason):
    assert reason in here.teaqueue(*words.split(), code=2).err and not kept_lists()


def test_add_takes_items_that_end_with_nul(here):
    here.teaqueue("add", "-0", input=b"a b\0\0c #tq: hold\0d")
    assert "has a newline" in here.teaqueue("add", "-0", input=b"e\0f\ng\0", code=2).err
    assert [line["line"] for line in here.objects("list")] == ["a b", "c #tq: hold", "d"]


def test_an_added_command_runs_as_typed_in_the_callers_folder(here):
    (inner := here / "it's here").mkdir()
    arguments = ["--json", "$(x) *", "two\nlines", "", "a #tq: hold", "\\"]
    program = "import os, sys; print([os.getcwd(), *sys.argv[1:]])"
    here.teaqueue(
        "add", "-q", "../queue.txt", "--command", sys.executable, "-c", program, *arguments, cwd=inner
    )
    assert here.teaqueue("run", "--shell").out == f"{[str(inner), *arguments]}\n"


def test_a_run_inside_a_worker_serves_its_own_folder(here):
    (here / "inner").mkdir()
    here.fill("deep", name="inner/queue.txt")
    here.fill("inner")
    here.script("enter", 'cd "$1" && teaqueue run echo {}')
    assert here.teaqueue("run", "./enter", "{}").out == "deep\n"


def test_a_run_that_waits_may_start_before_its_file_exists(here):
    run = here.start("teaqueue", "run", "--wait", "./worker").says("Serving")
    here.append("a")
    assert here.reaches("finished", 1) == ["a"]
    run.interrupt()
