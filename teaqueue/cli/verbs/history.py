"""teaqueue history."""

import itertools
import os
from collections.abc import Iterator, Sequence
from datetime import datetime

import click

from teaqueue.api.choosing import choice_of
from teaqueue.api.history import PastAttempt, past_attempts
from teaqueue.api.queue import Queue
from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.flags import choice_options, json_option
from teaqueue.cli.shared.output import tell, write_json, write_text
from teaqueue.cli.shared.queues import with_queue
from teaqueue.core.values import format_duration
from teaqueue.protocol.history import ListHistory


def _rows(attempt: PastAttempt, is_terminal: bool) -> Iterator[str]:
    status = "" if attempt.exit is None else attempt.exit
    if is_terminal:
        start = datetime.fromisoformat(attempt.start).astimezone().strftime("%Y-%m-%d %H:%M:%S")
        outcome = f"{attempt.outcome} ({status})" if status else attempt.outcome
        yield f"{start}  {format_duration(attempt.seconds):>6}  {outcome:<11}  {attempt.host}  {attempt.line}"
    else:
        fields = (
            attempt.start,
            f"{attempt.seconds:.3f}",
            attempt.outcome,
            status,
            attempt.host,
            attempt.attempt,
            attempt.line,
        )
        yield "\t".join(map(str, fields))
    if is_terminal and attempt.reason and attempt.stderr is None:
        yield f"    {attempt.reason}"
    if attempt.is_output_dropped:
        yield "    [Its output is no longer kept.]"
    for name, text, cut in (
        ("stdout", attempt.stdout, attempt.stdout_cut),
        ("stderr", attempt.stderr, attempt.stderr_cut),
    ):
        if cut:
            yield f"    [{cut:,} bytes of its {name} are left out.]"
        for row in text.removesuffix("\n").split("\n") if text else ():
            yield f"    {row.expandtabs() if is_terminal else row}"


@syntax.command("history")
@choice_options
@with_queue
@syntax.option("--failed", is_flag=True, help="Only attempts that failed, timed out or lost their client.")
@syntax.option(
    "--output",
    is_flag=True,
    help="With the end of each failure's stderr, and what --capture or --results kept.",
)
@syntax.option("--last", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@json_option
def command(
    queue: Queue,
    lines: Sequence[str],
    ids: Sequence[str],
    match: str | None,
    failed: bool,
    output: bool,
    last: int | None,
    as_json: bool,
) -> None:
    """Print past attempts, oldest first.

    In a pipe the columns are those of history.tsv: start, seconds, outcome, exit, host, attempt, line.
    --json also has why a line failed, the command, its CPU time and its peak memory.
    """
    is_terminal, lacks_output = os.isatty(1), None
    choice = choice_of(lines, {"id": ids, "match": match})
    attempts = past_attempts(
        queue.caller, ListHistory(failed, output, last, choice, facts=as_json or is_terminal)
    )
    while batch := list(itertools.islice(attempts, 1 if output else 1000)):
        lacks_output = lacks_output is not False and not (
            batch[0].stdout or batch[0].stderr or batch[0].is_output_dropped or batch[0].stdout_cut
        )
        if as_json:
            is_read = write_json(
                {name: value for name, value in a._asdict().items() if value is not None or name == "exit"}
                for a in batch
            )
        else:
            is_read = write_text(row for attempt in batch for row in _rows(attempt, is_terminal))
        if not is_read:
            return
    if output and lacks_output:
        tell("No output was kept. A success keeps it only under --capture or --results.")
