"""Lists as people bring them."""

import os

import pytest

LISTS = {
    "windows": (b"\xef\xbb\xbfa\r\nb\r\n", b"a\nb\n"),
    "mixed ends": (b"a\r\nb\nc\r\r\n", b"a\nb\nc\n"),
    "two windows files joined": (b"\xef\xbb\xbfa\r\n\xef\xbb\xbfb\r\n", b"a\nb\n"),
    "no final newline": (b"a\nb", b"a\nb\n"),
    "blank lines": (b"\n \t\na\n\r\n\nb\n\n", b"a\nb\n"),
    "copies": (b"a\na\nb\na\n", b"a\na\nb\na\n"),
    "not utf-8": (b"na\xefve\nna\xc3\xafve\n", b"na\xefve\nna\xc3\xafve\n"),
    "looks like code": (b"$(touch x); `y` 'z\n--help\n# no comment\na\\n\tb\n", None),
    "padded": (b" a\nb \n", None),
    "carriage return inside": (b"a\rb\nc\n", None),
    "larger than a pipe": (b"x" * 300_000 + b"\ny\n", None),
}


@pytest.mark.parametrize("name", LISTS)
@pytest.mark.parametrize("mode", [[], ["--stream"]], ids=["spawn", "stream"])
def test_each_line_reaches_the_worker_and_the_log_unchanged(here, name, mode):
    saved, expected = LISTS[name]
    (here / "queue.txt").write_bytes(saved)
    here.teaqueue("run", *mode, "tee", "-a", "seen")
    assert (here / "seen").read_bytes() == (here / "done.txt").read_bytes() == (expected or saved)
    assert (here / "queue.txt").read_bytes() == b""


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("a\né\n".encode("utf-16"), "UTF-16"),
        ("abcd\né\n".encode("utf-16-le"), "UTF-16LE"),
        ("a\né\n".encode("utf-32"), "UTF-32"),
        ("a\0é\0".encode(), "NUL"),
        ("a\ré\r".encode(), "CR-only"),
    ],
)
def test_a_refused_file_is_untouched_and_the_fix_that_is_named_works(here, saved, cause):
    (here / "queue.txt").write_bytes(saved)
    message = here.teaqueue("run", "cat", code=2).err
    assert cause in message and message.count("\n") == 1
    assert (here / "queue.txt").read_bytes() == saved
    here.shell(message.partition("Convert it: ")[2])
    assert here.teaqueue("run", "cat").out.endswith("\né\n")


def test_spaces_at_the_ends_are_named_once_and_trim_strips_them(here):
    here.fill("a", " b", "c ")
    assert here.teaqueue("run", "true").err.count("line 2 starts or ends with spaces") == 1
    here.fill("a", " b", "c  #tq: priority=1")
    assert here.teaqueue("run", "--trim", "cat").out == "a\nb\nc\n"


def test_a_line_over_the_limit_fails_alone_and_stays(here):
    limit = 16 * 1024 * 1024
    here.fill("a", "x" * (limit + 1), "y" * limit, "b")
    run = here.teaqueue("run", "wc", "-c", code=1)
    assert run.out.split() == ["2", str(limit + 1), "2"]
    assert "line 2 counts as failed: it is over 16 MiB" in run.err
    assert here.lines() == ["x" * (limit + 1)]


def test_lines_that_stay_keep_their_bytes_and_the_file_its_mode_and_link(anywhere):
    (anywhere / "lists").mkdir()
    real = anywhere / "lists/real.txt"
    real.write_bytes(b"\xef\xbb\xbfgood\r\nbad \xe9\r\n\r\nkeep #tq:  HOLD\r\nalso good\nbad end\n")
    real.chmod(0o640)
    (anywhere / "queue.txt").symlink_to("lists/real.txt")
    before = real.read_bytes()
    anywhere.teaqueue("run", "./worker", code=1)
    assert real.read_bytes() == b"\xef\xbb\xbfbad \xe9\r\n\r\nkeep #tq:  HOLD\r\nbad end\n"
    assert (anywhere / "queue.txt").is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert (anywhere / ".teaqueue/queue.txt/previous.txt").read_bytes() == before


