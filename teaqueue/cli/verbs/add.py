"""teaqueue add."""

import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import click

from teaqueue.api.composing import AddOptions, NewLineOptions
from teaqueue.api.queue import Queue
from teaqueue.cli.shared.declared_flags import flags_of, given
from teaqueue.cli.shared.flags import FILE, json_option
from teaqueue.cli.shared.output import tell, write_json
from teaqueue.cli.shared.queues import with_queue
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
@flags_of(AddOptions)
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
    **flags: Any,
) -> None:
    """Add lines, from the arguments or from stdin.

    They are on disk when it returns. If one is bad, none is added. The queue is created if need be.
    """
    options = given(NewLineOptions, flags)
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
    elif os.isatty(2) and "TEAQUEUE_SLOT" not in os.environ:  # Scripts and workers want no noise.
        others = [
            f"{count:,} {what}" for what, count in result._asdict().items() if count and what != "added"
        ]
        tell(", ".join([f"Added {plural(result.added)}", *others]) + ".")
