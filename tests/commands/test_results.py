"""--results, `teaqueue results`, why a line failed, and `teaqueue tail`."""

import json
import os
import signal
import stat
import subprocess

import pytest

from tests.support.folder import wait_for

KEEP = ("--results", "r.jsonl")
ECHO = (
    'read -r line; echo "$line" >> started; while [ -e "hold/$line" ]; do sleep 0.02; done; echo "of $line"'
)


def results(here, *words):
    return subprocess.check_output(["teaqueue", "results", *words], cwd=here.path)


def test_there_is_a_row_for_each_entry_and_nothing_is_printed(here):
    here.fill("a", "b #tq: id=7", "caf\udce9")
    assert here.teaqueue("run", *KEEP, "cat").out == ""
    assert list(map(json.loads, here.lines("r.jsonl"))) == [
        {"n": 1, "line": "a", "result": "a\n"},
        {"n": 2, "line": "b", "id": "7", "result": "b\n"},
        {"n": 3, "line": "caf\udce9", "result": "Y2Fm6Qo=", "encoding": "base64"},
    ]
    assert results(here) == results(here, "r.jsonl") == b"a\nb\ncaf\xe9\n"
    assert results(here, "--json") == (here / "r.jsonl").read_bytes()
    assert [row["stdout"] for row in here.objects("history", "--output")] == ["a\n", "b\n", "caf\udce9\n"]


def test_a_line_keeps_its_place_through_a_failure_and_the_flag_holds_until_all_is_done(here):
    here.fill("a", "bad", "c")
    worker = here.script("w", 'read -r line; echo "$line"; [ "$line" != bad ] || [ -e mended ]')
    here.teaqueue("run", "-j2", *KEEP, worker, code=1)
    assert "1 line left" in here.teaqueue("results").err
    (here / "mended").touch()
    run = here.teaqueue("run", worker)
    assert (run.out, results(here)) == ("", b"a\nbad\nc\n") and "Results go to r.jsonl" in run.err
    here.fill("d")
    assert here.teaqueue("run", worker).out == "d\n"
    here.shell("echo e | teaqueue run -q - --results r.jsonl cat")
    assert [(row["n"], row["line"]) for row in here.objects("results", "r.jsonl")][-2:] == [
        (3, "c"),
        (4, "e"),
    ]


