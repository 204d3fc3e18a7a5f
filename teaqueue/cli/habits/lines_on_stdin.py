"""With no placeholder, xargs and GNU parallel append a piped line to the command. Here it is the worker's stdin."""

import os
import re
from collections.abc import Callable, Sequence

from teaqueue.client.commands.code_check import programs_in
from teaqueue.client.commands.command import Command
from teaqueue.client.commands.first_argument import INTERPRETERS
from teaqueue.client.commands.lookup import which
from teaqueue.core.text import printable
from teaqueue.errors import Refused, Say

# They would compress or hash the name of a file, and succeed.
_WANT_FILES = (
    r"(?:un)?(?:pigz|xz|lzma|zstd|lz4)|g(?:un)?zip|[lp]?b(?:un)?zip2|p?lzip|lzop|brotli|compress|pixz|pzstd|"
    r"(?:z|gz|bz|xz|lz4|zstd)cat|g?(?:md5|sha\d*|b[23]|ck|xxh\d*)?sum|md5"
)


def _is_own_code(words: Sequence[str]) -> bool:
    """Then it was probably written for teaqueue."""
    programs = programs_in(words)
    if any(re.fullmatch(INTERPRETERS, program) for program in programs):
        return words[-1] in programs or any(
            word in ("-c", "-m") or os.path.isfile(word) for word in words[1:]
        )
    started = (word for word in words if os.path.basename(word) in programs)
    return not which(words[0]) or any("/" in word and os.path.isfile(word) for word in started)


def check_lines_on_stdin(command: Command, first_lines: Callable[[], list[bytes]], say: Say) -> None:
    words, as_argument = command.words, printable(command.with_placeholder)
    program = programs_in(words)[-1]
    if re.fullmatch(_WANT_FILES, program):
        if "-" in words:
            return
        if (lines := first_lines()) and b"\0" not in lines[0] and os.path.exists(lines[0]):
            raise Refused(
                f"{program} would get the name {printable(lines[0], 80)} as its stdin, and never open that file. "
                f"Make the worker: {as_argument}. If you do mean the text of each line, add - in place of {{}}."
            )
    if not _is_own_code(words):
        say(
            "info",
            f"The lines go to the stdin of {printable(program)}. "
            f"To pass them as arguments, as xargs does, make the worker: {as_argument}",
        )
