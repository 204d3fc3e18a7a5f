"""Input past each stated limit. The endless and the huge cases pass only if the refusal comes early."""

import sys

import pytest

from tests.support.folder import LONG, needs

MIB = 1024 * 1024
CAPPED = f"prlimit --data={400 * MIB}"
ENDLESS_LINE = "tr '\\0' x < /dev/zero"
pytestmark = needs("prlimit")


def in_python(here, call, cap=CAPPED):
    """What the refusal says."""
    program = "import itertools, teaqueue\nqueue = teaqueue.Queue('queue.txt')\n"
    program += f"try:\n    {call}\nexcept teaqueue.Refused as error:\n    print(error)"
    return here.start(*cap.split(), sys.executable, "-c", program).ends().out


@pytest.mark.parametrize(
    ("source", "words", "refusal"),
    [
        (f"head -c {16 * MIB + 1} /dev/zero | tr '\\0' x", "add", "over 16 MiB"),
        (ENDLESS_LINE, "add", "over 16 MiB"),
        (ENDLESS_LINE, "add -0", "over 16 MiB"),
        (ENDLESS_LINE, "run cat", "over 16 MiB"),
        ("cat /dev/zero", "add", "add -0"),
        ("yes | tr '\\n' '\\r'", "add", "CR-only"),
        ("true", "add < huge", "over 1 GiB"),
        ("true", "add --from-json huge", "over 1 GiB"),
        ("true", f"add --meta k={'x' * 65536} a", "over 64 KiB"),
        ("true", "run -j 4097 cat ::: a", "up to 4,096"),
        ("true", "run -n 100001 cat ::: a", "to 100,000"),
        ("true", "run --retries 1000000000 cat ::: a", "to 999,999,999"),
        ("true", "run --no-retry-on 00019999 cat ::: a", "from 1 to 255"),
        ("true", "run --timeout 36501d cat ::: a", "over 100 years"),
        ("true", f"run --timeout {'9' * 50_000} cat ::: a", "not a duration"),
    ],
    ids=lambda text: text[:24],
)
def test_a_command_refuses_it_in_little_memory(here, source, words, refusal):
    with open(here / "huge", "wb") as file:
        file.truncate(1024 * MIB + 1)
    refused = here.shell(f"{source} | {CAPPED} teaqueue {words}", code=2)
    assert refusal in refused.err and len(refused.err) < 1000 and here.lines() == []


def test_add_takes_lines_of_just_the_longest_size(here):
    lines = ["a", "x" * 16 * MIB, "y" * 16 * MIB]
    here.teaqueue("add", input="\r\n".join(lines).encode())
    assert here.lines() == lines


@pytest.mark.parametrize(
    ("call", "refusal"),
    [
        (f"queue.add('x' * {16 * MIB + 1})", "over 16 MiB"),
        (f"queue.add_many('x' * ({17 * MIB} + n) for n in itertools.count())", "over 16 MiB"),
        (f"queue.add_many(['x' * {17 * MIB}] * 5000)", "over 16 MiB"),
        (f"queue.map(len, ['x' * {17 * MIB}] * 5000)", "over 16 MiB"),
        ("queue.add('a', meta={'k': 'x' * 65536})", "over 64 KiB"),
        ("queue.work(len, jobs=4097)", "4,096"),
        ("queue.work(len, jobs=10**6, processes=True)", "4,096"),
        ("queue.work(len, batch=100_001)", "to 100,000"),
    ],
)
def test_python_refuses_it_in_little_memory(here, call, refusal):
    assert refusal in in_python(here, call) and here.lines() == []


@pytest.mark.skipif(not LONG, reason="needs TEAQUEUE_LONG=1")
def test_an_endless_add_is_refused_at_a_gibibyte(here):
    cap = f"prlimit --data={1500 * MIB}"
    assert "over 1 GiB" in here.shell(f"yes | {cap} teaqueue add", code=2).err
    grown = f"seq 100000 | {cap} teaqueue add --from-json - --meta k={'x' * 60_000}"
    assert "over 1 GiB" in here.shell(grown, code=2).err
    assert "over 1 GiB" in in_python(here, f"queue.add_many(itertools.repeat('x' * {MIB}))", cap)
    assert here.lines() == []


@pytest.mark.parametrize(
    "worker", ["echo {//}", "--split echo", "--per {//} --at-once 1 echo {}", "--out o/{} cat"]
)
def test_a_line_of_megabytes_that_cannot_be_an_argument_fails_alone(here, worker):
    here.fill(long := "x" * 12 * MIB + "/y", "short")
    assert "too long for" in here.teaqueue("run", *worker.split(), code=1).err
    assert here.lines() == [long]


def test_a_line_that_json_spells_in_over_32_mib_gets_its_file(here):
    here.fill("a," + "\1" * 6 * MIB)
    here.teaqueue("run", "--colsep", ",", "--out", "o/{1}", "wc", "-l")
    assert here.lines("o/a") == ["1"]


@pytest.mark.parametrize(
    "worker", [["yes"], ["--shell", "yes {} &"], ["-n2", "sh", "-c", "grep -q a && yes; true"]]
)
def test_a_worker_whose_result_never_ends_is_ended(here, worker):
    here.fill("a")
    assert "over 64 MiB" in here.teaqueue("run", "--results", "r.jsonl", *worker, code=1).err
    assert here.lines() == ["a"] and here.lines("r.jsonl") == []


def test_a_line_whose_result_is_too_large_leaves_no_file(here):
    here.fill("a")
    code = f"echo whole > {{out}}; head -c {64 * MIB + 1} /dev/zero"
    here.teaqueue("run", "--results", "r.jsonl", "--out", "o/{}", "--shell", code, code=1)
    assert not (here / "o/a").exists()


def test_the_dashboard_refuses_a_form_of_over_8_mib(here):
    from tests.support.dashboard import dashboard, fetch

    here.fill("a")
    link = dashboard(here)
    assert "over 8 MiB" in fetch(link, "/queues/queue.txt/add", b"lines=" + b"x" * (8 * MIB - 5))
    assert "4096" in fetch(link, "/queues/queue.txt/slots", b"slots=4097").replace(",", "")
    assert here.lines() == ["a"]
