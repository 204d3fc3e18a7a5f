"""Tables, comments, and the other lines of a file that are no work."""

import signal

import pytest

from teaqueue import Queue, Refused
from tests.support.folder import wait_for

SAMPLES = [f"s{number}" for number in range(6)]
ALIGN = ("./align", "{sample}", "{READ1}", "{read2}")


@pytest.fixture
def sheet(here):
    """As a spreadsheet saves it. Returns its bytes."""
    (here / "raw reads").mkdir()
    rows = ["Samples of March;;", ";;", "Sample;Read1;Read2"]
    for name in SAMPLES:
        for end in "12":
            (here / f"raw reads/{name};{end}.fq").write_text(f"{name} read {end}\n")
        rows.append(f'{name};"raw reads/{name};1.fq";"raw reads/{name};2.fq"')
    (here / "samples.csv").write_bytes("\r\n".join([*rows, ";;", ""]).encode("utf-8-sig"))
    here.script("align", 'echo "$1" | ./worker && cat "$2" "$3" > "$1.bam"')
    return (here / "samples.csv").read_bytes()


def assert_all_aligned(here, sheet):
    assert here.lines("finished") == SAMPLES and (here / "samples.csv").read_bytes() == sheet
    assert all(here.lines(f"{name}.bam") == [f"{name} read 1", f"{name} read 2"] for name in SAMPLES)


def test_a_sample_sheet_is_stopped_half_way_and_goes_on(here, sheet):
    here.hold("s2")
    run = here.start("teaqueue", "run", "-q", "samples.csv", "--header", *ALIGN)
    here.reaches("started", 3)
    run.send_signal(signal.SIGINT)
    run.says("Letting running lines finish")
    here.release("s2")
    assert "3 done, 0 failed, 3 left" in run.ends(130).err
    assert [row[:2] for row in here.listed("-q", "samples.csv")] == SAMPLES[3:]
    assert "--no-header" in here.teaqueue("run", "-q", "samples.csv", *ALIGN).err
    assert_all_aligned(here, sheet)


def test_a_sample_sheet_with_a_separate_server_and_client(here, sheet):
    here.hold("s2")
    server = here.server("--header", "samples.csv")
    client = here.client("-q", "samples.csv", "--exit-when-done", *ALIGN)
    here.reaches("started", 3)
    server.interrupt()
    here.release("s2")
    here.server("samples.csv")
    client.ends()
    assert_all_aligned(here, sheet)
    assert "s0" not in here.teaqueue("list", "-q", "samples.csv").out


def test_a_dry_run_fills_in_the_columns(here, sheet):
    out = here.teaqueue("run", "-q", "samples.csv", "--header", "--dry-run", "echo", "{sample}").out
    assert out.split("\n")[:-1] == [f"echo {name}" for name in SAMPLES] and not (here / ".teaqueue").exists()


def test_rows_that_another_command_finished_are_not_skipped_unasked(here):
    here.fill("a,b", "1,2")
    here.teaqueue("run", "--header", "./worker")
    told = here.teaqueue("run", "--header", "cat", code=2).err
    assert "./worker" in told and "--resume" in told and "--done" in told
    assert here.teaqueue("run", "--done", "cat.done", "cat").out == "1,2\n"
    here.append("3,4")
    here.teaqueue("run", "--done", "done.txt", "./worker")
    here.append("5,6")
    assert here.teaqueue("run", "--resume", "cat").out == "5,6\n"
    assert here.lines("finished") == ["1,2", "3,4"]


def test_a_separate_server_counts_as_another_command(here):
    here.fill("a,b", "1,2")
    here.teaqueue("run", "--header", "./worker")
    assert "another command: ./worker" in here.start("teaqueue-server", "--exit-when-done").ends(2).err
    for flags in (["--resume"], []):
        here.start("teaqueue-server", "--exit-when-done", *flags).ends()
    assert "another command: teaqueue-client" in here.teaqueue("run", "cat", code=2).err


def test_a_table_may_be_sorted_and_edited_but_its_header_stays_on_top(here):
    here.fill("name,n", "z,1", "a,2")
    here.teaqueue("run", "--header", "./worker")
    here.fill("Title", "name,n", "a,2", "m,3", "z,1")
    here.teaqueue("run", "./worker")
    here.fill("a,2", "m,3", "name,n", "q,4", "z,1")
    assert "now on line 3" in here.teaqueue("run", "--header", "./worker", code=2).err
    assert here.lines("finished") == ["z,1", "a,2", "m,3"]


def test_verbs_do_not_change_a_tables_rows(here):
    here.fill(*(rows := ["name,n", "a,1", "bad,2"]))
    here.teaqueue("run", "--header", "./worker", code=1)
    for words in (["redo", "--all"], ["cancel", "--all"], ["tidy"]):
        assert "is a table" in here.teaqueue(*words, code=2).err
    here.fill(name="done.txt")
    here.teaqueue("run", "./worker", code=1)
    assert here.lines() == rows and here.lines("finished") == ["a,1", "a,1"]


