"""How the output of several workers reaches ours."""

import contextlib
import gzip
import os
import random
import signal
import socket
import subprocess
import sys
import termios

import psutil
import pytest

from tests.support.folder import is_alive, wait_for


@pytest.mark.parametrize("width", [10, 400_000])
def test_lines_of_output_never_mix(here, width):
    here.fill(*"abcdefgh")
    program = f"import os; c = input().encode()\nfor p in ([c * {width}] * 10 + [b'\\n']) * 3: os.write(1, p)"
    program += "\nos.write(1, b'no newline')"
    rows = here.teaqueue("run", "-j4", sys.executable, "-c", program).out.splitlines()
    assert (
        sorted(rows) == [letter * width * 10 for letter in "abcdefgh" for _ in range(3)] + ["no newline"] * 8
    )


def test_a_line_that_came_in_pieces_goes_out_in_one_write_so_no_message_can_split_it(here):
    here.fill("a")
    pieces = "printf one; sleep 0.1; echo ' line'"
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)  # It keeps writes apart.
    with ours, theirs:
        here.teaqueue("run", "-j2", "sh", "-c", pieces, stdout=theirs)
        assert ours.recv(100, socket.MSG_DONTWAIT) == b"one line\n"


def test_group_keeps_each_runs_output_together(here):
    here.fill("a", "b")
    worker = here.script(
        "job",
        'read -r l; echo "$l"1; echo "$l" >> both; until [ "$(wc -l < both)" -eq 2 ]; do sleep 0.01; done; echo "$l"2',
    )
    assert here.teaqueue("run", "-j2", "--group", worker).out in ("a1\na2\nb1\nb2\n", "b1\nb2\na1\na2\n")


def test_a_long_unfinished_line_of_output_holds_up_no_other_slot(here):
    here.fill("long", "short")
    long = "head -c 1000000 /dev/zero; touch printed; until [ -s done.txt ]; do sleep 0.02; done"
    short = "until [ -e printed ]; do sleep 0.02; done; echo short"
    run = here.teaqueue(
        "run",
        "-j2",
        "--lost-after",
        "365d",
        "sh",
        "-c",
        f"read -r l; if [ $l = long ]; then {long}; else {short}; fi",
    )
    assert run.out == "short\n" + "\0" * 1_000_000


@pytest.mark.parametrize("flags", ["-j1", "-j2", "-j2 --group", "-kj2", "-j2 -n2", "-j2 --shell"])
def test_compressed_output_makes_a_sound_archive(here, flags):
    contents = [bytes([number]) + random.Random(number).randbytes(number * 40_000) for number in range(8)]
    for number, data in enumerate(contents):
        (here / str(number)).write_bytes(data)
    here.fill(*range(8))
    whole = gzip.decompress(os.fsencode(here.teaqueue("run", *flags.split(), "gzip", "-c", "{}").out))
    assert len(whole) == sum(map(len, contents)) and all(data in whole for data in contents)


@pytest.mark.parametrize("flag", ["--group", "-k"])
def test_text_that_is_held_gets_no_newline(here, flag):
    here.fill("a", "a")
    assert here.teaqueue("run", "-j2", flag, "printf", "{}").out == "aa"


# Each line prints its steps in turn, and waits after each until it has been seen in our stdout.
STEPS = 'while read -r step; do printf "$step"; until [ -e "go-$1" ]; do sleep 0.02; done; rm "go-$1"; done < "$1"'


@pytest.mark.parametrize("is_parted", [False, True])
def test_binary_data_with_a_start_that_was_passed_on_as_text_follows_it_or_is_reported(here, is_parted):
    here.fill("P6\\n", "\\0one\\n", "two", name="image")
    here.fill("", "text\\n", name="other")
    here.fill("image", "other")
    run = here.start("teaqueue", "run", "-j2", here.script("job", STEPS), "{}")

    def step(line):
        (here / f"go-{line}").touch()
        wait_for(lambda: not (here / f"go-{line}").exists())

    wait_for(lambda: run.out == "P6\n")
    for line, printed in (
        [("other", "text"), ("image", "")] if is_parted else [("image", "one"), ("image", "two")]
    ):
        step(line)
        wait_for(lambda printed=printed: printed in run.out)
    for line in ("image", "image", "other") if is_parted else ("image", "other", "other"):
        step(line)
    assert run.ends().out == ("P6\ntext\n\0one\ntwo" if is_parted else "P6\n\0one\ntwotext\n")
    assert ("--group" in run.err) == is_parted


