"""The progress bar and top, as a real terminal shows them."""

import re

import pytest

from tests.support.folder import needs, wait_for
from tests.support.terminal import Terminal

pytestmark = needs("tmux")
ODD = "日本語の動画 [red]x \x1b[2J\x07\t" + "長" * 60
WIDTHS = pytest.mark.parametrize("columns", [80, 40])


@pytest.fixture
def terminal(here):
    made = []
    yield lambda *size, **options: made.append(Terminal(here.path, *size, **options)) or made[-1]
    for each in made:
        each.close()


@WIDTHS
@pytest.mark.parametrize("slots", [1, 3])
def test_the_bar_stays_below_a_noisy_worker_and_garbles_nothing(here, terminal, columns, slots):
    here.fill(*range(20), "bad", ODD)
    noise = 'for n in 1 2 3 4 5 6 7 8 9; do printf "noise $l"; sleep 0.005; echo " $n"; done'
    here.script(
        "job",
        f"read -r l; case $l in bad) exit 3;; [0-9]*) {noise};; *) until [ -e go ]; do sleep 0.02; done;; esac",
    )
    screen = terminal(columns)
    screen.type(f"teaqueue run -j{slots} ./job; echo status $?")
    bottom = screen.shows("20 done, 1 failed, 1 left", "日本語の動画 [red]x").rstrip("\n").split("\n")[-5:]
    assert any("━" in row for row in bottom) and any("日本語" in row and row.endswith("…") for row in bottom)
    (here / "go").touch()
    screen.shows("status 1")
    rows = [row.rstrip() for row in screen.everything().split("\n")]
    noise_rows = sorted(row for row in rows if "noise" in row)
    assert noise_rows == sorted(f"noise {line} {n}" for line in range(20) for n in range(1, 10))
    assert (
        "teaqueue:   exit 3: bad" in rows and not any("━" in row for row in rows) and screen.scrolls_whole()
    )


def test_the_bar_follows_a_resize_and_leaves_for_ctrl_z(here, terminal):
    here.fill("a")
    screen = terminal()
    screen.type("teaqueue-server --public")
    assert "the token of the tests" in screen.shows("1 left") + screen.everything()
    screen.resize(60, 12)
    wait_for(lambda: "1 left" in screen.screen().split("\n")[11] and not screen.scrolls_whole())
    screen.press("C-z")
    assert "1 left" not in screen.shows("Stopped") and screen.scrolls_whole()
    screen.type("fg")
    screen.shows("━")
    screen.press("C-c")
    screen.shows("0 done, 0 failed, 1 left.")
    assert screen.scrolls_whole()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(here, terminal, no_color):
    here.fill("a")
    screen = terminal(env={"NO_COLOR": no_color})
    screen.type("teaqueue-server")
    screen.shows("1 left")
    assert bool(re.search(r"\x1b\[(?:\d+;)*3[0-8]", screen.screen("-e"))) != bool(no_color)


def test_off_a_terminal_messages_have_times_and_quiet_and_verbose_choose_which(here):
    logs = {}
    for flag in ("--quiet", "--trim", "--verbose"):
        here.fill(ODD)
        logs[flag] = here.teaqueue("run", flag, "sh", "-c", "read line; sleep 0.3").err
        (here / "done.txt").unlink()
    assert logs["--quiet"] == "" and "日本語" not in logs["--trim"] and logs["--verbose"].count("日本語") == 2
    for row in logs["--verbose"].splitlines():
        assert re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d teaqueue: ", row) and row.isprintable()


def test_list_spells_out_control_characters_on_a_terminal_only(here, terminal):
    here.fill("a\x1b[2Jb")
    screen = terminal()
    screen.type("teaqueue list")
    screen.shows("a\\x1b[2Jb")
    assert here.listed() == ["a\x1b[2Jb"]


@WIDTHS
def test_top_shows_the_queue_and_rides_out_a_restart(here, terminal, columns):
    here.fill("a", "bad one", ODD, "z")
    here.hold(ODD)
    server, _ = here.server(), here.client()
    screen = terminal(columns)
    screen.type("teaqueue top --refresh 0.1 --host localhost; echo status $?")
    shown = screen.shows(
        "1 done, 1 failed, 2 left", "Clients", "Running", "Recent failures", "exit 3", "bad one", "█"
    )
    assert [row for row in shown.split("\n") if "長" in row or "日本語" in row] == [
        re.search(".*日本語.*…", shown)[0]
    ]
    server.crash()
    screen.shows("No server answers")
    here.server()
    here.release(ODD)
    screen.shows("3 done")
    screen.press("C-c")
    screen.shows("status 0")


def test_top_once_and_its_filters(here):
    here.fill("bad one", "slow")
    here.fill("x", name="other.txt")
    here.hold("slow")
    here.server(), here.client()
    here.reaches("started", 2)
    everything = here.teaqueue("top", "--once", "queue.txt", "other.txt").out
    assert (
        all(text in everything for text in ("slow", "bad one", "other.txt", "No server"))
        and "\x1b" not in everything
    )
    running, failed = (here.teaqueue("top", flag).out for flag in ("--running", "--failed"))
    assert ("slow" in running, "bad one" in running, "slow" in failed, "bad one" in failed) == (
        True,
        False,
        False,
        True,
    )