def test_with_nothing_to_remove_the_file_is_not_touched(here):
    here.fill("bad")
    before = os.stat(here / "queue.txt")
    here.teaqueue("run", "./worker", code=1)
    after = os.stat(here / "queue.txt")
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_private_queue_gets_private_logs(here):
    here.fill("secret")
    (here / "queue.txt").chmod(0o600)
    here.teaqueue("run", "--capture", "cat")
    holders = [path for path in here.path.rglob("*") if path.is_file() and b"secret" in path.read_bytes()]
    assert len(holders) >= 4 and all(path.stat().st_mode & 0o077 == 0 for path in holders)


def test_a_finished_line_put_back_runs_again_unless_unique(here):
    here.fill("a", "b")
    here.teaqueue("run", "true")
    here.fill("a", "c", "c")
    again = here.teaqueue("run", "cat")
    assert again.out == "a\nc\nc\n" and "--unique" in again.err
    here.fill("b", "d", "d", "a")
    assert here.teaqueue("run", "--unique", "cat").out == "d\n"
    assert here.lines() == []


def test_with_no_checkpoint_an_existing_done_txt_counts(here):
    here.fill("a", "b", "b", "c")
    (here / "done.txt").write_bytes(b"\xef\xbb\xbfb\r\n\r\nelsewhere\r\na")
    run = here.teaqueue("run", "cat")
    assert run.out == "b\nc\n" and "Skipping 2 lines" in run.err
    assert (here / "done.txt").read_bytes().endswith(b"\r\na\nb\nc\n")


def test_another_queue_has_its_own_log_and_done_is_remembered(here):
    here.fill("a", name="videos.txt")
    here.teaqueue("run", "-q", "videos.txt", "true")
    here.fill("b", name="videos.txt")
    here.teaqueue("run", "-q", "videos.txt", "--done", "log.txt", "true")
    here.fill("c", name="videos.txt")
    here.teaqueue("run", "-q", "videos.txt", "true")
    assert (here.lines("videos.done.txt"), here.lines("log.txt")) == (["a"], ["b", "c"])


@pytest.mark.parametrize("how", ["flag", "read-only"])
def test_a_file_that_is_not_rewritten_is_resumed_by_its_log(here, how):
    here.fill("a", "bad", "b")
    flags = ["--no-rewrite"] * (how == "flag")
    if how == "read-only":
        (here / "queue.txt").chmod(0o444)
    first = here.teaqueue("run", *flags, "./worker", code=1)
    assert how == "flag" or "be rewritten" in first.err
    assert "cannot be rewritten" in here.teaqueue("cancel", "bad", code=2).err
    (here / "mended").touch()
    here.teaqueue("run", *flags, "./worker")
    assert here.lines() == ["a", "bad", "b"] and here.lines("finished") == ["a", "b", "bad"]


def test_one_queue_can_feed_on_the_log_of_another(here):
    here.fill("a", "b")
    second = here.start(
        "sh", "-c", "touch done.txt; exec teaqueue run -q done.txt --no-rewrite --wait cat"
    ).says("Serving")
    here.teaqueue("run", "true")
    assert here.reaches("done.done.txt", 2) == ["a", "b"]
    second.interrupt()


def test_copies_each_run_but_never_at_once(here):
    here.fill("a", "a", "b", "a")
    here.hold("a")
    run = here.start("teaqueue", "run", "-j4", "./worker")
    here.reaches("done.txt", 1)
    assert sorted(here.reaches("started", 2)) == ["a", "b"]
    here.release("a")
    run.ends()
    assert here.lines("done.txt") == ["b", "a", "a", "a"]
