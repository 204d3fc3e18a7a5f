"""What every way of passing lines to a program has in common."""

import os
import re
from collections.abc import Sequence

from teaqueue.core.line_values import BadLine
from teaqueue.core.text import decode, encode, shell_line

Invocation = tuple[str, list[bytes]]  # The program's path, and its arguments from the zeroth on.
NO_FILE = b"/dev/null/{out}"  # Stands for {out} where that must name nothing.


def check_host(value: bytes) -> None:
    if value.startswith(b"-"):
        raise BadLine("it starts with -, so ssh would take it for an option, and some of those run commands")


def words_in(code: str) -> list[str]:
    """Roughly, and more than bash would find: with the quotes as bash reads them, and also ignoring them."""
    words = re.findall(r"""(?:'[^']*'|"[^"]*"|[^\s;|&<>()`'"])+""", code) + re.split(r"[\s;|&<>()`]+", code)
    return [re.sub("['\"]", "", word) for word in words]


class Recipe:
    """A command that knows its queue's columns."""

    uses_stdin = False
    uses_out = False  # It has {out}, so its stdout is not the file of --out.
    has_own_program = True  # False when each line names its own.

    def for_lines(self, lines: Sequence[bytes], slot: int, out: bytes = b"") -> Invocation:
        """`out` is what {out} stands for. Raises BadLine."""
        raise NotImplementedError

    def words_for(self, line: bytes) -> list[bytes]:
        """The program and all words that it is run with, as far as they can be known beforehand."""
        program, arguments = self.for_lines([line], 0, NO_FILE)
        return [encode(program), *arguments[1:]]

    def as_shell(self, lines: Sequence[bytes], out: str = "") -> bytes:
        """What would run, in a form that a shell would run the same way."""
        words = shell_line(map(decode, self.for_lines(lines, 0, encode(out))[1]))
        if self.uses_stdin:
            words = f"printf '%s\\n' {shell_line(map(decode, lines))} | {words}"
        if out and not self.uses_out:
            words += f" > {shell_line([out])}"
        if (folder := os.path.dirname(out)) and not os.path.isdir(folder):
            words = f"mkdir -p {shell_line([folder])} && {words}"
        return encode(words)
