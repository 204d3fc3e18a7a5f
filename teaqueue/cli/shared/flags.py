"""Kinds of value, and small flags that several commands have."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from teaqueue import __version__
from teaqueue.core.values import STATES, parse_duration
from teaqueue.errors import Refused

Function = TypeVar("Function", bound=Callable[..., Any])


class Parsed(click.ParamType):  # type: ignore[type-arg]
    """A value that one of our own functions reads."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except Refused as error:
            self.fail(str(error), param, ctx)


def _parse_pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise Refused(f"{text!r} is not a label. Write it like team=data.")
    return key, value


DURATION = Parsed("dur", parse_duration)
PAIR = Parsed("key=value", _parse_pair)
# So that shells complete it. click checks nothing, since our messages are better.
FILE = click.Path(readable=False)


def together(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


version_option = click.version_option(__version__, message="teaqueue %(version)s")
null_option = click.option(
    "-0", "--null", is_flag=True, help="Items on stdin end with NUL, as from find -print0."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
loudness_options = together(
    click.option("--quiet", is_flag=True, help="Print only warnings and errors."),
    click.option("--verbose", is_flag=True, help="Also print each line as it ends."),
)


def state_option(help: str) -> Callable[[Function], Function]:
    return click.option("--state", type=click.Choice(STATES, case_sensitive=False), multiple=True, help=help)


choice_options = together(
    click.argument("lines", nargs=-1, metavar="[LINE]..."),
    click.option("--id", "ids", metavar="ID", multiple=True, help="The line with this id."),
    click.option("--match", metavar="REGEX", help="Lines in which this is found."),
)
