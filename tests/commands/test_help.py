"""-h and --help."""

import pytest

from teaqueue import __version__
from teaqueue.cli.main import VERBS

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
