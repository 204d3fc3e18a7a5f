"""teaqueue top."""

import contextlib
import signal
import time
from collections.abc import Sequence

import click

from teaqueue.api.queue import Queue
from teaqueue.cli.shared.flags import DURATION
from teaqueue.cli.shared.output import write
from teaqueue.cli.shared.queues import with_queues
from teaqueue.errors import TeaqueueError
from teaqueue.protocol.status import Status

_ROOMS = (48, 32, 24, 16, 12, 8, 6, 4, 3, 2)  # Rows for each list. The most that fits the screen is used.
_ROWS_ONCE = 20


def _status_or_problem(queue: Queue) -> Status | str:
    try:
        return queue.status()
    except TeaqueueError as error:
        return str(error)


@click.command("top")
@with_queues
@click.option("--refresh", type=DURATION, default="1s", show_default=True, help="The time between updates.")
@click.option("--once", is_flag=True, help="Print one view and exit, as it does in a pipe.")
@click.option("--running", is_flag=True, help="List only the running lines.")
@click.option("--failed", is_flag=True, help="List only the recent failures.")
def command(queues: Sequence[Queue], refresh: float, once: bool, running: bool, failed: bool) -> None:
    """Watch queues, their clients, running lines and failures. Ctrl-C ends it."""
    from rich.console import Console, Group, NewLine
    from rich.live import Live

    from teaqueue.cli.display.views import top_view

    console = Console(highlight=False)
    only = {name for name, is_chosen in (("running", running), ("failed", failed)) if is_chosen}

    def view(statuses: Sequence[Status | str], room: int) -> Group:
        views = [
            top_view(queue.caller.target, status, console.width, room, only)
            for queue, status in zip(queues, statuses, strict=True)
        ]
        return Group(*[part for each in views for part in (NewLine(), each)][1:])

    def fits(drawn: Group) -> bool:
        return len(console.render_lines(drawn, pad=False)) <= console.height

    statuses: list[Status | str] = [queue.status() for queue in queues]  # A wrong name is refused at once.
    if once or not console.is_terminal:
        with console.capture() as captured:  # rich would take a closed pipe for a failure.
            console.print(view(statuses, _ROWS_ONCE))
        write(captured.get().encode(console.encoding, "replace"))
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Either way, give the screen back.
    with (
        contextlib.suppress(KeyboardInterrupt),
        Live(console=console, screen=True, auto_refresh=False) as live,
    ):
        while True:
            views = (view(statuses, room) for room in _ROOMS if room < console.height)
            live.update(next((each for each in views if fits(each)), view(statuses, 1)), refresh=True)
            time.sleep(max(0.05, refresh))
            statuses = list(map(_status_or_problem, queues))
