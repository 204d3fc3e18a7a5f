"""From a WORKER and the client's flags to a feeder that runs it."""

import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from teaqueue.api.options import ProgramOptions
from teaqueue.cli.shared import syntax
from teaqueue.client.commands.command import Command, Style
from teaqueue.client.commands.lookup import programs_starting_with
from teaqueue.client.feeding.feeder import Feeder
from teaqueue.client.feeding.plan import MOST_UNREAD_RUNS, Plan, Tally
from teaqueue.client.processes.runner import ProcessRunner
from teaqueue.client.processes.slot import ProcessSlot, WorkerOptions
from teaqueue.client.processes.spawn import SpawnSlot
from teaqueue.client.runner import Runner
from teaqueue.core.columns import Layout
from teaqueue.core.text import printable, shell_line
from teaqueue.core.values import plural
from teaqueue.errors import Refused, Say, Unreachable, say_nothing
from teaqueue.net.finding import Target, connect

if TYPE_CHECKING:
    import click
    from click.shell_completion import CompletionItem

WORKER_LAST = {"allow_interspersed_args": False}
dry_run_option = syntax.option("--dry-run", is_flag=True, help="Print what would run, and record nothing.")


def _complete_worker(context: "click.Context", _: object, start: str) -> list["CompletionItem"]:
    """A program for the first word, and files for a path or an argument."""
    from click.shell_completion import CompletionItem

    is_program = start and "/" not in start and not context.params.get("worker")
    names = programs_starting_with(start) if is_program else []
    return list(map(CompletionItem, names)) or [CompletionItem(start, type="file")]


worker_argument = syntax.argument(
    "worker", nargs=-1, metavar="WORKER [ARGS]...", shell_complete=_complete_worker
)

WORKER_HELP = """
    WORKER gets each line on stdin, and exit 0 means done. If ARGS has {} the line goes there instead, as one
    argument: {.} is the line without its extension, {/} without its folder, {/.} without both, {//} its folder,
    and {%} the slot. {1} or {name} is a column, and {out} the file to write under --out.
    """


def command_from(worker: Sequence[str], options: ProgramOptions, looks_up: bool = True) -> Command | None:
    """None under --call."""
    if looks_up:  # They may refuse, which must come before a server starts, and with --dry-run too.
        options.slot_values()
        options.gate(say_nothing)
    if options.call is None:
        return Command(worker, Style(*(getattr(options, name) for name in Style._types)), looks_up)
    if worker:
        raise Refused(
            f"--call takes the place of a worker, so leave out {printable(shlex.join(worker), 80)}."
        )
    return None


def dry_run(
    command: Command | None, options: ProgramOptions, layout: Layout, pages: Iterator[list[bytes]]
) -> int:
    if command:
        from teaqueue.cli.shared.dry_run import print_dry_run

        return print_dry_run(command, layout, pages)
    from teaqueue.cli.shared.calling import print_calls

    return print_calls(options.call or "", options, layout, pages)


def refuse_values_in(worker: Sequence[str], options: ProgramOptions) -> None:
    """For a command that is only a client."""
    if ":::" in worker and not options.literal:
        raise Refused(
            "a client gets its lines from a server, so ::: has no place here. Give the values to teaqueue run, "
            "or add --literal if ::: is the worker's own."
        )


def served_layout(target: Target) -> Layout | None:
    """None while no server answers."""
    try:
        link = connect(target)
    except Unreachable:
        return None
    link.channel.close()
    return link.hello.layout


def about_automatic_batches(command: Command) -> str:
    """For a worker with no placeholder. To GNU parallel, -n0 means a run for each line, with no arguments."""
    code = " ".join(command.words) if command.style.shell else shlex.join(command.words)
    return (
        "-n0 gives each run a batch of lines. For one run per line that gets nothing, "
        f"replace -n0 and the worker by: --shell {shell_line([f': {{}}; {code}'])}"
    )


def advise(tally: Tally, command: Command | None, say: Say, has_own_server: bool) -> None:
    """At the end: about habits that look like success, or like the fault of a line."""
    if command and (count := tally.unread_runs):
        runs = plural(count, "run") if count < MOST_UNREAD_RUNS else f"{MOST_UNREAD_RUNS} or more runs"
        say(
            "warning",
            f"{runs} exited without reading stdin, which is where the line was. "
            f"To pass it as an argument, make the worker: {printable(command.with_placeholder)}",
        )
        if command.style.max_args == 0:
            say("warning", about_automatic_batches(command))
    if tally.has_broken_pipe and command and command.style.shell:
        say(
            "warning",
            "Exit 141 is SIGPIPE: a command wrote to one that had stopped reading, as head does. --shell has "
            "pipefail, so that fails the line. To allow it, start the code with: set +o pipefail;",
        )
    if tally.has_failed_comment:
        how = "add --comments" if has_own_server else "start the server with --comments"
        say("warning", f"A line that starts with # has failed. To skip such lines, {how}.")


def runner_for(command: Command | None, options: ProgramOptions, say: Say) -> Runner:
    """It starts nothing yet, and may refuse."""
    if command is None:
        from teaqueue.cli.shared.calling import CallRunner

        return CallRunner(options.call or "", options)
    slot_type: type[ProcessSlot] = SpawnSlot
    if options.stream:
        from teaqueue.client.processes.stream import StreamSlot

        slot_type = StreamSlot
    elif options.max_args != 1:
        from teaqueue.client.processes.batch import BatchSlot

        slot_type = BatchSlot
    elif options.shell and command.words:
        from teaqueue.client.processes.shell import ShellSlot

        slot_type = ShellSlot
    worker = WorkerOptions(
        command, say, options.group, options.capture, options.keep_order, options.tag, options.slot_values()
    )
    return ProcessRunner(slot_type, worker)


def _about_slot_values(name: str, count: int, slots: int) -> str | None:
    if slots < count:
        return f"{name} has {count} values, and -j is {slots}. To use all: -j{count}"
    return f"{slots} slots share the {plural(count, 'value')} of {name}." if slots > count > 0 else None


def make_feeder(
    target: Target, worker: Sequence[str], runner: Runner, options: ProgramOptions, say: Say, **plan: Any
) -> Feeder:
    values, words = options.slot_values(), ["--call", options.call] if options.call else worker
    if values and (notice := _about_slot_values(values.name, len(values.values), options.slots[1])):
        say("warning", notice)
    whole_plan = Plan(
        target,
        *options.slots,
        options.min_rate,
        options.exit_when_done,
        command=" ".join(words) if options.shell else shlex.join(words),
        has=options.has,
        is_serial=options.max_args == 1 and not options.stream,
        slot_values=values.values if values else (),
        keeps_order=options.keep_order or options.out is not None,
        gate=options.gate(say),
        **plan,
    )
    return Feeder(whole_plan, runner, say)
