"""The commands that go on with a list."""

import sys
from collections.abc import Iterator, Sequence

from teaqueue.cli.shared.syntax import Command

_FOR_ARRIVING_LISTS = ("path", "null", "resume")


def _verb() -> list[str]:
    return ["teaqueue", "run"] if Command.running.name == "run" else ["teaqueue-server"]


def with_resume() -> list[str]:
    """This command again."""
    has_it = Command.running.values["resume"]
    return [*_verb(), *["--resume"] * (not has_it), *sys.argv[len(_verb()) :]]


def for_queue(queue: str, worker: Sequence[str]) -> list[str]:
    """This command, for the queue that its list has become."""
    is_server = len(_verb()) == 1
    return [*_verb(), *["-q"] * (not is_server), queue, *_flags_as_typed(), *worker]


def _flags_as_typed() -> Iterator[str]:
    for each in Command.running.parameters:
        is_wanted = each.flags and each.is_passed and each.name not in _FOR_ARRIVING_LISTS
        if is_wanted and (value := Command.running.values[each.name]) != each.value_of([]):
            yield from (
                [(each.flags if value else each.opposites)[0]] if each.is_switch else [each.flags[0], value]
            )
