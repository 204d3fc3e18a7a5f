"""What a worker is given, where its output goes, and how it is ended."""

import json
import os
import signal
import socket
import sys

import pytest

from tests.support.folder import is_alive, needs, wait_for

# Leaves a child in a process group of its own, as coreutils timeout does.
FAMILY = f"""read -r line
{sys.executable} -c 'import os, time; os.setpgid(0, 0); print(os.getpid(), flush=True); time.sleep(300)' >> pids &
echo $$ >> pids
wait"""


def test_it_waits_for_a_server_says_so_once_and_names_the_queue(here):
    here.fill("a")
    client = here.client("--exit-when-done", "cat").says("Waiting for the server")
    here.server("--exit-when-done").ends()
    assert client.ends().out == "a\n"
    assert client.err.count("Waiting") == 1 and f"Joined {here / 'queue.txt'}" in client.err


def test_a_client_that_is_leaving_does_not_call_for_the_server_that_has_left(here):
    here.fill("a")
    server = here.server("--exit-when-done")
    client = here.client("--exit-when-done", "--stream", "sh", "-c", "cat; sleep 0.5")  # Slow to leave.
    server.ends()
    assert client.ends().out == "" and here.lines("done.txt") == ["a"]
    assert "Waiting" not in client.err


def test_a_client_leaves_if_a_server_came_and_went_while_it_waited_but_not_for_an_earlier_one(here):
    here.fill("a")
    here.teaqueue("run", "true")
    client = here.client("--exit-when-done", "cat").says("Waiting")
    here.fill("b")
    server = here.server()
    assert client.ends().out == "b\n"
    server.interrupt()
    here.fill("bad")
    client = here.client("--exit-when-done", "cat").says("Waiting")
    client.freeze()
    here.teaqueue("run", "./worker", code=1)
    assert "finished without this client" in client.thaw().ends(1).err


def test_with_no_queue_in_the_folder_it_tries_the_default_port(here, make_folder):
    here.fill("a", name="videos.txt")
    here.server("videos.txt")
    elsewhere = make_folder("elsewhere")
    assert (
        "serves videos.txt" in elsewhere.client("--host", "localhost", "-q", "other.txt", "cat").ends(2).err
    )
    assert elsewhere.client("--exit-when-done", "cat").ends().out == "a\n"


def test_with_nothing_configured_the_token_is_made_and_stays_private(here, tmp_path):
    here.env["TEAQUEUE_TOKEN"] = ""
    here.fill("a")
    server = here.server("--public", "--exit-when-done")
    client = here.client("--exit-when-done", "env").ends()
    token = here.teaqueue("token").out.strip()
    (file,) = (tmp_path / "home").rglob("token")
    assert len(token) >= 32 and file.read_text().strip() == token and file.stat().st_mode & 0o777 == 0o600
    assert "teaqueue-client --host" in server.ends().err
    written = b"".join(path.read_bytes() for path in here.path.rglob("*") if path.is_file()).decode()
    assert token not in server.err + client.err + client.out + written


def test_the_workers_environment(here):
    here.fill("a #tq: id='my id' meta.team=data retries=1")
    worker = here.script("job", 'env | grep -E "^(TEAQUEUE_[ASIMQ]|GPU)" > env; [ "$TEAQUEUE_ATTEMPT" = 2 ]')
    here.teaqueue("run", "--backoff", "0", "--slot-var", "GPU", worker)
    seen = dict(line.removeprefix("TEAQUEUE_").split("=", 1) for line in here.lines("env"))
    assert json.loads(seen.pop("META")) == {"team": "data"}
    assert seen == {"SLOT": "0", "GPU": "0", "ATTEMPT": "2", "ID": "my id", "QUEUE": str(here / "queue.txt")}
    assert here.lines("done.txt") == ["a #tq: id='my id'"]


def test_a_script_in_the_folder_without_a_first_line_runs_and_gets_its_own_flags(here):
    here.fill("x" * 200_000)
    (here / "job").write_text('echo "$@"; yes | head -1\n')
    (here / "job").chmod(0o755)
    run = here.teaqueue("run", "job", "--help", "-j", "3")
    assert run.out == "--help -j 3\ny\n" and "Broken pipe" not in run.err


def test_slots_run_side_by_side_with_numbers_of_their_own(anywhere):
    anywhere.fill(*"abc")
    anywhere.hold("all")
    run = anywhere.start("teaqueue", "run", "-j3", "sh", "-c", "echo $TEAQUEUE_SLOT; ./worker")
    anywhere.reaches("started", 3)
    anywhere.release("all")
    assert sorted(run.ends().out.split()) == ["0", "1", "2"]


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


def test_the_first_ctrl_c_lets_running_lines_finish(here):
    here.fill(*"abc")
    here.hold("a")
    run = here.start("teaqueue", "run", "./worker")
    here.reaches("started", 1)
    run.send_signal(signal.SIGINT)
    run.says("Letting running lines finish")
    here.release("a")
    run.ends(130)
    assert (here.lines("done.txt"), here.lines()) == (["a"], ["b", "c"])


@pytest.mark.parametrize(
    ("signals", "code"), [([signal.SIGINT] * 2, 130), ([signal.SIGTERM], 143), ([signal.SIGHUP], 143)]
)
def test_stopping_at_once_ends_the_whole_session_and_is_never_success(anywhere, signals, code):
    anywhere.fill("a")
    run = anywhere.start("teaqueue", "run", anywhere.script("job", f"trap 'exit 0' TERM\n{FAMILY}"))
    pids = anywhere.reaches("pids", 2)
    for number in signals[:-1]:
        run.send_signal(number)
        run.says("Letting")
    run.send_signal(signals[-1])
    run.ends(code)
    assert not any(map(is_alive, pids))
    assert anywhere.lines() == ["a"] and anywhere.status()["waiting"] == 1


