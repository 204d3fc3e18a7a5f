"""teaqueue run."""

import os
import stat
from collections.abc import Sequence
from typing import Any

import click

from teaqueue.api.naming import command_for
from teaqueue.api.options import ProgramOptions, ServerOptions
from teaqueue.api.own_server import OwnServer, open_server
from teaqueue.cli.display.progress import progress_bar
from teaqueue.cli.shared import exit_codes, feeding, serving
from teaqueue.cli.shared.declared_flags import flags_of, given
from teaqueue.cli.shared.flags import loudness_options
from teaqueue.cli.shared.output import messenger
from teaqueue.cli.shared.process_setup import on_stop_signals, prepare_to_keep_running
from teaqueue.cli.shared.queues import queue_option
from teaqueue.cli.shared.stopping import Stopper
from teaqueue.client.feeding.dialer import refuse_output_into
from teaqueue.errors import Level, Unreachable, WrongToken
from teaqueue.net.finding import Target
from teaqueue.system import unread_bytes


@click.command("run", context_settings=feeding.WORKER_LAST, epilog=feeding.WORKER_HELP)
@feeding.worker_argument
@queue_option
@click.option("--wait", is_flag=True, help="Stay and wait for more lines when the queue is drained.")
@click.option("--exit-when-done", is_flag=True, hidden=True, expose_value=False)  # It is the default here.
@flags_of(ProgramOptions, but=["exit_when_done"])
@feeding.dry_run_option
@flags_of(ServerOptions, but=["exit_when_done"])
@loudness_options
def command(
    worker: Sequence[str], path: str | None, wait: bool, quiet: bool, verbose: bool, **flags: Any
) -> int:
    """Run WORKER for each line of a list, and keep track of what is done.

    Exits 0 when all is done, and 1 if a line has failed. Ctrl-C lets running lines finish, and a second one
    stops them. Either way the queue file then holds what is left. Other clients can join.
    """
    client_options = ProgramOptions(**given(ProgramOptions, flags))
    to_run, paths = feeding.command_from(worker, client_options), serving.paths_from(path)
    server_options = ServerOptions(**given(ServerOptions, flags), exit_when_done=not wait)
    refuse_output_into([paths.queue, server_options.done or paths.default_done])
    if flags["dry_run"]:
        from teaqueue.cli.shared.dry_run import print_dry_run

        return print_dry_run(to_run, Target(paths.shown), server_options.settings)
    say = messenger(quiet, verbose)
    if stat.S_ISFIFO(os.fstat(0).st_mode) and unread_bytes(0):  # Somebody has piped a list in, as for xargs.
        add = command_for(Target(paths.shown), "add")
        say(
            "warning", f"Lines come from {paths.shown}, not from stdin. To queue these, pipe them into: {add}"
        )

    def say_for_client(level: Level, text: str) -> None:
        if level != "info":  # That it has joined its own server is no news.
            say(level, text)

    prepare_to_keep_running()
    on_stop_signals(stopper := Stopper(client_options.grace, say))
    server = open_server(paths, server_options, say)
    feeder = feeding.make_feeder(Target(paths.queue), to_run, client_options, say_for_client)
    stopper.attach(feeder)
    own_server = OwnServer(server, feeder)
    serving.announce(server, say, has_own_client=True)
    with progress_bar(server, quiet, verbose):
        own_server.start()
        try:
            stopper.run_feeder()
        except WrongToken:  # Both sides have the one token, so TLS itself has failed.
            raise Unreachable(
                "the client cannot reach its own server: TLS refused its certificate. "
                "Check the limit on memory (ulimit -v), and that OpenSSL allows Ed25519."
            ) from None
        finally:
            summary = own_server.finish()
    serving.sum_up(summary, paths, say, serving.rerun_command(["teaqueue", "run"], ["-q", paths.shown], path))
    feeding.advise(feeder.tally, to_run, say, has_own_server=True)
    return exit_codes.of_run(summary, feeder.tally, stopper.received)
