"""The flags that choose a queue, or several."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.flags import together
from teaqueue.cli.shared.output import show_alerts
from teaqueue.cli.shared.syntax import FILE, Function
from teaqueue.errors import Refused

if TYPE_CHECKING:
    from teaqueue.api.queue import Queue

STDIN = "-"


def _only_queue(paths: Sequence[str]) -> str | None:
    if len(set(paths)) > 1:
        raise Refused(f"-q names one queue, not {len(set(paths))}. Run the command once for each.")
    return paths[0] if paths else None


def one_queue_option(help: str) -> Callable[[Function], Function]:
    return syntax.option(
        "-q", "--queue", "path", type=FILE, metavar="QUEUE", multiple=True, settle=_only_queue, help=help
    )


queue_option = one_queue_option("The queue file.  [default: queue.txt]")
host_option = syntax.option("--host", metavar="HOST[:PORT]", help="The server on that host.")


def open_queue(path: str | None, host: str | None) -> "Queue":
    from teaqueue.api.queue import Queue

    if path == STDIN:
        raise Refused(
            "-q - is for `run` and teaqueue-server. Name a queue file, or write ./- for one called that."
        )
    if path is None and host is None:
        from teaqueue.cli.shared.kept_lists import point_at_lists

        point_at_lists()
    queue = Queue(path, host=host, on_message=show_alerts)
    queue.caller.must_exist = True
    return queue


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


def queues_option(help: str) -> Callable[[Function], Function]:
    return syntax.option("-q", "--queue", "paths", type=FILE, metavar="QUEUE", multiple=True, help=help)


several_queues_options = together(
    queues_option("A queue file.  [default: queue.txt]"),
    syntax.option("--host", "hosts", metavar="HOST[:PORT]", multiple=True, help="The server on that host."),
)


def with_queues(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds [QUEUE...], -q and --host, each of which may be repeated, and passes `queues`."""

    @syntax.argument("names", nargs=-1, type=FILE, metavar="[QUEUE]...")
    @several_queues_options
    @functools.wraps(function)
    def run(names: Sequence[str], paths: Sequence[str], hosts: Sequence[str], **arguments: Any) -> Any:
        return function(queues=open_queues([*names, *paths], hosts), **arguments)

    return run
