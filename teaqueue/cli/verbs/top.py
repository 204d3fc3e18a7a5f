"""teaqueue top."""

import contextlib
import signal
import time
from collections.abc import Sequence

from teaqueue.api.queue import Queue
from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.flags import DURATION
from teaqueue.cli.shared.output import write
from teaqueue.cli.shared.queues import with_queues

_ROOMS = (48, 32, 24, 16, 12, 8, 6, 4, 3, 2)  # Rows for each list. The most that fits the screen is used.
_ROWS_ONCE = 20
_GLANCE_SECONDS = 0.3  # A redraw waits at least so long for an answer.
_ONCE_SECONDS = 10.0


@syntax.command("top")
@with_queues
@syntax.option("--refresh", type=DURATION, default="1s", show_default=True, help="The time between updates.")
@syntax.option("--once", is_flag=True, help="Print one view and exit, as it does in a pipe.")
@syntax.option("--running", is_flag=True, help="List only the running lines.")
@syntax.option("--failed", is_flag=True, help="List only the failures.")
def command(queues: Sequence[Queue], refresh: float, once: bool, running: bool, failed: bool) -> int:
    """Watch queues, their clients, running lines and failures. Ctrl-C ends it."""
    from rich.console import Console, Group, NewLine
    from rich.live import Live

    from teaqueue.api.watching import Sight, Watched, look_at_all, refuse_wrong_names
    from teaqueue.cli.display.views import top_view

    console = Console(highlight=False)
    only = {name for name, is_chosen in (("running", running), ("failed", failed)) if is_chosen}

    def view(sights: Sequence[Sight], room: int) -> Group:
        views = [
            top_view(queue.caller.target, sight, console.width, room, only)
            for queue, sight in zip(queues, sights, strict=True)
        ]
        return Group(*[part for each in views for part in (NewLine(), each)][1:])

    def fits(drawn: Group) -> bool:
        return len(console.render_lines(drawn, pad=False)) <= console.height

    watched = list(map(Watched, queues))
    refuse_wrong_names(watched)
    if once or not console.is_terminal:
        sights = look_at_all(watched, _ONCE_SECONDS)
        with console.capture() as captured:  # rich would take a closed pipe for a failure.
            console.print(view(sights, _ROWS_ONCE))
        write(captured.get().encode(console.encoding, "replace"))
        return 0 if all(sight.status for sight in sights) else 2
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Either way, give the screen back.
    with (
        contextlib.suppress(KeyboardInterrupt),
        Live(console=console, screen=True, auto_refresh=False) as live,
    ):
        while True:
            sights = look_at_all(watched, max(_GLANCE_SECONDS, refresh))
            views = (view(sights, room) for room in _ROOMS if room < console.height)
            live.update(next((each for each in views if fits(each)), view(sights, 1)), refresh=True)
            time.sleep(max(0.05, refresh))
            for each in watched:
                each.changed()
    return 0
