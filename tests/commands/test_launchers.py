"""What the launchers make of their arguments, with no other host."""

import shlex

import pytest

from teaqueue.api.options import ProgramOptions
from teaqueue.cli.tree import load
from teaqueue.errors import Refused
from teaqueue.launchers import slurm


def flags_of(command):
    return {name for option in command.params for name in option.opts if name.startswith("-")}


def test_both_launchers_have_every_flag_of_the_client():
    # The launchers give the first two themselves.
    wanted = flags_of(load("client", "client")) - {"--tethered", "--slurm-array", "--version"}
    launchers = load("launch", "launch").commands
    assert wanted - flags_of(launchers["ssh"]) == set()
    assert wanted - flags_of(launchers["slurm"]) == {"-n", "-k", "--exit-when-done"}
    assert {f"--{name.replace('_', '-')}" for name in ProgramOptions.offered()} <= wanted


@pytest.mark.parametrize(
    ("words", "option"),
    [
        ("--time 10", "--time=10"),
        ("--time=10", "--time=10"),
        ("--wait", "--wait"),
        ("--wait-all-nodes 1", "--wait-all-nodes=1"),
        ("--no-req", "--no-req"),
        ("--comment ''", "--comment="),
        ("-p main", "-pmain"),
        ("-pmain", "-pmain"),
        ("-Hp main", "-Hpmain"),
        ("-vv", "-vv"),
        ("-k", "-k"),
    ],
)
def test_an_option_of_sbatch_becomes_one_word(words, option):
    assert slurm.split_option([*shlex.split(words), "./job", "{}"]) == (option, ["./job", "{}"])


@pytest.mark.parametrize("words", [["--time"], ["--time", "--", "job"], ["-p", "", "job"]])
def test_an_option_with_no_value_is_refused(words):
    with pytest.raises(Refused, match="needs a value"):
        slurm.split_option(words)


@pytest.mark.parametrize("option", ["-a1-4", "-Ha1", "--array=1", "--arr=1", "--wrap=true"])
def test_what_would_replace_our_array_or_script_is_refused(option):
    with pytest.raises(Refused, match="itself"):
        slurm.sbatch_command(1, [option], grace=0, has_own_slots=False)


def test_tasks_are_kept_on_one_node_if_the_slots_follow_them():
    assert "--nodes=1" in slurm.sbatch_command(1, ["-n4"], grace=0, has_own_slots=False)
    assert "--nodes=1" not in slurm.sbatch_command(1, ["-n4"], grace=0, has_own_slots=True)


def test_a_function_that_cannot_be_sent_is_refused(here):
    here.fill("a")
    words = ["launch", "ssh", "--dry-run", "--send", "--call", "package.tasks:run", "box"]
    assert "sends one file" in here.teaqueue(*words, code=2).err
