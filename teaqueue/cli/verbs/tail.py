"""teaqueue tail."""

import os
from collections.abc import Sequence

import click

from teaqueue.api import tailing
from teaqueue.api.naming import command_for
from teaqueue.api.queue import Queue
from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.output import tell, write
from teaqueue.cli.shared.queues import with_queue
from teaqueue.core.text import encode, printable
from teaqueue.errors import Refused
from teaqueue.protocol.peeking import LIVE_BYTES, Glimpse, Glimpses

_BYTES_FOR_EACH_LINE = 400
_LOOKS_BETWEEN_CHECKS = 15


class _Screen:
    """Prints as tail does for several files, with a heading whenever another run speaks."""

    def __init__(self, lines: int) -> None:
        self._lines: int | None = lines  # Only the first look is cut.
        self._sizes: dict[str, int] = {}
        self._speaker: str | None = None
        self._is_mid_line = False
        self._silent_hosts: set[str] = set()

    def show(self, look: Glimpses) -> bool:
        """False if the reader has gone."""
        for host in sorted(set(look.silent_hosts) - self._silent_hosts):
            tell(f"A client on {host} does not answer, so its lines are not shown.")
        data = b"".join(map(self._piece, look.runs))
        self._lines, self._silent_hosts = None, set(look.silent_hosts)
        return write(data)

    def _piece(self, run: Glimpse) -> bytes:
        data, shown = run.data, self._sizes.pop(run.run, None)
        if not run.has_ended:
            self._sizes[run.run] = run.offset + len(data)
        if self._lines is not None:
            rows = data.splitlines(keepends=True)[bool(run.offset and b"\n" in data[:-1]) :]
            data = b"".join(rows[-self._lines :])
        elif skipped := run.offset - (shown or 0):
            data = self._heading(run, f"{skipped:,} bytes came too fast to be shown") + data
        if self._speaker != run.run and (data or self._lines is not None):
            data = (
                self._heading(run, "" if run.progress is None else f"{run.progress:.0%} {run.progress_text}")
                + data
            )
        self._is_mid_line = not data.endswith(b"\n") if data else self._is_mid_line
        return data

    def _heading(self, run: Glimpse, note: str) -> bytes:
        gap = "\n" * (self._is_mid_line + (self._speaker is not None))
        self._speaker = run.run
        about = ", ".join(filter(None, [run.host, note.strip()]))
        return encode(f"{gap}==> {printable(run.line, 200)} ({printable(about, 200)}) <==\n")


@syntax.command("tail")
@syntax.argument("lines", nargs=-1, metavar="[LINE]...")
@syntax.option("--id", "ids", metavar="ID", multiple=True, help="The line with this id.")
@with_queue
@syntax.option("-f", "--follow", is_flag=True, help="Go on printing, until the named lines have ended.")
@syntax.option(
    "-n",
    "--lines",
    "count",
    type=click.IntRange(1),
    default=10,
    metavar="N",
    help="How many lines of each.  [default: 10]",
)
def command(queue: Queue, lines: Sequence[str], ids: Sequence[str], follow: bool, count: int) -> None:
    """Print the latest output of running lines, on any host."""
    texts, screen = list(map(os.fsencode, lines)), _Screen(count)
    most_bytes = LIVE_BYTES if texts or ids else min(LIVE_BYTES, count * _BYTES_FOR_EACH_LINE)
    awaited, has_server = {*map(os.fsdecode, texts), *ids}, False
    for number, look in enumerate(tailing.follow(queue.caller, texts, ids, most_bytes)):
        if not (look.has_server or has_server):
            raise Refused(f"no server is running for {queue.name}, so no line is. {_for_the_past(queue)}")
        if (
            awaited
            and not (look.runs or look.silent_hosts or has_server)
            and not (follow and _may_start(queue, lines, ids))
        ):
            raise Refused(f"no such line is running. {_for_the_past(queue)}")
        if not (look.runs or has_server):
            tell("No line is running." if not awaited else "Waiting for it to start.")
        has_server, ended = True, {name for run in look.runs if run.has_ended for name in (run.line, run.id)}
        if (
            awaited
            and not look.runs
            and look.has_server
            and not (number + 1) % _LOOKS_BETWEEN_CHECKS
            and not _may_start(queue, lines, ids)
        ):
            return tell("It has left the queue, or failed.")
        if not (screen.show(look) and follow) or (awaited and not (awaited := awaited - ended)):
            return


def _may_start(queue: Queue, lines: Sequence[str], ids: Sequence[str]) -> bool:
    return any(
        name in (line.line, line.id)
        for name in (*lines, *ids)
        for line in queue.list(["running", "waiting", "delayed", "held"], search=name)
    )


def _for_the_past(queue: Queue) -> str:
    return f"For lines that have ended: {command_for(queue.caller.target, 'history --output')}"
