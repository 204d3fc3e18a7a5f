"""teaqueue-server."""

import shlex
import sys
from typing import Any

import click

from teaqueue.cli import serving
from teaqueue.cli.common import FILE, loudness_options
from teaqueue.cli.output import messenger
from teaqueue.cli.process_setup import on_stop_signals
from teaqueue.cli.progress import progress_bar


@click.command()
@click.argument("path", required=False, type=FILE, metavar="[QUEUE]")
@click.option("--exit-when-done", is_flag=True, help="Exit when nothing is waiting, delayed or running.")
@serving.server_options
@loudness_options
def command(path: str | None, quiet: bool, verbose: bool, **flags: Any) -> int:
    """Serve the lines of QUEUE (default: queue.txt) to clients.

    Finished lines are logged in done.txt. Edit the queue whenever you like. On Ctrl-C it is rewritten to
    what is left, and the next start carries on with the same clients.
    """
    say, signals = messenger(quiet, verbose), list[int]()
    on_stop_signals(signals.append)
    server = serving.open_server(serving.paths_from(path), flags, say)
    on_stop_signals(lambda _: server.stop())
    if signals:
        server.stop()
    serving.announce(server, say, has_own_client=False)
    with progress_bar(server, quiet, verbose):
        server.start()
        summary = server.wait()
    serving.sum_up(summary, say, shlex.join(["teaqueue-server", *sys.argv[1:]]))
    was_stopped = summary.was_asked_to_stop and not summary.is_halted
    return int(bool(summary.ending and summary.ending.failed and not was_stopped))
