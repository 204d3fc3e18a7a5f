"""-h and --help."""

import pytest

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
