"""teaqueue-client."""

import os
import signal
import threading
from collections.abc import Sequence
from typing import Any

from teaqueue.api.options import ProgramOptions
from teaqueue.cli import STARTED_AT
from teaqueue.cli.shared import exit_codes, feeding, syntax
from teaqueue.cli.shared.declared_flags import flags_of, given
from teaqueue.cli.shared.flags import loudness_options
from teaqueue.cli.shared.output import messenger
from teaqueue.cli.shared.process_setup import on_stop_signals, prepare_to_keep_running
from teaqueue.cli.shared.queues import host_option, queue_option
from teaqueue.cli.shared.stopping import Stopper
from teaqueue.net.finding import Target


def _stop_at_end_of_input() -> None:
    while os.read(0, 4096):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def _read_token() -> str:
    """Byte by byte, to leave the rest of stdin unread."""
    return os.fsdecode(b"".join(iter(lambda: os.read(0, 1).strip(b"\n"), b""))).strip()


@syntax.command("client", context_settings=feeding.WORKER_LAST, epilog=feeding.WORKER_HELP)
@feeding.worker_argument
@queue_option
@host_option
@flags_of(ProgramOptions)
@feeding.dry_run_option
@syntax.option(
    "--tethered", is_flag=True, help="Read the token from stdin, and stop as on SIGTERM when stdin closes."
)
@syntax.option("--slurm-array", is_flag=True, hidden=True)  # From `launch slurm`.
@loudness_options
def command(
    worker: Sequence[str], path: str | None, host: str | None, quiet: bool, verbose: bool, **flags: Any
) -> int:
    """Run WORKER for each line that a server hands out.

    With neither -q nor --host, that is the server of ./queue.txt, or else localhost:8327. The client waits
    for a server that is not there. Ctrl-C lets running lines finish; a second one hands them back.
    """
    options = ProgramOptions(**given(ProgramOptions, flags))
    feeding.refuse_values_in(worker, options)
    target, to_run = Target.choose(path, host), feeding.command_from(worker, options)
    if flags["dry_run"]:
        from teaqueue.api.dry_run import lines_without_writing

        return feeding.dry_run(to_run, options, *lines_without_writing(target.or_default(), None))
    say, token = messenger(quiet, verbose), _read_token() if flags["tethered"] else None
    runner = feeding.runner_for(to_run, options, say)
    prepare_to_keep_running()
    feeder = feeding.make_feeder(
        target, worker, runner, options, say, token=token, logs_lines=verbose, began=STARTED_AT
    )
    stopper = Stopper(options.grace, say)
    stopper.attach(feeder)
    on_stop_signals(stopper)
    if flags["tethered"]:
        threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
    stopper.run_feeder()
    tally = feeder.tally
    say(
        "info",
        f"This client did {tally.done:,}" + (f", and {tally.failed:,} failed." if tally.failed else "."),
    )
    feeding.advise(tally, to_run, say, has_own_server=False)
    if flags["slurm_array"] and not stopper.received:
        from teaqueue.launchers.slurm import cancel_pending_jobs

        cancel_pending_jobs()
    return exit_codes.of_client(tally, stopper.received, options.exit_when_done)
