"""What teaqueue-client and teaqueue run share: the client's flags, its signals, and the dry run."""

import re
import signal
from collections.abc import Iterator, Sequence
from typing import Any

import click

from teaqueue import system
from teaqueue.cli.common import DURATION, RATE, Parsed, together
from teaqueue.cli.output import tell, write_text
from teaqueue.client.feeding.feeder import Feeder
from teaqueue.client.feeding.plan import Plan
from teaqueue.client.processes.command import BadLine, Command
from teaqueue.client.processes.runner import ProcessRunner
from teaqueue.client.processes.slot import ProcessSlot, WorkerOptions
from teaqueue.client.processes.spawn import SpawnSlot
from teaqueue.core.lines import text_of
from teaqueue.core.text import decode, printable
from teaqueue.errors import Refused, Say
from teaqueue.net.finding import Target
from teaqueue.protocol.frames import Message

MAX_SLOTS = 4096
WORKER_LAST = {"allow_interspersed_args": False}


def _parse_slots(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"([0-9]{1,9})(?:\.\.([0-9]{1,9}))?", text):
        fewest, most = int(match[1]), int(match[2] or match[1])
        if fewest <= (most or fewest) <= MAX_SLOTS:
            return fewest, most
    raise Refused(
        f"{text!r} is not a number of slots. Write it like 4 or 2..8, up to {MAX_SLOTS}, or 0 for one per core."
    )


def _parse_variable(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise Refused(f"{text!r} is not the name of a variable. Write it like CUDA_VISIBLE_DEVICES.")
    return text


client_options = together(
    click.option(
        "-j",
        "--jobs",
        type=Parsed("n", _parse_slots),
        default="1",
        metavar="N|MIN..MAX",
        help="Lines to run at once. 0 is one per core.  [default: 1]",
    ),
    click.option("--min-rate", type=RATE, help="With -j MIN..MAX: use as many slots as this rate needs."),
    click.option(
        "--stream",
        is_flag=True,
        help="One long-lived worker per slot, which prints each line back when done.",
    ),
    click.option("--split", is_flag=True, help="Split each line into words, with no shell, and append them."),
    click.option("--literal", is_flag=True, help="Leave {} in ARGS as it is."),
    click.option("--group", is_flag=True, help="Print each run's output in one piece."),
    click.option(
        "--capture", is_flag=True, help="Keep the last 1 MiB of each run's output, for history --output."
    ),
    click.option(
        "--slot-var",
        type=Parsed("name", _parse_variable),
        help="Also put the slot's number in this variable.",
    ),
    click.option(
        "--grace",
        type=DURATION,
        default="0",
        help="How long SIGTERM lets running lines finish.  [default: 0]",
    ),
)
CLIENT_FLAGS = ("jobs", "min_rate", "stream", "split", "literal", "group", "capture", "slot_var", "grace")
dry_run_option = click.option("--dry-run", is_flag=True, help="Print what would run, and record nothing.")
worker_argument = click.argument("worker", nargs=-1, type=click.UNPROCESSED, metavar="WORKER [ARGS]...")

WORKER_HELP = """
    WORKER gets each line on stdin, and exit 0 means done. If ARGS has {} the line goes there instead, as one
    argument: {.} is the line without its extension, {/} without its folder, {/.} without both.
    """


def check_flags(flags: dict[str, Any]) -> None:
    fewest, most = flags["jobs"]
    if (fewest != most) != bool(flags["min_rate"]):
        raise Refused("-j MIN..MAX and --min-rate go together, like -j 2..8 --min-rate 10/s.")
    if flags["stream"] and (flags["split"] or flags["group"]):
        raise Refused(
            "a --stream worker reads many lines, so --split and --group do not apply. Leave them out."
        )


def command_from(worker: Sequence[str], flags: dict[str, Any], looks_up: bool = True) -> Command:
    check_flags(flags)
    # The braces of `--stream awk '{}'` can only be awk's own.
    return Command(worker, flags["split"], flags["literal"] or flags["stream"], looks_up)


def make_feeder(target: Target, command: Command, flags: dict[str, Any], say: Say, **plan: Any) -> Feeder:
    slot_type: type[ProcessSlot] = SpawnSlot
    if flags["stream"]:
        from teaqueue.client.processes.stream import StreamSlot

        slot_type = StreamSlot
    options = WorkerOptions(command, say, flags["group"], flags["capture"], flags["slot_var"])
    fewest, most = sorted(number or system.usable_cores() for number in flags["jobs"])
    return Feeder(
        Plan(target, fewest, most, flags["min_rate"], **plan), ProcessRunner(slot_type, options), say
    )


class Stopper:
    """The signal handler. The first Ctrl-C lets running lines finish, and anything more ends them."""

    def __init__(self, grace: float, say: Say) -> None:
        self.received: int | None = None
        self._grace = grace
        self._say = say
        self._feeder: Feeder | None = None

    def attach(self, feeder: Feeder) -> None:
        self._feeder = feeder
        # Python runs handlers on the main thread, which must wake even if another thread took the signal.
        signal.set_wakeup_fd(feeder.wakeup_descriptor, warn_on_full_buffer=False)
        if self.received:
            feeder.stop()

    def __call__(self, number: int) -> None:
        is_first, self.received = self.received is None, self.received or number
        if self._feeder is None:
            return
        if number == signal.SIGINT and is_first:
            self._feeder.stop()
            if self._feeder.is_working:
                self._say("warning", "Letting running lines finish. Press Ctrl-C again to stop them.")
        else:
            self._feeder.stop(abort_after=self._grace if number == signal.SIGTERM else 0)


def print_dry_run(command: Command, pages: Iterator[Message]) -> int:
    has_bad_line = False
    for page in pages:
        rows = []
        for text in map(text_of, page.lines()):
            try:
                rows.append(decode(command.as_shell(text)))
            except BadLine as error:
                has_bad_line = True
                tell(f"Cannot run {printable(text, 80)}: {error}")
        write_text(rows)
    return int(has_bad_line)
