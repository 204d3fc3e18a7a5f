"""A full disk, on a small tmpfs."""

import contextlib
import signal
import subprocess

import pytest

from tests.support.folder import needs

pytestmark = needs("mount", "umount", root=True)


@pytest.fixture
def small(tmp_path):
    (path := tmp_path / "small").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", path], check=True)
    yield path
    subprocess.run(["umount", "--lazy", path], check=True)


def fill_up(path):
    with open(path / "ballast", "wb", buffering=0) as file, contextlib.suppress(OSError):
        while True:
            file.write(bytes(4096))


LINES = [f"{number} {'x' * 3000}" for number in range(20)]


def test_while_logging_it_stops_handing_out_and_goes_on_when_there_is_room(here, small):
    (small / "queue.txt").write_text("".join(f"{line}\n" for line in LINES))
    here.hold("all")
    run = here.start("teaqueue", "run", "-q", small / "queue.txt", "./worker")
    here.reaches("started", 1)
    fill_up(small)
    here.release("all")
    run.says("No space left on device. Nothing is handed out")
    assert "No space" in here.status("-q", small / "queue.txt")["advice"][0]
    assert len(here.lines("started")) < len(LINES)
    assert "No space" in here.teaqueue("add", "-q", small / "queue.txt", "y" * 9000, code=2).err
    (small / "ballast").unlink()
    run.ends()
    assert (
        here.lines("started") == here.lines(small / "done.txt") == LINES
        and here.lines(small / "queue.txt") == []
    )


@pytest.mark.parametrize("size", [100, 400_000])
@pytest.mark.parametrize("full", ["results", "queue"])
def test_results_wait_for_room_and_none_is_lost(here, small, full, size):
    queue, results = (
        (small if full == "queue" else here.path) / "q.txt",
        (small if full == "results" else here.path) / "r",
    )
    here.fill(*"abc", name=queue)
    here.hold("all")
    worker = here.script("w", f'./worker; printf "%{size + 4096}s\\n" "$TEAQUEUE_ATTEMPT"')
    run = here.start("teaqueue", "run", "-q", queue, "--results", results, worker)
    here.reaches("started", 1)
    fill_up(small)
    here.release("all")
    run.says("No space left on device. Nothing is handed out")
    assert not here.lines(queue.with_name("q.done.txt"))
    (small / "ballast").unlink()
    run.ends()
    assert here.lines("started") == list("abc")
    assert here.teaqueue("results", "-q", queue).out == ("1".rjust(size + 4096) + "\n") * 3


def test_while_rewriting_the_file_is_left_whole(here, small):
    lines = ["a", *(f"{line} #tq: hold" for line in LINES)]
    here.fill(*lines, name=small / "queue.txt")
    run = here.start("teaqueue", "run", "--wait", "-q", small / "queue.txt", "./worker")
    here.reaches(small / "done.txt", 1)
    fill_up(small)
    assert "Not rewritten" in run.interrupt(130).err
    assert here.lines(small / "queue.txt") == lines
    (small / "ballast").unlink()
    here.teaqueue("run", "-q", small / "queue.txt", "./worker")
    assert here.lines("started") == ["a"] and here.lines(small / "queue.txt") == lines[1:]


def test_on_the_client_results_are_kept_in_memory_instead(here, small):
    here.fill("a")
    here.hold("a")
    server, client = here.server(), here.client("./worker", env={"XDG_STATE_HOME": str(small)})
    here.reaches("started", 1)
    fill_up(small)
    server.send_signal(signal.SIGKILL)
    client.says("Waiting")
    here.release("a")
    client.says("Cannot keep results on disk")
    here.server()
    assert here.reaches("done.txt", 1) == here.lines("started") == ["a"]


@pytest.mark.parametrize("mode", ["-j2 cat", "--stream sed 's/$/\\tresult/'"])
def test_a_line_whose_output_could_not_be_written_is_not_done(here, small, mode):
    here.fill("a", "b")
    fill_up(small)
    assert "cannot write the workers' output" in here.shell(f"teaqueue run {mode} > {small}/out", code=2).err
    assert here.lines() == ["a", "b"]


def test_a_symlink_to_another_file_system_and_a_file_mounted_alone(here, small):
    here.fill("a", "bad", name=small / "real.txt")
    (here / "queue.txt").symlink_to(small / "real.txt")
    here.teaqueue("run", "./worker", code=1)
    assert here.lines(small / "real.txt") == ["bad"]
    here.fill("b", name=small / "real.txt")
    here.fill(name="alone.txt")
    twice = "teaqueue run -q alone.txt cat; " * 2
    run = here.start(
        "unshare", "--mount", "sh", "-ec", f"mount --bind {small}/real.txt alone.txt; {twice}"
    ).ends()
    assert run.out == "b\n" and "cannot be rewritten" in run.err
