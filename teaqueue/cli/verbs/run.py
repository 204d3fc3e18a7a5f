"""teaqueue run."""

import os
import shlex
from collections.abc import Sequence
from typing import Any

from teaqueue.api.options import ProgramOptions, ServerOptions
from teaqueue.api.own_server import OwnServer
from teaqueue.cli.display.progress import progress_bar
from teaqueue.cli.habits import checks
from teaqueue.cli.lists import choosing
from teaqueue.cli.shared import exit_codes, feeding, serving, syntax
from teaqueue.cli.shared.declared_flags import flags_of, given
from teaqueue.cli.shared.flags import loudness_options, null_option
from teaqueue.cli.shared.output import messenger
from teaqueue.cli.shared.process_setup import on_stop_signals, prepare_to_keep_running
from teaqueue.cli.shared.queues import STDIN, one_queue_option, open_queue
from teaqueue.cli.shared.stopping import Stopper
from teaqueue.client.feeding.dialer import refuse_output_into
from teaqueue.errors import Level
from teaqueue.net.finding import Target
from teaqueue.server.server import Summary


@syntax.command("run", context_settings=feeding.WORKER_LAST, epilog=feeding.WORKER_HELP)
@feeding.worker_argument
@one_queue_option("The queue file, or - for stdin.  [default: queue.txt, or what is piped in]")
@null_option
@syntax.option("--wait", is_flag=True, help="Stay and wait for more lines when the queue is drained.")
@syntax.option("--exit-when-done", is_flag=True, hidden=True, expose_value=False)  # It is the default here.
@flags_of(ProgramOptions, but=["exit_when_done"])
@feeding.dry_run_option
@flags_of(ServerOptions, but=["exit_when_done"])
@loudness_options
def command(
    worker: Sequence[str], path: str | None, null: bool, wait: bool, quiet: bool, verbose: bool, **flags: Any
) -> int:
    """Run WORKER for each line of a list, and keep track of what is done.

    The list is queue.txt, or what is piped in, or the values after ::: at the end. Several ::: give every
    combination.

    Exits 0 when all is done, and 1 if a line has failed. Ctrl-C lets running lines finish, and a second one
    stops them. Either way the queue file then holds what is left. Other clients can join.
    """
    client_options = ProgramOptions(**given(ProgramOptions, flags))
    worker, lists = (worker, []) if client_options.literal and path else choosing.split_values(worker)
    checks.check_switches(worker, flags["header"], flags["trim"])
    server_options = ServerOptions(
        **given(ServerOptions, flags),
        exit_when_done=not wait,
        value_lists=len(lists) or None,
        is_script=client_options.shell and not worker,
        command=shlex.join(["--call", client_options.call] if client_options.call else worker),
    )
    checks.check_order(client_options, server_options)
    paths, say = serving.paths_from(path), messenger(quiet, verbose)
    checks.check_queue(paths, server_options, worker, must_exist=bool(path) and not wait)
    to_run = feeding.command_from(worker, client_options)
    if path is None and not lists and choosing.is_piped(paths):
        path = STDIN
    rerun = serving.rerun_command(["teaqueue", "run"], ["-q", paths.shown], path)
    origin = choosing.origin_of(path, rerun, null, worker, lists)
    own_files = [paths.queue, server_options.done or paths.default_done]
    refuse_output_into(own_files if origin.is_named else list(filter(None, [server_options.done])))
    if to_run:
        checks.check_command(to_run, origin, server_options, say)
    if flags["dry_run"]:
        return feeding.dry_run(to_run, client_options, *origin.preview(server_options))

    def say_for_client(level: Level, text: str) -> None:
        if level != "info":  # That it has joined its own server is no news.
            say(level, text)

    runner = feeding.runner_for(to_run, client_options, say_for_client)
    if wait and origin.is_named and not os.path.lexists(paths.queue):
        open_queue(paths.shown, None).add_many([])
    origin.prepare(server_options, say)
    prepare_to_keep_running()
    stopper = Stopper(client_options.grace, say)
    on_stop_signals(origin.noting_signals(stopper))
    with origin.served(server_options, say) as server:
        feeder = feeding.make_feeder(
            Target(origin.paths.queue), worker, runner, client_options, say_for_client
        )
        stopper.attach(feeder)
        own_server = OwnServer(server, feeder)
        serving.announce(server, say, has_own_client=True, is_named=origin.is_named)
        with progress_bar(server, quiet, verbose):
            summary = _work(own_server, stopper)
    summary = origin.sum_up(summary, say)
    feeding.advise(feeder.tally, to_run, say, has_own_server=True)
    return exit_codes.of_run(summary, feeder.tally, stopper.received)


def _work(own_server: OwnServer, stopper: Stopper) -> Summary:
    own_server.start()
    try:
        stopper.run_feeder()
    finally:
        summary = own_server.finish()
    return summary
