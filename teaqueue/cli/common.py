"""Options that several commands share."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from teaqueue import __version__
from teaqueue.cli.output import show_alerts
from teaqueue.core.values import STATES, parse_duration, parse_rate
from teaqueue.errors import Refused

if TYPE_CHECKING:
    from teaqueue.api.queue import Queue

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
RATE = Parsed("n/dur", parse_rate)
PAIR = Parsed("key=value", _parse_pair)
FILE = click.Path(readable=False)  # For completion. What is wrong with a file is for us to say.


def together(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


version_option = click.version_option(__version__, message="teaqueue %(version)s")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
queue_option = click.option(
    "-q", "--queue", "path", type=FILE, metavar="QUEUE", help="The queue file.  [default: queue.txt]"
)
host_option = click.option("--host", metavar="HOST[:PORT]", help="The server on that host.")
loudness_options = together(
    click.option("--quiet", is_flag=True, help="Print only warnings and errors."),
    click.option("--verbose", is_flag=True, help="Also print each line as it ends."),
)


def open_queue(path: str | None, host: str | None) -> "Queue":
    from teaqueue.api.queue import Queue

    return Queue(path, host=host, on_message=show_alerts)


def with_queue(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds -q and --host, and passes `queue`."""

    @queue_option
    @host_option
    @functools.wraps(function)
    def run(path: str | None, host: str | None, **arguments: Any) -> Any:
        return function(queue=open_queue(path, host), **arguments)

    return run


def open_queues(paths: Sequence[str], hosts: Sequence[str]) -> "list[Queue]":
    if len(hosts) == 1 and len(paths) == 1:
        return [open_queue(paths[0], hosts[0])]
    queues = [*(open_queue(path, None) for path in paths), *(open_queue(None, host) for host in hosts)]
    return queues or [open_queue(None, None)]


several_queues_options = together(
    click.option(
        "-q",
        "--queue",
        "paths",
        type=FILE,
        metavar="QUEUE",
        multiple=True,
        help="A queue file.  [default: queue.txt]",
    ),
    click.option("--host", "hosts", metavar="HOST[:PORT]", multiple=True, help="The server on that host."),
)


def with_queues(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds [QUEUE...], -q and --host, each of which may be repeated, and passes `queues`."""

    @click.argument("names", nargs=-1, type=FILE, metavar="[QUEUE]...")
    @several_queues_options
    @functools.wraps(function)
    def run(names: Sequence[str], paths: Sequence[str], hosts: Sequence[str], **arguments: Any) -> Any:
        return function(queues=open_queues([*names, *paths], hosts), **arguments)

    return run


def state_option(help: str) -> Callable[[Function], Function]:
    return click.option("--state", type=click.Choice(STATES, case_sensitive=False), multiple=True, help=help)


choice_options = together(
    click.argument("lines", nargs=-1, metavar="[LINE]..."),
    click.option("--id", "ids", metavar="ID", multiple=True, help="The line with this id."),
    click.option("--match", metavar="REGEX", help="Lines in which this is found."),
)
