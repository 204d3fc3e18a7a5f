"""teaqueue-client."""

import os
import signal
import threading
from collections.abc import Sequence
from typing import Any

import click

from teaqueue.cli import STARTED_AT, feeding
from teaqueue.cli.common import host_option, loudness_options, queue_option
from teaqueue.cli.output import messenger
from teaqueue.cli.process_setup import on_stop_signals, raise_descriptor_limit
from teaqueue.net.finding import Target


def _stop_at_end_of_input() -> None:
    while os.read(0, 4096):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def _read_token() -> str:
    """Byte by byte, to leave the rest of stdin unread."""
    return os.fsdecode(b"".join(iter(lambda: os.read(0, 1).strip(b"\n"), b""))).strip()


@click.command(context_settings=feeding.WORKER_LAST, epilog=feeding.WORKER_HELP)
@feeding.worker_argument
@queue_option
@host_option
@feeding.client_options
@feeding.dry_run_option
@click.option(
    "--exit-when-done",
    is_flag=True,
    help="Leave when the queue is drained, or after 5 minutes with no server.",
)
@click.option(
    "--tethered", is_flag=True, help="Read the token from stdin, and stop as on SIGTERM when stdin closes."
)
@click.option("--slurm-array", is_flag=True, hidden=True)  # From `launch slurm`.
@loudness_options
def command(
    worker: Sequence[str], path: str | None, host: str | None, quiet: bool, verbose: bool, **flags: Any
) -> int:
    """Run WORKER for each line that a server hands out.

    With neither -q nor --host, that is the server of ./queue.txt, or else localhost:8327. The client waits
    for a server that is not there. Ctrl-C lets running lines finish; a second one hands them back.
    """
    target, to_run = Target.choose(path, host), feeding.command_from(worker, flags)
    if flags["dry_run"]:
        from teaqueue.api.dry_run import pages_without_writing

        return feeding.print_dry_run(to_run, pages_without_writing(target.or_default(), None))
    say, token = messenger(quiet, verbose), _read_token() if flags["tethered"] else None
    raise_descriptor_limit()
    plan = {"exit_when_done": flags["exit_when_done"], "token": token, "logs_lines": verbose}
    feeder = feeding.make_feeder(target, to_run, flags, say, began=STARTED_AT, **plan)
    stopper = feeding.Stopper(flags["grace"], say)
    stopper.attach(feeder)
    on_stop_signals(stopper)
    if flags["tethered"]:
        threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
    tally = feeder.run()
    say(
        "info",
        f"This client did {tally.done:,}" + (f", and {tally.failed:,} failed." if tally.failed else "."),
    )
    if flags["slurm_array"] and not stopper.received:
        from teaqueue.launchers.slurm import cancel_pending_jobs

        cancel_pending_jobs()
    return int(flags["exit_when_done"] and not stopper.received and tally.failures > 0)
