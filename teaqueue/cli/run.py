"""teaqueue run."""

import os
import shlex
import signal
import stat
import sys
from collections.abc import Sequence
from typing import Any

import click

from teaqueue.cli import feeding, serving
from teaqueue.cli.common import loudness_options, queue_option
from teaqueue.cli.output import messenger
from teaqueue.cli.process_setup import on_stop_signals
from teaqueue.cli.progress import progress_bar
from teaqueue.client.feeding.dialer import refuse_output_into
from teaqueue.errors import Level
from teaqueue.net.finding import Target
from teaqueue.system import unread_bytes


@click.command("run", context_settings=feeding.WORKER_LAST, epilog=feeding.WORKER_HELP)
@feeding.worker_argument
@queue_option
@click.option("--wait", is_flag=True, help="Stay and wait for more lines when the queue is drained.")
@click.option("--exit-when-done", is_flag=True, hidden=True)  # The default here, so accepted but not offered.
@feeding.client_options
@feeding.dry_run_option
@serving.server_options
@loudness_options
def command(
    worker: Sequence[str], path: str | None, wait: bool, quiet: bool, verbose: bool, **flags: Any
) -> int:
    """Serve the queue and work on it, in one command.

    Exits 0 when all is done, and 1 if a line has failed. Ctrl-C lets running lines finish, and a second one
    stops them. Either way the queue file then holds what is left. Other clients can join.
    """
    flags["exit_when_done"] = not wait
    to_run, paths = feeding.command_from(worker, flags), serving.paths_from(path)
    refuse_output_into([paths.queue, flags["done"] or paths.default_done])
    if flags["dry_run"]:
        from teaqueue.api.dry_run import pages_without_writing

        return feeding.print_dry_run(
            to_run, pages_without_writing(Target(paths.shown), serving.settings_from(flags))
        )
    say = messenger(quiet, verbose)
    if stat.S_ISFIFO(os.fstat(0).st_mode) and unread_bytes(0):  # As for xargs.
        say(
            "warning",
            f"Lines come from {paths.shown}, not from stdin. To queue these, pipe them into teaqueue add.",
        )

    def say_for_client(level: Level, text: str) -> None:
        if level != "info":  # That it has joined its own server is no news.
            say(level, text)

    on_stop_signals(stopper := feeding.Stopper(flags["grace"], say))
    server = serving.open_server(paths, flags, say)
    feeder = feeding.make_feeder(Target(paths.queue), to_run, flags, say_for_client)
    stopper.attach(feeder)
    server.on_end = feeder.server_has_ended
    server.expect_own_client(feeder.id)
    serving.announce(server, say, has_own_client=True)
    with progress_bar(server, quiet, verbose):
        server.start()
        try:
            feeder.run()
        except BrokenPipeError:
            stopper.received = signal.SIGPIPE
        finally:
            server.stop()
            summary = server.wait()
    serving.sum_up(summary, say, shlex.join(["teaqueue", *sys.argv[1:]]))
    if stopper.received and summary.left:
        return 128 + (signal.SIGTERM if stopper.received == signal.SIGHUP else stopper.received)
    if summary.was_asked_to_stop and not summary.ending:
        return 128 + signal.SIGTERM
    return int((summary.ending or summary).failed > 0)