@pytest.mark.parametrize("flags", ["-j1", "-j2"])
def test_progress_reaches_a_log_as_it_comes(here, flags):
    here.fill("a")
    here.hold("a")
    code = r"printf 'start\n10%%\r'; printf '20%%\r' >&2; while [ -e hold/{} ]; do sleep 0.02; done"
    run = here.start("teaqueue", "run", flags, "--shell", code).says("20%\r")
    wait_for(lambda: run.out == "start\n10%\r")
    here.release("a")
    run.ends()


def test_one_slot_keeps_stdout_and_stderr_in_order_in_one_file(here):
    here.fill("a", "b", "c")
    code = "for n in 1 2 3; do echo out; echo err >&2; done; : {}"
    assert here.shell(f"teaqueue run --quiet --shell '{code}' 2>&1").out == "out\nerr\n" * 9


@pytest.mark.parametrize("flags", ["-j1", "-j2", "-j2 --group", "-j2 --stream"])
def test_a_background_child_prints_on_after_we_have_exited(here, flags):
    here.fill("a")
    here.hold("a")
    child = "(while [ -e hold/a ]; do sleep 0.02; done; echo late; echo later >&2; touch lived) &"
    try:
        run = here.teaqueue("run", *flags.split(), here.script("job", f"{child}\nhead -1"))
    finally:
        here.release("a")
    wait_for(lambda: run.out.endswith("late\n") and run.err.endswith("later\n") and (here / "lived").exists())


def test_a_background_child_is_heard_while_its_slot_is_idle(here):
    here.fill("a")
    here.server()
    client = here.client(
        "--shell", "(until [ -s done.txt ] || [ $SECONDS -gt 60 ]; do sleep 0.02; done; seq 99999) & : {}"
    )
    wait_for(lambda: client.out.endswith("\n99999\n"))


@pytest.mark.parametrize("flags", ["-j1", "-j4", "-kj4", "-j4 2>&1"])
def test_running_lines_finish_and_count_when_ctrl_c_has_ended_the_reader_too(here, flags):
    here.fill(*range(9))
    here.hold("all")
    slots, *redirect = flags.split()
    worker = here.script("job", './worker; echo "last words"')
    command = f"trap : INT; teaqueue run {slots} {worker} {''.join(redirect)} | (touch reading; exec cat)"
    run = here.start("bash", "-o", "pipefail", "-c", command)
    started = here.reaches("started", int(slots[-1]))
    wait_for((here / "reading").exists)
    (reader,) = wait_for(
        lambda: [child for child in psutil.Process(run.pid).children() if child.name() == "cat"]
    )
    os.killpg(run.pid, signal.SIGINT)
    wait_for(lambda: not is_alive(reader.pid))
    here.release("all")
    assert run.ends(130).err.count("last words") == (0 if redirect else len(started))
    assert sorted(here.lines("done.txt")) == sorted(started)


@pytest.mark.parametrize(
    ("flags", "expected"), [("-j1", "True True"), ("-j2", "False True"), ("--group", "False True")]
)
def test_a_worker_sees_a_terminal_of_our_size_where_we_have_one(here, flags, expected):
    here.fill("a")
    program = "import os; input(); print(os.isatty(1), os.isatty(2), *os.get_terminal_size(2)); exit('why')"
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (33, 77))
    here.teaqueue(
        "run",
        flags,
        sys.executable,
        "-c",
        program,
        stdout=theirs,
        stderr=theirs,
        env={"TERM": "dumb"},
        code=1,
    )
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while data := terminal.read(4096):
            shown += data
    assert f"{expected} 77 33\r\n".encode() in shown and b"\r\r" not in shown
    assert here.objects("history")[0]["reason"] == "why"


def test_a_stray_nul_in_a_log_holds_up_no_other_slot(here):
    here.fill("log", "a", "b")
    log = r"echo start; until [ -e seen ]; do sleep 0.02; done; printf 'x\0\n'; until [ -e b ]; do sleep 0.02; done"
    other = 'until [ -e go ]; do sleep 0.02; done; echo "$1"; touch "$1"'
    worker = here.script("job", f'if [ "$1" = log ]; then {log}; else {other}; fi')
    run = here.start("teaqueue", "run", "-j2", worker, "{}")
    for printed, then in [("start", "seen"), ("x", "go")]:
        wait_for(lambda printed=printed: printed in run.out)
        (here / then).touch()
    assert run.ends().out == "start\nx\0\na\nb\n"


def test_a_timeout_strikes_while_our_reader_stalls(here):
    here.fill("a")
    worker = here.script("job", "echo $$ > pid; yes & sleep 99")
    run = here.start("teaqueue", "run", "--timeout", "0.3", worker, "{}", stdout=subprocess.PIPE)
    wait_for(lambda: not is_alive(here.reaches("pid", 1)[0]))
    run.communicate()
    assert run.ends(1) and here.objects("history")[0]["outcome"] == "timeout"
