"""teaqueue results."""

import os
from collections.abc import Iterator

from teaqueue.api.queue import Queue
from teaqueue.api.results import locate, open_results
from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.output import show_alerts, tell, write
from teaqueue.cli.shared.queues import with_queue
from teaqueue.cli.shared.syntax import FILE
from teaqueue.core.values import plural

_WRITE_BYTES = 64 * 1024


def _print(pieces: Iterator[bytes]) -> None:
    unwritten = bytearray()
    for piece in pieces:
        unwritten += piece
        if len(unwritten) >= _WRITE_BYTES:
            if not write(bytes(unwritten)):
                return
            unwritten.clear()
    write(bytes(unwritten))


@syntax.command("results")
@syntax.argument("file", type=FILE, required=False)
@with_queue
@syntax.option("--json", "as_json", is_flag=True, help="Print the rows.")
def command(queue: Queue, file: str | None, as_json: bool) -> None:
    """Print what --results has kept, as one slot would have printed it.

    Without FILE, it is the file that the queue was last given.
    """
    unfinished = 0
    if file is None:
        reply = locate(queue.caller)
        file, unfinished = str(reply.path), reply.unfinished
    results = open_results(file, show_alerts)
    _print(results.rows() if as_json else results.printed())
    if unfinished and "TEAQUEUE_SLOT" not in os.environ:  # A barrier that merges them is itself unfinished.
        tell(f"These are not all results: the queue has {plural(unfinished)} left.")
