"""teaqueue add."""

import io
import itertools
import os
import shlex
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from teaqueue.api.composing import AddOptions, NewLineOptions
from teaqueue.api.queue import Queue
from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.declared_flags import flags_of, given
from teaqueue.cli.shared.flags import json_option, null_option
from teaqueue.cli.shared.output import tell, write_json
from teaqueue.cli.shared.queues import with_queue
from teaqueue.cli.shared.syntax import FILE
from teaqueue.core.joined import runs_of
from teaqueue.core.lines import MAX_LINE_BYTES
from teaqueue.core.values import plural
from teaqueue.errors import Refused, explain
from teaqueue.protocol.frames import check_size

_PIECE_BYTES = MAX_LINE_BYTES + 1024  # With no line end in so much, a line is too long.


def _read(name: str, check: Callable[[bytes, bool], None] | None = None) -> bytes:
    """`check` gets each whole piece of a long input and whether it is the first, so a fault ends the reading."""
    data = io.BytesIO()
    try:
        with open(0 if name == "-" else name, "rb", closefd=name != "-") as file:
            if stat.S_ISREG((about := os.fstat(file.fileno())).st_mode):
                check_size(about.st_size - file.tell())
            while data.write(piece := file.read(_PIECE_BYTES)) == _PIECE_BYTES:
                check_size(data.tell())
                if check:
                    check(piece, data.tell() == _PIECE_BYTES)
    except OSError as error:
        raise Refused(f"cannot read {explain(error)}. Check the name.") from None
    check_size(data.tell())
    return data.getvalue()


def _lines_from_stdin(is_null_separated: bool) -> Iterator[bytes]:
    from teaqueue.cli.lists.splitting import check_input, line_too_long, texts_in

    def check(piece: bytes, is_start: bool) -> None:
        has_end = (b"\0" if is_null_separated else b"\n") in piece
        if not is_null_separated and (b"\0" in piece or not has_end):
            check_input(piece, is_start)
        if not has_end:
            raise line_too_long()

    if sys.stdin and sys.stdin.isatty():
        tell("Type the lines to add, then Ctrl-D.")
    data = _read("-", check)
    if is_null_separated:
        return iter(texts_in(data, is_null_separated))
    check_input(data, is_start=True)
    return itertools.chain.from_iterable(texts_in(run, is_null_separated) for run in runs_of(data))


def _line_for_shell(words: Sequence[str]) -> bytes:
    if not words or words[0].startswith("-"):
        raise Refused("the words after --command are the command. Name one, and put add's own flags first.")
    # Only quoted text can have a newline, so the quote is closed around bash's way to spell one.
    return os.fsencode(f"cd {shlex.quote(os.getcwd())} && {shlex.join(words)}".replace("\n", r"'$'\n''"))


@syntax.command("add", last_flag="--command")
@syntax.argument("lines", nargs=-1, metavar="[LINE]...")
@with_queue
@flags_of(AddOptions)
@syntax.option(
    "--from-json", type=FILE, metavar="FILE", help="A JSON array or JSON Lines of items. - is stdin."
)
@null_option
@syntax.option(
    "--command",
    "is_command",
    is_flag=True,
    help="The words after this are one command, for run --shell. It runs in this folder.",
)
@json_option
def command(
    queue: Queue,
    lines: Sequence[str],
    from_json: str | None,
    null: bool,
    is_command: bool,
    front: bool,
    unique: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Add lines, from the arguments or from stdin.

    They are on disk when it returns. If one is bad, none is added. The queue is created if need be.
    """
    options = given(NewLineOptions, flags)
    if is_command and (lines or from_json):
        raise Refused("--command adds one line, made of the words after it. Leave out LINE and --from-json.")
    if null and (lines or from_json or is_command):
        raise Refused("-0 is for lines on stdin. Leave it out, or leave out the other lines.")
    if is_command:
        words = command.split(sys.argv)[1]
        line = _line_for_shell(words[1:] if words[:1] == ["--"] else words)
        result = queue.add_many([line], front=front, unique=unique, **options)
    elif from_json is None:
        texts = map(os.fsencode, lines) if lines else _lines_from_stdin(null)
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
