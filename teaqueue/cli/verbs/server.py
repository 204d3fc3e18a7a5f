"""teaqueue-server."""

from typing import Any

from teaqueue.api.options import ServerOptions
from teaqueue.cli.display.progress import progress_bar
from teaqueue.cli.habits import checks
from teaqueue.cli.lists import choosing
from teaqueue.cli.shared import exit_codes, serving, syntax
from teaqueue.cli.shared.declared_flags import flags_of, given
from teaqueue.cli.shared.flags import loudness_options, null_option
from teaqueue.cli.shared.output import messenger
from teaqueue.cli.shared.process_setup import on_stop_signals, prepare_to_keep_running
from teaqueue.cli.shared.syntax import FILE


@syntax.command("server")
@syntax.argument("path", required=False, type=FILE, metavar="[QUEUE]")
@null_option
@flags_of(ServerOptions)
@loudness_options
def command(path: str | None, null: bool, quiet: bool, verbose: bool, **flags: Any) -> int:
    """Serve the lines of QUEUE (default: queue.txt; - is stdin) to clients.

    Finished lines are logged in done.txt. Edit the queue whenever you like. On Ctrl-C it is rewritten to
    what is left, and the next start carries on with the same clients.
    """
    say, signals = messenger(quiet, verbose), list[int]()
    options = ServerOptions(**given(ServerOptions, flags))
    checks.check_queue(paths := serving.paths_from(path), options)
    rerun = serving.rerun_command(["teaqueue-server"], [paths.shown], path)
    origin = choosing.origin_of(path, rerun, null)
    origin.prepare(options, say)
    prepare_to_keep_running()
    # Reading a long queue takes a while, and a Ctrl-C in it must not be lost.
    on_stop_signals(origin.noting_signals(signals.append))
    with origin.served(options, say) as server:
        on_stop_signals(origin.noting_signals(lambda _: server.stop()))
        if signals:
            server.stop()
        serving.announce(server, say, has_own_client=False, is_named=origin.is_named)
        with progress_bar(server, quiet, verbose):
            server.start()
            summary = server.wait()
    return exit_codes.of_server(origin.sum_up(summary, say))
