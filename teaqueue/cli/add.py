"""teaqueue add."""

import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import click

from teaqueue.api.queue import Queue
from teaqueue.cli.common import DURATION, FILE, PAIR, json_option, with_queue
from teaqueue.cli.output import tell, write_json
from teaqueue.core.joined import runs_of
from teaqueue.core.lines import filled_lines
from teaqueue.core.text import check_encoding
from teaqueue.core.values import plural
from teaqueue.errors import Refused, explain
from teaqueue.protocol.frames import MAX_BODY_BYTES, check_size


def _read(name: str) -> bytes:
    try:
        with open(0 if name == "-" else name, "rb", closefd=name != "-") as file:
            data = file.read(MAX_BODY_BYTES + 1)
    except OSError as error:
        raise Refused(f"cannot read {explain(error)}. Check the name.") from None
    check_size(len(data))
    return data


def _lines_from_stdin() -> Iterator[bytes]:
    if sys.stdin and sys.stdin.isatty():
        tell("Type the lines to add, then Ctrl-D.")
    check_encoding(data := _read("-"), None, is_start=True)
    return itertools.chain.from_iterable(map(filled_lines, runs_of(data)))


@click.command("add")
@click.argument("lines", nargs=-1, metavar="[LINE]...")
@with_queue
@click.option(
    "--priority", type=click.IntRange(1, 10), metavar="1..10", help="Higher runs first.  [default: 5]"
)
@click.option("--delay", type=DURATION, help="Not before this long from now.")
@click.option("--at", metavar="TIME", help="Not before this time, such as '2027-03-01 09:00'.")
@click.option("--id", metavar="ID", help="A name for the line. It replaces a waiting line of that name.")
@click.option("--timeout", type=DURATION, help="End and fail the line if it runs longer.")
@click.option("--retries", type=click.IntRange(0), metavar="N", help="Further tries if it fails.")
@click.option(
    "--cron", metavar="SCHEDULE", help="Stay in the queue and fire on schedule, such as '0 9 * * *'."
)
@click.option("--hold", is_flag=True, help="Stay in the queue without running.")
@click.option("--meta", type=PAIR, multiple=True, help="A label. May be repeated.")
@click.option("--front", is_flag=True, help="At the top of the file.")
@click.option("--unique", is_flag=True, help="Skip lines that are in the queue or in done.txt.")
@click.option(
    "--from-json", type=FILE, metavar="FILE", help="A JSON array or JSON Lines of items. - is stdin."
)
@json_option
def command(
    queue: Queue,
    lines: Sequence[str],
    from_json: str | None,
    front: bool,
    unique: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Add lines, from the arguments or from stdin.

    They are on disk when it returns. If one is bad, none is added. The queue is created if need be.
    """
    options = {
        name: value
        for name, value in options.items()
        if value is not None and value is not False and value != ()
    }
    if "meta" in options:
        options["meta"] = dict(options["meta"])
    if from_json is None:
        texts = map(os.fsencode, lines) if lines else _lines_from_stdin()
        result = queue.add_many(texts, front=front, unique=unique, **options)
    elif lines or "id" in options:
        raise Refused(
            "with --from-json, the lines and their ids come from the file. Leave out LINE and --id."
        )
    else:
        from teaqueue.api.json_items import compose_items, read_values

        name = "the input" if from_json == "-" else from_json
        result = queue.add_composed(
            compose_items(read_values(_read(from_json), name), options, name), front, unique
        )
    if as_json:
        write_json([result._asdict()])
    elif (
        os.isatty(2) and "TEAQUEUE_SLOT" not in os.environ
    ):  # Scripts and workers add many, and want no noise.
        others = [
            f"{count:,} {what}" for what, count in result._asdict().items() if count and what != "added"
        ]
        tell(", ".join([f"Added {plural(result.added)}", *others]) + ".")
