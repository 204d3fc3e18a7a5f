"""What each kind of worker hands to the server: results, the end of stderr, usage and live output."""

import sys

import pytest

from tests.support.folder import wait_for

KINDS = ["", "--shell", "-n3", "--stream", "-j2 --group"]


def run_words(flags, worker):
    return ["run", *flags.split(), worker, *([] if "--stream" in flags else ["{}"])]


@pytest.mark.parametrize("flags", ["", "-j3", "-j3 --shell", "-j2 -n7", "--capture"])
def test_stdout_becomes_the_result_byte_for_byte_and_is_not_printed(here, flags):
    here.fill(*range(30))
    worker = here.script("job", r"""for n; do printf '%s\0\377' "$n"; [ "$n" != 7 ] || seq 99999; done""")
    assert here.teaqueue(*run_words(f"--results kept {flags}", worker)).out == ""
    long = "".join(f"{number}\n" for number in range(1, 100_000))
    assert here.teaqueue("results", "kept").out == "".join(f"{n}\0\udcff{long * (n == 7)}" for n in range(30))


def test_a_childs_late_output_belongs_to_its_own_lines_result(here):
    here.fill(*range(6))
    worker = here.script("job", '[ "$1" != 3 ] || (sleep 0.2; echo late) &\necho "$1"')
    here.teaqueue(*run_words("--results kept --shell", worker))
    assert [row["result"] for row in here.objects("results", "kept")][2:5] == ["2\n", "3\nlate\n", "4\n"]


def test_a_child_that_never_lets_go_of_the_result_runs_into_the_timeout(anywhere):
    anywhere.fill("a")
    run = anywhere.teaqueue(
        "run", "--results", "kept", "--timeout", "0.3", "--shell", "sleep 99 & : {}", code=1
    )
    assert anywhere.objects("history")[0]["outcome"] == "timeout", run.err


def test_a_streams_results_are_kept_at_any_size_and_its_other_output_is_printed(here):
    here.fill(*range(3000), "bare", "empty", "long", "too long", "with\ttab")
    program = r"""import sys
special = {"bare": "", "empty": "\t", "long": "\t" + "é" * 3_000_000, "too long": "\t" + "x" * 65 * 2**20}
print("hello")
for line in sys.stdin:
    print(line[:-1] + special.get(line[:-1], f"\t<{line[:-1]}>\t"), flush=True)"""
    run = here.teaqueue("run", "--results", "kept", "--stream", sys.executable, "-c", program, code=1)
    assert set(run.out.split()) == {"hello"} and here.lines() == ["too long"] and "64 MiB" in run.err
    expected = [*(f"<{number}>\t" for number in range(3000)), "", "é" * 3_000_000, "<with\ttab>\t", ""]
    assert here.teaqueue("results", "kept").out.split("\n") == expected


@pytest.mark.parametrize("flags", KINDS)
def test_the_end_of_a_failures_stderr_is_kept_and_no_other_lines(here, flags):
    here.fill(*range(5), "bad", "z")
    each = 'echo "about $l" >&2; [ "$l" != bad ] || { seq 9999 >&2; echo the reason >&2; exit 3; }; echo "$l"'
    loop = "while read -r l" if "--stream" in flags else "for l"
    run = here.teaqueue(*run_words(flags, here.script("job", f"{loop}; do {each}; done")), code=1)
    assert "the reason" in run.err.partition("6 done, 1 failed")[2] and "about z" in run.err
    (failed,) = [attempt for attempt in here.objects("history", "--output") if attempt.get("stderr")]
    written = "about bad\n" + "".join(f"{number}\n" for number in range(1, 10_000)) + "the reason\n"
    assert (failed["line"], failed["stderr"], failed["stderr_cut"]) == (
        "bad",
        written[-4096:],
        len(written) - 4096,
    )


def test_cpu_time_and_peak_memory_are_the_workers_own_or_absent(anywhere):
    anywhere.fill(200, 0)
    program = "import time; b = b'x' * (int(input()) << 20)\nwhile b and time.process_time() < 0.5: pass"
    anywhere.teaqueue("run", sys.executable, "-S", "-c", program)
    large, small = anywhere.objects("history")
    assert large["cpu_seconds"] >= 0.5 > small["cpu_seconds"] and "process_time" in large["command"]
    assert 200 < large["peak_bytes"] / 2**20 < 230 and small.get("peak_bytes") is None


@pytest.mark.parametrize("flags", ["", "-n3", "--stream", "-kj2", "--out o/{}"])
def test_tail_shows_both_streams_of_a_running_line(here, flags):
    here.fill("a")
    here.hold("a")
    worker = here.script(
        "job", "echo to stdout; echo to stderr >&2; while [ -e hold/a ]; do sleep 0.02; done; cat"
    )
    run = here.start("teaqueue", *run_words(flags, worker)).says("Serving")
    wait_for(lambda: all(f"to std{name}" in here.teaqueue("tail").out for name in ("out", "err")))
    here.release("a")
    run.ends()


@pytest.mark.parametrize("flags", ["-n3", "-k -n3", "--stream"])
def test_a_line_that_needs_several_slots_fails_where_a_worker_has_one(here, flags):
    here.fill("a", "wide #tq: slots=2", "b")
    run = here.teaqueue("run", "-j2", *flags.split(), "cat", code=1)
    assert "it needs 2 slots" in run.err and sorted(here.lines("done.txt")) == ["a", "b"]


@pytest.mark.parametrize("flags", ["--results kept", "--out o/{}", "-k"])
def test_a_failures_stdout_that_was_withheld_is_in_the_history(here, flags):
    here.fill("good", "bad")
    here.teaqueue(*run_words(flags, here.script("job", 'echo "said $1"; [ "$1" = good ]')), code=1)
    good, bad = here.objects("history", "--output")
    assert bad["stdout"] == "said bad\n" and bool(good.get("stdout")) == ("--results" in flags)


@pytest.mark.parametrize(("worker", "warnings"), [("s/.*/sq\\n&/", 1), ("s/$/\\tsq/", 0)])
def test_a_stream_that_gives_no_results_is_told_how(here, worker, warnings):
    here.fill(*range(50))
    assert (
        here.teaqueue("run", "--results", "kept", "--stream", "sed", worker).err.count("line<TAB>result")
        == warnings
    )
