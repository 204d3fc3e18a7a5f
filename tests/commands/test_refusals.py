"""Bad input is exit 2, with the cause and the fix in a line or two, and no line is used up."""

import os
import socket

import pytest

from tests.support.folder import needs


def refusal(here, *words, **options):
    message = here.start(*words, **options).ends(2).err
    assert 1 <= message.count("\n") <= 2, message
    return message


@pytest.mark.parametrize(
    "words", ["teaqueue-server", "teaqueue run cat", "teaqueue status", "teaqueue list", "teaqueue pause"]
)
def test_a_missing_queue_gets_a_hint_and_leaves_nothing_behind(here, words):
    assert "queue.txt does not exist" in refusal(here, *words.split())
    assert not (here / ".teaqueue").exists()


def test_a_folder_or_a_pipe_is_no_queue(here):
    os.mkfifo(here / "pipe")
    assert "is a folder" in refusal(here, "teaqueue-server", "hold")
    assert "Not a regular file" in refusal(here, "teaqueue-server", "pipe")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("teaqueue-server --port 99999", "--port"),
        ("teaqueue-server --timeout soon", "1h30m"),
        ("teaqueue-server --rate 10", "10/s"),
        ("teaqueue-server --unique --forget", "one or the other"),
        ("teaqueue-server --listen 192.0.2.1", "--listen"),
        ("teaqueue-server --done queue.txt", "the queue itself"),
        ("teaqueue-server --done no/such/done.txt", "cannot write"),
        ("teaqueue-server --bogus", "--help"),
        ("teaqueue-client -j many cat", "2..8"),
        ("teaqueue-client -j 1..4 cat", "--min-rate"),
        ("teaqueue-client --host a:b cat", "box:8327"),
        ("teaqueue-client", "name a worker"),
        ("teaqueue cancel", "--all"),
        ("teaqueue cancel --match (", "regular expression"),
        ("teaqueue cancel --match (?a)(?u)x", "regular expression"),
        ("teaqueue add --at 03/04/2027 x", "2027-03-01"),
        ("teaqueue add --cron often x", "0 9 * * *"),
    ],
)
def test_a_bad_flag_is_named(here, words, cause):
    here.fill("a")
    assert cause in refusal(here, *words.split())
    assert here.lines() == ["a"]


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [
        (None, 0, "not found"),
        (b"#!/bin/sh\n", 0o644, "chmod +x"),
        (b"#!/bin/sh\r\ntrue\r\n", 0o755, "CRLF"),
        (b"#!/no/such/shell\n", 0o755, "/no/such/shell"),
        (b"#!/usr/bin/env no-such-language\n", 0o755, "no-such-language"),
    ],
)
def test_an_unusable_worker_uses_up_no_line(here, content, mode, cause):
    here.fill("a")
    if content:
        (here / "job").write_bytes(content)
        (here / "job").chmod(mode)
    assert cause in refusal(here, "teaqueue", "run", "job")
    assert here.lines() == ["a"] and here.status()["failed"] == 0


def test_a_worker_for_another_machine_uses_up_no_line(here):
    here.fill("a")
    (here / "job").write_bytes(b"\x7fELF\0\0\0\0 not for this processor")
    (here / "job").chmod(0o755)
    assert "cannot start the worker" in here.teaqueue("run", "job", code=2).err
    assert here.status()["waiting"] == 1


@pytest.mark.parametrize("without", ["", "locks"])
def test_a_second_server_names_the_first_and_a_crash_leaves_no_lock(here, without):
    here.fill("a")
    here.env["TEST_WITHOUT"] = without
    first = here.server()
    assert f"process {first.pid}" in refusal(here, "teaqueue-server")
    first.crash()
    here.server().interrupt()


def test_a_named_port_that_is_taken_is_refused_but_the_default_moves_and_is_kept(here):
    here.fill("a")
    with socket.create_server(("127.0.0.1", int(os.environ["TEST_DEFAULT_PORT"]))) as taken:
        assert "is in use" in refusal(here, "teaqueue-server", "--port", taken.getsockname()[1])
        here.server().interrupt()
        port = here.port()
        assert port != taken.getsockname()[1]
    here.server().interrupt()
    assert here.port() == port


def test_a_wrong_token_gets_nothing(here):
    here.fill("a")
    server = here.server()
    stranger = {"TEAQUEUE_TOKEN": "a guess"}
    for words in (
        ["teaqueue-client", "cat"],
        ["teaqueue", "list", "--host", "localhost"],
        ["teaqueue", "add", "b"],
    ):
        assert "wrong token" in refusal(here, *words, env=stranger)
    server.interrupt()
    assert here.lines() == ["a"]


def test_output_into_the_queues_own_files_is_refused(here):
    here.fill("a")
    assert "Redirect it" in refusal(here, "sh", "-c", "teaqueue run cat >> done.txt")
    here.server()
    assert "Redirect it" in refusal(here, "sh", "-c", "teaqueue-client --host localhost cat >> queue.txt")
    assert here.lines() == ["a"] and here.lines("done.txt") == []


# Root may read and write anything, unless it gives up these two capabilities.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)


@needs(*AS_A_USER[:1])
def test_an_unreadable_queue_and_an_unwritable_folder(here):
    here.fill("a")
    here.path.chmod(0o555)
    assert "writable" in refusal(here, *AS_A_USER, "teaqueue-server")
    here.path.chmod(0o755)
    (here / "queue.txt").chmod(0)
    assert "Permission denied" in refusal(here, *AS_A_USER, "teaqueue-server")


def test_hints_for_the_habits_of_other_tools(here):
    here.fill("a")
    assert "put -q before it" in refusal(here, "teaqueue", "run", "queue.txt", "cat")
    here.teaqueue("run", "cat")
    assert "--capture" in here.teaqueue("history", "--output").err
