"""How a client finds its server, what it gives a worker, and how it fills its slots."""

import json

import pytest

from tests.support.folder import wait_for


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


def test_a_worker_that_is_deleted_halfway_fails_no_line(here):
    here.fill(*"abc")
    assert "cannot start the worker" in here.teaqueue("run", here.script("job", "rm job"), code=2).err
    assert here.lines() == ["b", "c"] and here.status()["failed"] == 0
