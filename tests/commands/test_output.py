"""How the output of several workers reaches ours."""

import socket
import sys

import pytest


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
