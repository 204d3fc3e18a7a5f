"""The commands that go on with a list."""

import sys
from collections.abc import Iterator, Sequence

import click

_FOR_ARRIVING_LISTS = ("path", "null", "resume")


def _verb() -> list[str]:
    return click.get_current_context().command_path.split()


def with_resume() -> list[str]:
    """This command again."""
    has_it = click.get_current_context().params["resume"]
    return [*_verb(), *["--resume"] * (not has_it), *sys.argv[len(_verb()) :]]


def for_queue(queue: str, worker: Sequence[str]) -> list[str]:
    """This command, for the queue that its list has become."""
    is_server = len(_verb()) == 1
    return [*_verb(), *["-q"] * (not is_server), queue, *_flags_as_typed(), *worker]


def _flags_as_typed() -> Iterator[str]:
    context = click.get_current_context()
    for flag in context.command.params:
        name = flag.name or ""
        is_typed = context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE
        if (
            isinstance(flag, click.Option)
            and is_typed
            and flag.expose_value
            and name not in _FOR_ARRIVING_LISTS
        ):
            value = context.params[name]
            yield from (
                [(flag.opts if value else flag.secondary_opts)[0]] if flag.is_flag else [flag.opts[0], value]
            )
