"""From a WORKER and the client's flags to a feeder that runs it."""

from collections.abc import Sequence
from typing import Any

import click

from teaqueue.api.options import ProgramOptions
from teaqueue.client.feeding.feeder import Feeder
from teaqueue.client.feeding.plan import Plan
from teaqueue.client.processes.command import Command
from teaqueue.client.processes.runner import ProcessRunner
from teaqueue.client.processes.slot import ProcessSlot, WorkerOptions
from teaqueue.client.processes.spawn import SpawnSlot
from teaqueue.errors import Say
from teaqueue.net.finding import Target

WORKER_LAST = {"allow_interspersed_args": False}
dry_run_option = click.option("--dry-run", is_flag=True, help="Print what would run, and record nothing.")
worker_argument = click.argument("worker", nargs=-1, type=click.UNPROCESSED, metavar="WORKER [ARGS]...")

WORKER_HELP = """
    WORKER gets each line on stdin, and exit 0 means done. If ARGS has {} the line goes there instead, as one
    argument: {.} is the line without its extension, {/} without its folder, {/.} without both.
    """


def command_from(worker: Sequence[str], options: ProgramOptions, looks_up: bool = True) -> Command:
    # A stream worker gets no line as an argument, so the braces of `--stream awk '{}'` are awk's own.
    return Command(worker, options.split, options.literal or options.stream, looks_up)


def make_feeder(target: Target, command: Command, options: ProgramOptions, say: Say, **plan: Any) -> Feeder:
    slot_type: type[ProcessSlot] = SpawnSlot
    if options.stream:
        from teaqueue.client.processes.stream import StreamSlot

        slot_type = StreamSlot
    runner = ProcessRunner(
        slot_type, WorkerOptions(command, say, options.group, options.capture, options.slot_var)
    )
    return Feeder(Plan(target, *options.slots, options.min_rate, options.exit_when_done, **plan), runner, say)
