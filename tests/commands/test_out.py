"""--out."""

import gzip
import os
import signal

import psutil
import pytest

from tests.commands.test_examples import is_video, make_videos
from tests.support.folder import is_alive, needs, wait_for

# Writes half of its file, waits for as long as its line is held, and writes the rest.
HALVES = """printf half > "$2"; echo $$ >> pids; echo "$1" >> started
while [ -e "hold/${1##*/}" ]; do sleep 0.02; done
case $1 in *bad*) exit 3 ;; esac
printf ' of %s' "$1" >> "$2"
"""


def tree(folder):
    """Each file's content, and None for each folder."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def litter(here):
    return list(here.path.rglob(".teaqueue-out*"))


@needs("ffmpeg")
def test_ffmpeg_mirrors_a_tree_of_videos_and_the_summary_has_its_last_line_for_a_corrupt_one(here):
    names = ["talks/-intro: one.webm", "talks/2024/b.webm", "c.webm"]
    for name in [*names, "broken/corrupt.webm"]:
        (here / name).parent.mkdir(parents=True, exist_ok=True)
    make_videos(here, names)
    (here / "broken/corrupt.webm").write_bytes(b"no video at all" * 99)
    run = here.shell(
        "find . -name '*.webm' > queue.txt; teaqueue run -j2 --out 'out/{.}.mp4' ffmpeg -i {} {out}", code=1
    )
    made = [name.replace(".webm", ".mp4") for name in names]
    assert set(tree(here / "out")) == {*made, "talks", "talks/2024"} and not litter(here)
    assert all(is_video(here / "out" / name) for name in made)
    own_last_line = here.shell("! ffmpeg -i ./broken/corrupt.webm x.mp4").err.splitlines()[-1]
    assert own_last_line in run.err.partition("3 done, 1 failed")[2]


@pytest.mark.parametrize(
    "worker", [["gzip", "-c", "{}"], ["--shell", "gzip < {}"], ["--split", "gzip", "-c"]]
)
def test_without_the_placeholder_stdout_is_the_file(here, worker):
    contents = {"a": os.urandom(700_000), "b": b""}
    for name, data in contents.items():
        (here / name).write_bytes(data)
    here.fill(*contents)
    assert here.teaqueue("run", "-j2", "--out", "z/{}.gz", *worker).out == ""
    assert {name[:-3]: gzip.decompress(data) for name, data in tree(here / "z").items()} == contents


def test_an_empty_stdout_is_an_empty_file_and_a_childs_late_output_is_part_of_it(here):
    here.fill("silent", "late")
    run = here.teaqueue(
        "run", "--out", "o/{}", "--shell", "[ {} = silent ] || { (sleep 0.2; echo child) & echo parent; }"
    )
    assert tree(here / "o") == {"silent": b"", "late": b"parent\nchild\n"} and "o/silent is empty" in run.err


def test_out_has_the_files_own_name_from_any_folder_and_stdout_is_still_printed(here):
    here.fill("sample,file", "s 1,x", name="table.csv")
    code = "cd /; echo {file} > {out//}/{out/}; echo {out/.}"
    run = here.teaqueue("run", "-q", "table.csv", "--header", "--out", "o/{sample}.txt", "--shell", code)
    assert run.out == "s 1\n" and tree(here / "o") == {"s 1.txt": b"x\n"}


def test_with_only_out_the_line_is_on_stdin_or_appended(here):
    here.fill("a")
    here.teaqueue("run", "--out", "o/{}", "tee", "{out}")
    here.teaqueue(
        "run", "--out", "o/{1}-{2}", here.script("job", 'echo "$2$3" > "$1"'), "{out}", ":::", "b", ":::", "c"
    )
    assert tree(here / "o") == {"a": b"a\n", "b-c": b"bc\n"}


def test_a_failure_or_a_timeout_leaves_no_file_and_no_folder_and_keeps_the_older_file(here):
    here.fill("new/bad", "old/bad", "new/slow #tq: timeout=0.2")
    (here / "o/old").mkdir(parents=True)
    (here / "o/old/bad").write_text("older")
    here.hold("slow")
    here.teaqueue("run", "-j2", "--out", "o/{}", here.script("job", HALVES), "{}", "{out}", code=1)
    assert tree(here / "o") == {"old": None, "old/bad": b"older"} and not litter(here)


def test_a_second_ctrl_c_leaves_nothing(here):
    here.fill("a")
    here.hold("a")
    run = here.start("teaqueue", "run", "--out", "o/{}", here.script("job", HALVES), "{}", "{out}")
    here.reaches("started", 1)
    run.send_signal(signal.SIGINT)
    run.says("Letting").interrupt(130)
    assert not (litter(here) or (here / "o").exists()) and here.lines() == ["a"]


@pytest.mark.parametrize("afterwards", ["same lines", "other lines", "another host"])
def test_a_restart_removes_what_a_kill_of_client_and_watchdog_left_though_the_workers_live_on(
    here, afterwards
):
    here.fill("x/a", "b")
    here.hold("a", "b")
    words = ["run", "-j2", "--out", "o/{}", here.script("job", HALVES), "{}", "{out}"]
    run = here.start("teaqueue", *words)
    here.reaches("started", 2)
    orphans = here.lines("pids")
    try:
        (watchdog,) = [child for child in psutil.Process(run.pid).children() if str(child.pid) not in orphans]
        watchdog.kill()
        run.crash()
        stages = list(litter(here)[0].iterdir())
        assert len(stages) == 2 and not (here / "o").exists()
        for stage in stages if afterwards == "another host" else ():
            digest, _, rest = stage.name.split("+", 2)
            stage.rename(stage.with_name(f"{digest}+elsewhere+{rest}"))
        lines = ["c"] if afterwards == "other lines" else ["x/a", "b"]
        here.fill(*lines)
        here.hold("c")
        again = here.start("teaqueue", *words)
        here.reaches("started", 2 + len(lines))
    finally:
        here.shell("rm hold/*")
    again.ends()
    wait_for(lambda: not any(map(is_alive, orphans)))
    files = {name: data for name, data in tree(here / "o").items() if data}
    assert files == {line: f"half of {line}".encode() for line in lines} and not litter(here)


def test_of_two_lines_with_one_file_the_later_fails_also_at_the_next_start(here):
    here.fill(*(f"{number}.{kind}" for number in range(20) for kind in ("webm", "mov")), "0.webm")
    for _ in range(2):
        run = here.teaqueue("run", "-j4", "--out", "o/{.}.mp4", "echo", "{}", code=1)
        assert here.lines() == [f"{number}.mov" for number in range(20)]
        assert tree(here / "o") == {f"{number}.mp4": b"%d.webm\n" % number for number in range(20)}
        assert "o/0.mp4 is the file of an earlier line, 0.webm" in run.err
    here.fill("0.mov")
    (here / "o/0.mp4").unlink()
    here.teaqueue("run", "--out", "o/{.}.mp4", "echo", "{}")
    here.fill("1.avi")  # The queue was drained, so this is a new run.
    here.teaqueue("run", "--out", "o/{.}.mp4", "echo", "{}")
    assert [(here / f"o/{number}.mp4").read_text() for number in (0, 1)] == ["0.mov\n", "1.avi\n"]


def test_a_clash_between_clients_is_found_under_any_name_of_the_folder(here):
    here.fill("a.webm")
    here.hold("a.webm")
    (here / "o").mkdir()
    (here / "link").symlink_to("o")
    here.server()
    here.client("--out", "o/{.}", here.script("job", HALVES), "{}", "{out}")
    here.reaches("started", 1)
    here.append("a.mov")
    here.client("--out", "./link/{.}", "./job", "{}", "{out}").says("is the file of an earlier line, a.webm")
    here.release("a.webm")
    here.reaches("done.txt", 1)
    assert tree(here / "o") == {"a": b"half of a.webm"}


@pytest.mark.parametrize(
    ("line", "template", "worker", "reason"),
    [
        ("in.mp4", "{.}.mp4", "cat {}", "its own input"),
        ("in.mp4", "./hold/../{}", "cat", "its own input"),
        ("link", "{//}/in.mp4", "cat {}", "its own input"),
        ("in", "{}.mp4", "dd if=./{}.mp4", "its own input"),
        ("in", "{}.mp4", "--shell grep x <'{}'.mp4 >{out}", "its own input"),
        ("work", "{}er", "./worker", "its own input"),
        ("queue.txt/journal", ".teaqueue/{}", "echo {}", "belongs to the queue"),
        ("done.pdf", "{.}.txt", "echo {}", "belongs to the queue"),
        ("hold", "{}", "echo x", "a folder or a device"),
        ("../escaped", "o/{}", "echo {}", "leads out of o/"),
        ("a/../../escaped", "o/{}", "echo {}", "leads out of o/"),
        ("a/", "o/{}", "echo {}", "no name for a file"),
        ("in.mp4/x", "{}.y", "echo {}", "Not a directory"),
        ("x" * 300, "o/{}", "echo {}", "File name too long"),
        ("a", "o/{}", "true {} {out}", "wrote no {out}"),
        ("a", "o/{}", "touch {} {out}.png", "wrote a.png and not {out}"),
        ("a", "o/{}", "mkdir -p {} {out}", "must be a file"),
    ],
    ids=lambda value: value[:20],
)
def test_a_line_fails_and_changes_nothing(here, line, template, worker, reason):
    here.fill(line)
    here.fill("earlier", name="done.txt")
    (here / "in.mp4").write_text("precious")
    (here / "link").symlink_to("in.mp4")
    run = here.teaqueue("run", "--out", template, *worker.split(), code=1)
    assert reason in run.err.partition("0 done, 1 failed")[2]
    assert (here / "in.mp4").read_text() == "precious" and here.lines("done.txt") == ["earlier"]
    assert not (litter(here) or (here / "o").exists() or (here / "escaped").exists())


def test_no_line_replaces_a_log_or_results_of_any_name(here):
    here.fill("one", "log", "kept")
    run = here.teaqueue(
        "run", "--done", "log.txt", "--results", "kept.txt", "--out", "{}.txt", "echo", "{}", code=1
    )
    assert here.lines("log.txt") == ["one"] and len(here.lines("kept.txt")) == 1 and "to the queue" in run.err


def test_no_line_replaces_another_lines_input(here):
    (here / "a.txt").write_text("precious")
    here.fill("./a.md", "./a.txt")
    run = here.teaqueue("run", "--out", "{.}.txt", "echo", "{}", code=1)
    assert "another line's input" in run.err and (here / "a.txt").read_text() == "precious"


def test_a_child_that_is_still_writing_out_is_waited_for_and_the_older_files_mode_is_kept(here):
    here.fill("a")
    (here / "a.gz").touch(mode=0o600)
    run = here.teaqueue("run", "--out", "{}.gz", "--shell", "echo hi > >(exec > {out}; sleep 0.3; gzip)")
    assert gzip.decompress((here / "a.gz").read_bytes()) == b"hi\n" and "stdin" not in run.err
    assert (here / "a.gz").stat().st_mode & 0o777 == 0o600


def test_paths_that_stay_inside_and_a_template_with_no_folder(here):
    here.fill("a/../b", "/abs/c", "-d")
    here.teaqueue("run", "--out", "o/{}", "touch", "{out}")
    assert set(tree(here / "o")) == {"b", "abs", "abs/c", "-d"}
    here.fill("../beside")
    here.teaqueue("run", "--out", "{}.x", "echo", "{}")
    assert (here / "../beside.x").read_text() == "../beside\n"


@needs("ffmpeg")
def test_a_playlist_comes_with_its_segments(here):
    make_videos(here, ["a.webm"])
    here.fill("a.webm")
    here.teaqueue("run", "--out", "o/{.}.m3u8", "ffmpeg", "-i", "{}", "{out}")
    assert set(tree(here / "o")) == {"a.m3u8", "a0.ts"} and "\na0.ts\n" in (here / "o/a.m3u8").read_text()


def test_companions_follow_the_rules_of_the_file_itself(here):
    here.fill("a", "b", "in")
    (here / "in.src").write_text("precious")
    code = (
        "mkdir {out//}/parts; echo {} | tee {out} {out//}/parts/{}; [ {} = in ] || echo {} > {out//}/common"
    )
    run = here.teaqueue("run", "--out", "{}.x", "--shell", code, code=1)
    assert "common is the file of an earlier line, a" in run.err and here.lines() == ["b"]
    assert tree(here / "parts") == {"a": b"a\n", "in": b"in\n"} and here.lines("common") == ["a"]
    here.fill("in.src")
    run = here.teaqueue("run", "--out", "{}.y", "--shell", "touch {out} {out//}/{}", code=1)
    assert "its own input" in run.err and (here / "in.src").read_text() == "precious"


def test_the_file_of_a_worker_that_writes_it_itself_is_never_replaced_by_its_stdout(here):
    (here / "a.log").write_text("precious")
    here.fill("a.log")
    for worker, reason in [("gzip", "written during the run"), ("true", "printed nothing")]:
        run = here.teaqueue("run", "--out", "{}.gz", worker, "{}", code=1)
        assert reason in run.err and "give it {out}" in run.err
        assert gzip.decompress((here / "a.log.gz").read_bytes()) == b"precious"


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--out all.txt cat", "needs a placeholder"),
        ("--out o/{}/ cat", "a file's name"),
        ("--out o/{}{%} cat", "another file"),
        ("--out o/{2} cat", "is a column"),
        ("--out {} -n2 cat", "do not go with -n"),
        ("--out {} --stream cat", "do not apply"),
        ("--out {.}.mp4 cp {} {.}.mp4", "write {out} in its place"),
        ("--out o/{} --shell cat {} >o/{}", "write {out} in its place"),
        ("cp {} {out}", "the file that --out names"),
        ("--out o/{} sh -c cat>{out}", "code"),
        ("--out o/{} --shell eval {out}", "eval"),
    ],
)
def test_refusals(here, words, reason):
    here.fill("a")
    assert reason in here.teaqueue("run", *words.split(), code=2).err and here.lines() == ["a"]


def test_a_dry_run_shows_commands_that_work_and_the_lines_that_would_fail(here):
    here.fill("x/a b.1", "x/a b.2", "../c")
    before = here.contents()
    run = here.teaqueue("run", "--dry-run", "--out", "o/{.}", "echo", "{}", code=1)
    assert here.contents() == before and "earlier line, x/a b.1" in run.err and "leads out" in run.err
    here.shell(run.out)
    assert tree(here / "o") == {"x": None, "x/a b": b"x/a b.1\n"}
    here.fill("d")
    assert here.teaqueue("run", "--dry-run", "--out", "o/{}", "cp", "{}", "{out}").out == "cp d o/d\n"


@needs("unshare", root=True)
def test_a_full_disk_stops_the_client_and_fails_no_line(here):
    here.fill("a", "b")
    (here / "o").mkdir()
    command = (
        "mount -t tmpfs -o size=64k none o; ! teaqueue run --out o/{} --shell ': {}; seq 99999'; ls -A o"
    )
    run = here.start("unshare", "-m", "bash", "-ec", command).ends()
    assert "Make room" in run.err and run.out == "" and here.status()["waiting"] == 2
