"""teaqueue-server."""

from typing import Any

import click

from teaqueue.api.options import ServerOptions
from teaqueue.api.own_server import open_server
from teaqueue.cli.display.progress import progress_bar
from teaqueue.cli.shared import exit_codes, serving
from teaqueue.cli.shared.declared_flags import flags_of, given
from teaqueue.cli.shared.flags import FILE, loudness_options
from teaqueue.cli.shared.output import messenger
from teaqueue.cli.shared.process_setup import on_stop_signals, prepare_to_keep_running


@click.command()
@click.argument("path", required=False, type=FILE, metavar="[QUEUE]")
@flags_of(ServerOptions)
@loudness_options
def command(path: str | None, quiet: bool, verbose: bool, **flags: Any) -> int:
    """Serve the lines of QUEUE (default: queue.txt) to clients.

    Finished lines are logged in done.txt. Edit the queue whenever you like. On Ctrl-C it is rewritten to
    what is left, and the next start carries on with the same clients.
    """
    say, signals = messenger(quiet, verbose), list[int]()
    paths, options = serving.paths_from(path), ServerOptions(**given(ServerOptions, flags))
    prepare_to_keep_running()
    on_stop_signals(
        signals.append
    )  # Reading a long queue takes a while, and a Ctrl-C in it must not be lost.
    server = open_server(paths, options, say)
    on_stop_signals(lambda _: server.stop())
    if signals:
        server.stop()
    serving.announce(server, say, has_own_client=False)
    with progress_bar(server, quiet, verbose):
        server.start()
        summary = server.wait()
    serving.sum_up(summary, paths, say, serving.rerun_command(["teaqueue-server"], [paths.shown], path))
    return exit_codes.of_server(summary)
