"""The quick reading of a command line gives what click would, or leaves it to click."""

import click
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teaqueue.cli.shared.clicking import click_command
from teaqueue.cli.shared.syntax import Command
from teaqueue.cli.verbs import VERBS, find

FOUND = {
    verb: find(module, verb) for verb, module in (VERBS | {"server": "server", "client": "client"}).items()
}
COMMANDS = {verb: found for verb, found in FOUND.items() if isinstance(found, Command)}
VALUES = ["2", "2", "0", "1s", "a=b", "x", "", "-", "--", "-1", "{}", "caf\udce9", "-h", "--version", "--res"]


def as_click_reads(command, words):
    return click_command(command).make_context(command.name, list(words), help_option_names=["-h"]).params


def words_for(command):
    flags = st.sampled_from(
        [flag for each in command.parameters for flag in each.flags + each.opposites] or ["-x"]
    )
    values = st.sampled_from(VALUES)
    pieces = st.one_of(
        st.tuples(flags),
        st.tuples(values),
        st.tuples(flags, values),
        st.builds(lambda flag, glue, value: [flag + glue + value], flags, st.sampled_from(["", "="]), values),
        st.builds(lambda flag, other: [flag + other.lstrip("-")], flags, flags),
        st.builds(lambda flag: [flag[:-1]], flags),
    )
    return st.lists(pieces, max_size=4).map(lambda found: [word for piece in found for word in piece])


@pytest.mark.parametrize("verb", COMMANDS)
def test_it_never_differs_from_click(verb):
    command = COMMANDS[verb]

    @settings(max_examples=400 if verb in ("run", "add") else 60)
    @given(words_for(command))
    def check(words):
        if (values := command.read(words)) is not None:
            assert values == as_click_reads(command, words)

    check()


@pytest.mark.parametrize(
    "line",
    [
        "run -kj4 --retries=2 -q a.txt --no-header gzip -9 --best {}",
        "run -- true",
        "add a --priority 9 b --meta k=v --meta l=w",
        "add --front --command make --keep-going",
        "status --json a.txt b.txt",
        "server --public videos.txt",
        "client --host box ./worker",
        "wait --timeout 5m",
    ],
)
def test_ordinary_commands_need_no_click(line):
    verb, *words = line.split()
    assert COMMANDS[verb].read(words) == as_click_reads(COMMANDS[verb], words)


def test_the_start_of_a_flag_is_no_flag():
    assert COMMANDS["run"].read(["--retr", "2", "true"]) is None
    with pytest.raises(click.NoSuchOption):
        as_click_reads(COMMANDS["run"], ["--retr", "2", "true"])