def test_grace_lets_a_line_finish_after_sigterm(here):
    here.fill("a", "b")
    here.hold("a")
    server, client = here.server(), here.client("--grace", "1m", "./worker")
    here.reaches("started", 1)
    client.terminate()
    here.release("a")
    client.ends()
    server.interrupt()
    assert here.lines() == ["b"]


@pytest.mark.parametrize("mode", [[], ["--stream"]])
def test_a_worker_that_got_the_clients_sigterm_too_has_not_failed_during_a_grace(here, mode):
    here.fill("a")
    run = here.start("teaqueue", "run", *mode, "--grace", "1m", "sh", "-c", "echo $$ > pid; exec sleep 300")
    (pid,) = here.reaches("pid", 1)
    run.terminate()
    os.kill(int(pid), signal.SIGTERM)
    assert "0 failed, 1 left" in run.ends(143).err


@pytest.mark.parametrize("mode", [[], ["--stream"]])
def test_no_worker_outlives_a_killed_client(anywhere, mode):
    anywhere.fill("a", "b")
    anywhere.server()
    client = anywhere.client("-j2", *mode, anywhere.script("job", FAMILY))
    pids = anywhere.reaches("pids", 4)
    client.crash()
    wait_for(lambda: not any(map(is_alive, pids)))


@needs("setsid")
def test_what_a_finished_run_left_behind_dies_too_unless_it_has_its_own_session(here):
    here.fill("a")
    os.mkfifo(here / "fifo")
    here.server()
    client = here.client(
        here.script("job", "sleep 300 & echo $! > left; setsid sh -c 'echo $$ > own; exec cat fifo' &")
    )
    (left,), (own,) = here.reaches("left", 1), here.reaches("own", 1)
    here.reaches("done.txt", 1)
    client.crash()
    wait_for(lambda: not is_alive(left))
    assert is_alive(own)
    (here / "fifo").write_text("")


def test_a_timeout_ends_the_session_and_fails_the_line(here):
    here.fill("a #tq: timeout=1s")
    run = here.teaqueue("run", "--timeout", "1h", here.script("job", f"trap 'exit 0' TERM\n{FAMILY}"), code=1)
    assert "timed out: a" in run.err and not any(map(is_alive, here.lines("pids")))


def test_a_failed_line_stays_is_summed_up_and_runs_again_after_a_restart(here):
    here.fill("bad 1", "a", "bad \x1b[2J")
    run = here.teaqueue("run", "./worker", code=1)
    assert "1 done, 2 failed." in run.err and "exit 3: bad \\x1b[2J" in run.err
    assert "To rerun them: teaqueue run ./worker" in run.err and "\x1b" not in run.err
    (here / "mended").touch()
    here.teaqueue("run", "./worker")
    rows = [row.split("\t") for row in here.lines(".teaqueue/queue.txt/history.tsv")]
    assert rows[0] == ["start", "seconds", "outcome", "exit", "host", "attempt", "line"]
    assert [(row[2], row[3], row[6]) for row in rows[1:3]] == [("failed", "3", "bad 1"), ("done", "0", "a")]
    assert len(rows) == 6 and here.lines() == []


@pytest.mark.parametrize(
    "mode",
    [["./worker"], ["--stream", "sh", "-c", 'while read -r l; do echo "$l" | ./worker; echo "$l"; done']],
)
def test_no_slot_idles_while_a_line_fetched_ahead_waits(here, mode):
    here.fill(*range(100), "slow 1", "slow 2", "slow 3")
    here.hold("slow 1", "slow 2", "slow 3")
    here.server()
    here.client(*mode)
    wait_for(lambda: "slow 1" in here.lines("started"))
    here.client(*mode), here.client(*mode)
    assert sorted(here.reaches("started", 103)[-3:]) == ["slow 1", "slow 2", "slow 3"]


def test_slots_grow_to_hold_a_rate_and_shrink_again(here):
    here.fill(*range(4))
    here.hold("all")
    here.server(), here.client("-j", "1..4", "--min-rate", "4/s", "./worker")
    here.reaches("started", 4)
    here.release("all")
    here.append(*range(200))
    here.reaches("done.txt", 204)
    wait_for(lambda: here.status()["clients"][0]["slots"] == 1)


@pytest.mark.parametrize("slots", [1, 2])
def test_a_closed_pipe_ends_the_run_quietly_with_lines_left(here, slots):
    here.fill(*range(5000))
    assert here.shell(f"teaqueue run -j{slots} cat | head -1", code=141).out.count("\n") == 1
    assert here.status()["failed"] == 0
    assert sorted(here.lines() + here.lines("done.txt")) == sorted(map(str, range(5000))) and here.lines()


@pytest.mark.parametrize(
    ("lines", "code", "done"), [(["bad", "a"], 1, ["a"]), (["bad 1", "a", "bad 2", "b"], 141, ["a"])]
)
def test_with_the_pipe_closed_one_plain_failure_is_the_lines_own_and_two_are_not(here, lines, code, done):
    here.fill(*lines)
    reader, writer = os.pipe()
    os.close(reader)
    here.teaqueue("run", "./worker", code=code, stdout=writer)
    os.close(writer)
    assert here.lines("done.txt") == done and here.status()["failed"] == 1


def test_a_worker_that_is_deleted_halfway_fails_no_line(here):
    here.fill(*"abc")
    assert "cannot start the worker" in here.teaqueue("run", here.script("job", "rm job"), code=2).err
    assert here.lines() == ["b", "c"] and here.status()["failed"] == 0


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
    assert run.out == "short\n" + "\0" * 1_000_000 + "\n"
