"""teaqueue list."""

import os
from collections.abc import Sequence

from teaqueue.api.listing import json_lines, list_request
from teaqueue.api.queue import Queue
from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.flags import PAIR, json_option, state_option
from teaqueue.cli.shared.output import write, write_text
from teaqueue.cli.shared.queues import with_queue
from teaqueue.core.joined import join_lines, unjoin_lines
from teaqueue.core.lines import has_options, split_all
from teaqueue.core.text import decode
from teaqueue.protocol.replies import ListPage


@syntax.command("list")
@with_queue
@state_option("Only these.  [default: all but done and cancelled]")
@syntax.option("--meta", type=PAIR, multiple=True, help="Only lines with this label.")
@json_option
def command(queue: Queue, state: Sequence[str], meta: Sequence[tuple[str, str]], as_json: bool) -> None:
    """Print lines in the order that they will run.

    Each row is the text alone, fit for a pipe. --json adds the state and the options.
    """
    for page in map(ListPage.read, queue.caller.pages(list_request(state, dict(meta)))):
        if not _print(page, as_json):
            break


def _print(page: ListPage, as_json: bool) -> bool:
    if as_json:
        return write(json_lines(page).encode())
    if os.isatty(1):
        return write_text(map(decode, split_all(unjoin_lines(page.body))[0]))
    return write(join_lines(split_all(unjoin_lines(page.body))[0]) if has_options(page.body) else page.body)