@pytest.mark.parametrize("flags", [["-j3"], ["-j2", "-n3"], ["-j2", "--shell"]], ids=" ".join)
def test_binary_results_of_any_size_come_back_as_one_slot_prints_them(here, flags):
    sizes = [0, 1, 300_000, 5, 3_000_000, 70_000, 1_048_576]
    for number, size in enumerate(sizes):
        (here / f"{number}.bin").write_bytes(
            os.urandom(size) if number % 2 else ("é\n" * (size // 3)).encode()
        )
    here.fill(*(names := [f"{number}.bin" for number in range(len(sizes))]))
    here.teaqueue("run", *KEEP, *flags, *(["cat {}"] if "--shell" in flags else ["cat", "{}"]))
    assert results(here) == b"".join((here / name).read_bytes() for name in names)


def test_a_result_over_the_limit_fails_its_line_and_one_at_the_limit_is_kept(here):
    here.fill(limit := 64 * 1024 * 1024, limit + 1)
    run = here.teaqueue("run", *KEEP, "sh", "-c", 'yes | head -c "$1"', "sh", "{}", code=1)
    assert "over 64 MiB" in run.err and here.lines() == [str(limit + 1)]
    assert results(here) == b"y\n" * (limit // 2)


@pytest.mark.parametrize(
    "habit", ["mv r.jsonl old.jsonl", "rm r.jsonl", ": > r.jsonl", "truncate -s -1 r.jsonl"]
)
def test_a_file_that_is_rotated_deleted_or_cut_gets_the_later_rows_and_nothing_runs_again(here, habit):
    here.fill("a", "b")
    here.hold("b")
    run = here.start("teaqueue", "run", *KEEP, here.script("w", ECHO))
    here.reaches("done.txt", 1)
    here.shell(habit)
    here.release("b")
    assert "r.jsonl was deleted, cut or replaced" in run.ends().err
    assert here.lines("started") == ["a", "b"]
    assert results(here) == (b"of a\nof b\n" if "truncate" in habit else b"of b\n")


def test_a_result_that_finishes_with_no_server_is_delivered_by_the_next_client(here):
    here.fill("a")
    here.hold("a")
    server, client = here.server(*KEEP), here.client(here.script("w", ECHO))
    here.reaches("started", 1)
    server.crash()
    client.says("Waiting").send_signal(signal.SIGINT)
    here.release("a")
    client.ends()
    here.teaqueue("run", "./w")
    assert (results(here), here.lines("started")) == (b"of a\n", ["a"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --results hold cat", "the name of one file"),
        ("run --results new/ cat", "the name of one file"),
        ("run --results /dev/stdout cat", "the name of one file"),
        ("run --results queue.txt cat", "names the queue or its log"),
        ("run --results done.txt cat", "names the queue or its log"),
        ("run --results missing/r.jsonl cat", "cannot write"),
        ("run --results worker cat", "line 1 of worker is not a row of results"),
        ("results", "has kept no results"),
        ("results missing.jsonl", "cannot read"),
    ],
)
def test_a_wrong_file_is_refused_before_any_line_runs(here, words, message):
    here.fill("a")
    assert message in here.teaqueue(*words.split(), code=2).err
    assert here.lines() == ["a"] and not here.lines("done.txt")


def test_results_and_stderr_are_no_more_open_than_the_queue(here):
    here.fill("a", "bad")
    (here / "queue.txt").chmod(0o600)
    here.teaqueue("run", *KEEP, here.script("w", 'read -r line; echo secret >&2; [ "$line" = a ]'), code=1)
    kept = [
        here / "r.jsonl",
        *(path for path in (here / ".teaqueue/queue.txt").iterdir() if b"secret" in path.read_bytes()),
    ]
    assert len(kept) > 1 and {stat.S_IMODE(path.stat().st_mode) for path in kept} == {0o600}


def test_why_a_line_failed_is_kept_by_default_and_what_was_cut_says_so(here):
    here.fill("x")
    run = here.teaqueue(
        "run", "sh", "-c", "cat > /dev/null; seq 5000 >&2; echo no such codec >&2; exit 3", code=1
    )
    assert "exit 3: x" in run.err and "teaqueue:     no such codec\n" in run.err
    (row,) = here.objects("history", "--failed", "--output")
    assert (row["reason"], len(row["stderr"]), row["stderr_cut"]) == (
        "no such codec",
        4096,
        23893 + 14 - 4096,
    )
    assert row["command"].startswith("sh -c 'cat > ") and row["cpu_seconds"] >= 0
    assert "[19,811 bytes of its stderr are left out.]" in here.teaqueue("history", "--output").out
    (here / ".teaqueue/queue.txt/output-1.txt").unlink()
    assert "no longer kept" in here.teaqueue("history", "--output").out


def test_facts_stay_with_their_rows_in_a_long_history_and_after_it_is_deleted(here):
    for word in ("first", "second"):
        here.fill(*(f"{word}{number}" for number in range(6000)))
        here.teaqueue("run", "--stream", "sh", "-c", "cat", word)
    for words in ([], ["--last", "7000"]):
        assert all(
            row["line"].startswith(row["command"].split()[-1]) for row in here.objects("history", *words)
        )
    (here / ".teaqueue/queue.txt/history.tsv").unlink()
    here.fill("a")
    here.teaqueue("run", "cat")
    assert [row["command"] for row in here.objects("history")] == ["cat"]


def test_the_command_to_go_on_appends_to_the_file_that_got_the_output(here):
    here.fill("bad")
    assert "teaqueue run ./worker >> 'my out'" in here.shell("teaqueue run ./worker > 'my out'", code=1).err


def test_the_command_to_go_on_means_the_same_when_it_is_pasted(here):
    here.fill("a")
    code = "echo 'it\\'\t{}\ntest -e mended"
    command = here.teaqueue("run", "--shell", code, code=1, stdout=subprocess.DEVNULL).err.partition(
        "To rerun them: "
    )[2]
    assert here.shell(command, code=1).out == "it\\ a\n"


def test_tail_shows_and_follows_running_lines_on_any_client(here):
    talk = 'read -r line; seq 30 >&2; echo "$line speaks" >&2; while [ -e "hold/$line" ]; do sleep 0.02; done'
    here.fill("one", "two", "three")
    here.hold("one", "two", "three")
    assert "no server is running" in here.teaqueue("tail", code=2).err
    here.server()
    here.client("-j2", here.script("w", f'{talk}; printf "last words of $line"'))
    wait_for(lambda: here.teaqueue("tail").out.count("speaks") == 2)
    host = os.uname().nodename
    assert here.teaqueue("tail", "-n", "2", "two").out == f"==> two ({host}) <==\n30\ntwo speaks\n"
    assert "no such line is running" in here.teaqueue("tail", "-f", "four", code=2).err
    running, waiting = (
        here.start("teaqueue", "tail", "-f", "one"),
        here.start("teaqueue", "tail", "-f", "three"),
    )
    wait_for(lambda: "speaks" in running.out)
    waiting.says("Waiting for it to start")
    here.release("one")
    wait_for(lambda: "speaks" in waiting.out)
    here.release("three")
    assert running.ends().out.endswith("30\none speaks\nlast words of one") and "two" not in running.out
    assert waiting.ends().out.startswith(f"==> three ({host}) <==\n1\n2\n") and waiting.out.endswith(
        "of three"
    )


def test_out_replaces_neither_the_log_nor_the_results(here):
    here.fill("log", "kept")
    run = here.teaqueue(
        "run", "--done", "log.txt", "--results", "kept.txt", "--out", "{}.txt", "echo", "{}", code=1
    )
    assert "belongs to the queue" in run.err and here.lines() == ["log", "kept"]


def test_an_order_for_output_that_is_not_printed_is_refused(here):
    here.fill("a")
    assert "teaqueue results" in here.teaqueue("run", "-k", *KEEP, "cat", code=2).err
    assert here.lines() == ["a"]


def test_the_advice_to_start_a_table_afresh_gives_all_results_anew(here):
    here.fill("id", "1", "2", name="e.csv")
    run = ("run", "-q", "e.csv", "--header", *KEEP, "echo", "{id}")
    here.teaqueue(*run)
    assert "To start afresh, delete it and e.done.csv first." in here.teaqueue(*run).err
    for name in ("r.jsonl", "e.done.csv"):
        (here / name).unlink()
    here.teaqueue(*run)
    assert results(here, "-q", "e.csv") == b"1\n2\n"
