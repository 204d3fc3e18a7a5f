"""Workers and files that would sink a careless queue, each under a cap on memory."""

import os
import pty
import sys

import pytest

from tests.support.folder import LONG, is_alive, needs

# The limit on data covers every private page that can be written, whether or not it is in use.
CAPPED = ["prlimit", f"--data={300 * 1000 * 1000}"]
pytestmark = needs("prlimit")


@pytest.mark.parametrize("flags", ["", "-j2", "-j2 --capture", "-j2 --group", "--stream"])
def test_a_worker_that_prints_gigabytes_without_a_newline(here, flags):
    size = 5_000_000_000 if LONG else 400_000_000
    here.fill("a")
    worker = here.script("job", f'read -r line; head -c {size} /dev/zero; echo; echo "$line"')
    counted = here.start(
        "bash", "-o", "pipefail", "-c", f"{' '.join(CAPPED)} teaqueue run {flags} {worker} | wc -c"
    )
    assert 0 < int(counted.ends(seconds=170).out) - size <= 3 and here.lines("done.txt") == ["a"]


def test_a_queue_of_gigabytes_with_no_newline(here):
    size = 2_000_000_000 if LONG else 400_000_000
    here.shell(f"(head -c {size} /dev/zero | tr '\\0' x) > queue.txt")
    run = here.start(*CAPPED, "teaqueue", "run", "cat").ends(1, seconds=120)
    assert "line 1 counts as failed" in run.err and (here / "queue.txt").stat().st_size == size
    (here / "queue.txt").unlink()


def test_a_worker_that_reads_the_terminal_fails_instead_of_hanging(here):
    here.fill("a")
    ours, terminal = pty.openpty()
    # Opening it in a new session makes it the controlling terminal.
    attach = (
        f"import os, sys; os.open({os.ttyname(terminal)!r}, os.O_RDWR); os.execvp(sys.argv[1], sys.argv[1:])"
    )
    run = here.start(
        sys.executable, "-c", attach, *CAPPED, "teaqueue", "run", "sh", "-c", "read answer < /dev/tty"
    )
    assert "/dev/tty" in run.ends(1).err and here.lines() == ["a"]
    os.close(ours), os.close(terminal)


def test_a_worker_that_ignores_term_is_killed(here):
    here.fill("a")
    run = here.start(
        *CAPPED, "teaqueue", "run", "sh", "-c", "trap '' TERM; echo $$ > pid; while :; do sleep 1; done"
    )
    (pid,) = here.reaches("pid", 1)
    run.terminate()
    run.ends(143)
    assert not is_alive(pid) and here.lines() == ["a"]
