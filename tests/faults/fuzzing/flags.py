"""A command line: the quick reading gives what click would, or leaves it to click."""

import functools
import os

from teaqueue.cli.shared.clicking import click_command
from teaqueue.cli.shared.syntax import Command
from teaqueue.cli.verbs import VERBS, find

_FOUND = {
    verb: find(module, verb) for verb, module in (VERBS | {"server": "server", "client": "client"}).items()
}
COMMANDS = {verb: found for verb, found in _FOUND.items() if isinstance(found, Command)}
for_click = functools.cache(click_command)


def check(data):
    """The verb and its words, with spaces between."""
    verb, *words = os.fsdecode(data.replace(b"\0", b"")).split(" ")
    command = COMMANDS.get(verb, COMMANDS["run"])
    if (values := command.read(words)) is not None:
        assert repr(sorted(values.items())) == repr(sorted(_as_click_reads(command, words).items()))


def _as_click_reads(command, words):
    return for_click(command).make_context(command.name, words, help_option_names=["-h", "--help"]).params


SEEDS = [
    b"run -kj4 --retries=2 -q a.txt --no-header -- gzip -9 {}",
    b"add a --priority 9 b --meta k=v --meta l=w --command make -k",
    *(verb.encode() + b" --json a" for verb in COMMANDS),
]
_FLAGS = {flag for command in COMMANDS.values() for each in command.parameters for flag in each.flags}
WORDS = [b" %s " % word.encode() for word in sorted({*_FLAGS, "--", "-", "-h", "1", "1s", ""})]