@pytest.mark.parametrize("is_served", [False, True])
@pytest.mark.parametrize("flag", ["--header", "--colsep=,"])
def test_a_row_with_an_open_quote_is_not_added(here, flag, is_served):
    here.fill("name,n")
    here.teaqueue("run", flag, "./worker")
    if is_served:
        here.server()
    assert "not closed" in here.teaqueue("add", "a,1", 'b,"2', code=2).err
    here.teaqueue("add", 'c,"3"')
    assert here.listed() == ['c,"3"']


def test_while_a_table_is_served_rows_may_change_and_columns_may_not(here):
    here.fill("name,n", "a,1")
    run = here.start("teaqueue", "run", "--wait", "--header", "./worker")
    here.reaches("done.txt", 1)
    here.fill("n,name", "2,b", "1,a")
    run.says("not the one that clients were told")
    here.fill("name,n", "b,2", ",", "a,1")
    assert here.reaches("finished", 2) == ["a,1", "b,2"]
    run.interrupt()


def test_a_new_list_in_a_tables_place_does_not_lose_its_first_line(here):
    here.fill("name,n", "a,1")
    here.teaqueue("run", "--header", "true")
    here.fill("first", "second")
    assert "--no-header" in here.teaqueue("run", "cat", code=2).err
    assert here.teaqueue("run", "--no-header", "cat").out == "first\nsecond\n" and here.lines() == []


@pytest.mark.parametrize(
    ("rows", "flags", "reason"),
    [
        (["a,b", *["1,2"] * 50_000, '3,"x', 'y"'], [], "line 50002 has a newline inside a field"),
        (["", ",,"], [], "no header row"),
        (["a,a", "1,2"], [], "two columns named 'a'"),
        (["a,b", "1,2,3", "4,5,6"], [], "has 2 fields"),
        (["a,b", "1,2"], ["--colsep", " +"], "one character"),
        (["a,b", "1,2"], ["--forget"], "never rewritten"),
        (["a,b", "1,2"], ["--trim"], "empty fields"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_table_is_refused_before_anything_runs(here, rows, flags, reason):
    here.fill(*rows)
    assert reason in here.teaqueue("run", "--header", *flags, "./worker", code=2).err
    assert here.lines() == rows and not here.lines("started")


def test_a_separator_is_remembered_until_it_is_turned_off(here):
    here.fill("a\tb", "\t", "\td")
    assert here.teaqueue("run", "--colsep", "\\t", "echo", "{2}-{1}").out == "b-a\nd-\n"
    here.fill("e\tf")
    assert here.teaqueue("run", "echo", "{2}").out == "f\n"
    here.fill("g\th")
    here.teaqueue("run", "--colsep", "none", "echo", "{2}", code=2)


def test_comments_stay_in_the_file_until_that_is_turned_off(here):
    here.fill("# heading #tq: nonsense", "a", " # work", "#b")
    assert "held" not in here.teaqueue("run", "--comments", "./worker").err
    assert here.lines("finished") == ["a", " # work"] and here.lines() == ["# heading #tq: nonsense", "#b"]
    here.fill("#b", "c")
    assert here.listed() == ["c"] and here.teaqueue("run", "cat").out == "c\n"
    assert here.teaqueue("run", "--no-comments", "cat").out == "#b\n"


def test_a_script_has_comments_and_a_later_list_does_not(here):
    here.fill("# greet", "echo hello")
    assert here.teaqueue("run", "--shell").out == "hello\n" and here.lines("done.txt") == ["echo hello"]
    assert here.teaqueue("run", "cat").out == "# greet\n"


@pytest.mark.parametrize("start", [".", "$PWD"])
def test_the_queues_own_files_are_no_work(here, start):
    (here / "sub").mkdir()
    here.fill(name="sub/queue.txt")
    for _ in range(2):
        run = here.shell(f"find {start} -type f > queue.txt; teaqueue run basename {{}}")
        assert sorted(run.out.split()) == ["queue.txt", "worker"] and run.err.count("own files") == 1


def test_a_server_skips_own_files_and_comments_that_are_appended(here):
    here.fill()
    here.server("--comments")
    here.append("./done.txt", "# note", "a")
    wait_for(lambda: here.listed() == ["a"])


def test_python_keywords(here):
    here.fill("# note", "name;n", "a;1", "b;2")
    queue, rows = Queue(here / "queue.txt"), []
    queue.work(rows.append, header=True, comments=True, exit_when_done=True)
    assert rows == [{"name": "a", "n": "1"}, {"name": "b", "n": "2"}]
    with pytest.raises(Refused, match="another command"):
        queue.work(len, exit_when_done=True)
    assert queue.work(len, resume=True, exit_when_done=True).done == 0


def test_a_column_whose_name_the_shell_has_split_is_refused(here):
    here.fill("id,Full Name", "1,Ada L")
    assert "'{Full Name}'" in here.teaqueue("run", "--header", "echo", "{id}", "{Full", "Name}", code=2).err
    assert here.teaqueue("run", "--header", "echo", "{id}", "{Full Name}").out == "1 Ada L\n"
