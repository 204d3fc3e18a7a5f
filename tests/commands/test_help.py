"""-h and --help."""

import re

import pytest

from teaqueue import __version__
from teaqueue.cli.verbs import VERBS

COMMANDS = ["teaqueue", "teaqueue-server", "teaqueue-client", "teaqueue run", "teaqueue add"]


@pytest.mark.parametrize("command", [*COMMANDS, "teaqueue launch ssh", "teaqueue launch slurm"])
def test_the_short_help_fits_one_screen(here, command):
    rows = here.start(*command.split(), "-h", env={"COLUMNS": "80"}).ends().out.splitlines()
    assert len(rows) < 24 and max(map(len, rows)) <= 80 and rows[-1].endswith(f"{command} --help")


def test_the_full_help_has_groups(here):
    text = here.teaqueue("run", "--help").out
    assert (
        text.index("\nThe list:")
        < text.index("--colsep")
        < text.index("\nOther hosts:")
        < text.index("--port")
    )


@pytest.mark.parametrize(
    "words", ["teaqueue", "teaqueue-server", "teaqueue-client", "teaqueue run", "teaqueue token"]
)
def test_help_and_version(here, words):
    assert f"Usage: {words}" in here.start(*words.split(), "--help").ends().out
    assert here.start(*words.split(), "--version").ends().out == f"teaqueue {__version__}\n"


def test_the_shell_can_complete_verbs_and_states(here):
    def complete(typed):
        env = {
            "_TEAQUEUE_COMPLETE": "bash_complete",
            "COMP_WORDS": typed,
            "COMP_CWORD": str(typed.count(" ")),
        }
        return [row.partition(",")[2] for row in here.teaqueue(env=env).out.splitlines()]

    assert complete("teaqueue ") == list(VERBS)
    assert complete("teaqueue list --state d") == ["delayed", "done"]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("teaqueue run ./", "file,./"),
        ("teaqueue run -j4 gzip wor", "file,wor"),
        ("teaqueue run worke", "plain,worker"),
        ("teaqueue-client -j2 teaqueue-ser", "plain,teaqueue-server"),
    ],
)
def test_the_shell_can_complete_a_worker_and_its_arguments(here, typed, offered):
    program = typed.split()[0]
    variable = f"_{program.upper().replace('-', '_')}_COMPLETE"
    env = {variable: "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert here.start(program, env=env).ends().out.split() == [offered]


def test_a_local_run_mentions_no_port_or_host(here):
    here.fill("a", "bad")
    said = here.teaqueue("run", "./worker", code=1).err + here.teaqueue("run", "-h").out
    assert not re.search(r"port|host|127\.0| 0 left", said)
