"""click's commands and parameters, made from the declarations of `syntax.py`."""

import functools
from collections.abc import Callable
from typing import Any

import click

from teaqueue.cli.shared.syntax import FILE, Command, Function, Parameter, Parsed, parameters_of
from teaqueue.errors import Refused


class _ParsedType(click.ParamType):  # type: ignore[type-arg]
    def __init__(self, kind: Parsed) -> None:
        self.name = kind.name
        self._parse = kind.parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except Refused as error:
            self.fail(str(error), param, ctx)


def _decorator_for(parameter: Parameter) -> Callable[[Function], Function]:
    settings, settle = dict(parameter.settings), parameter.settle
    if isinstance(kind := settings.get("type"), Parsed):
        # click checks nothing of a file, since our messages are better.
        settings["type"] = click.Path(readable=False) if kind is FILE else _ParsedType(kind)
    if settle:
        settings["callback"] = lambda _context, _parameter, value: settle(value)
    return (click.option if parameter.flags else click.argument)(*parameter.names, **settings)


def for_click(function: Function) -> Function:
    """Goes between click's `command` and our `option`."""
    for parameter in reversed(parameters_of(function)):
        function = _decorator_for(parameter)(function)
    return function


def click_command(declared: Command) -> click.Command:
    class UpToLastFlag(click.Command):
        def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
            return super().parse_args(ctx, declared.split(args)[0])

    call = functools.wraps(declared.function)(lambda **values: declared.call(**values))
    return click.command(declared.name, UpToLastFlag, **declared.settings)(for_click(call))
