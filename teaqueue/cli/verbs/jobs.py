"""teaqueue jobs."""

import click

from teaqueue.api.queue import Queue
from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.output import tell
from teaqueue.cli.shared.queues import with_queue
from teaqueue.core.options import MAX_SLOTS
from teaqueue.core.values import plural


@syntax.command("jobs")
@syntax.argument("count", type=click.IntRange(0, MAX_SLOTS), metavar="N")
@syntax.option("--client", metavar="HOST", help="Only the clients on this host.")
@with_queue
def command(queue: Queue, count: int, client: str | None) -> None:
    """Change the -j of running clients. Running lines finish.

    As for -j, 0 is one for each core. To start no more lines, use pause.
    """
    told = queue.jobs(count, client=client)
    tell(f"Gave {plural(told, 'client')} {plural(count, 'slot') if count else 'a slot for each core'}.")
