"""Kinds of value, and small flags that several commands have."""

from collections.abc import Callable
from typing import Any

from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.syntax import Function, Parsed
from teaqueue.core.values import STATES, parse_duration
from teaqueue.errors import Refused


def _parse_pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise Refused(f"{text!r} is not a label. Write it like team=data.")
    return key, value


DURATION = Parsed("dur", parse_duration)
PAIR = Parsed("key=value", _parse_pair)


def together(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


null_option = syntax.option(
    "-0", "--null", is_flag=True, help="Items on stdin end with NUL, as from find -print0."
)
json_option = syntax.option("--json", "as_json", is_flag=True, help="Print JSON.")
loudness_options = together(
    syntax.option("--quiet", is_flag=True, help="Print only warnings and errors."),
    syntax.option("--verbose", is_flag=True, help="Also print each line as it ends."),
)


def state_option(help: str) -> Callable[[Function], Function]:
    import click

    return syntax.option("--state", type=click.Choice(STATES, case_sensitive=False), multiple=True, help=help)


choice_options = together(
    syntax.argument("lines", nargs=-1, metavar="[LINE]..."),
    syntax.option("--id", "ids", metavar="ID", multiple=True, help="The line with this id."),
    syntax.option("--match", metavar="REGEX", help="Lines in which this is found."),
)
