"""teaqueue events."""

from teaqueue.api.queue import Queue
from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.output import tell, write_json
from teaqueue.cli.shared.queues import with_queue


@syntax.command("events")
@with_queue
@syntax.option("--follow", is_flag=True, help="Wait for a server, and go on through restarts.")
# Accepted, since the output is always JSON.
@syntax.option("--json", is_flag=True, expose_value=False, hidden=True)
def command(queue: Queue, follow: bool) -> None:
    """Print what happens as JSON Lines, until the server stops.

    The events are start, done, fail, recovered, error and drained.
    """
    with queue.events(follow) as events:
        tell(f"Listening to {queue.name}.")
        for batch in iter(events.next_batch, []):
            if not write_json(batch):
                break
