"""Lines that are commands themselves, or the end of one: --split, and --shell with no worker."""

import os
import re
from collections.abc import Sequence

from teaqueue.client.commands.lookup import find_program
from teaqueue.client.commands.recipe import Invocation, Recipe, words_in
from teaqueue.core.columns import Layout
from teaqueue.core.line_values import BadLine, Values
from teaqueue.core.placeholders import WHOLE
from teaqueue.core.text import decode, encode
from teaqueue.errors import Refused

# Without --norc, a bash that sshd has started reads ~/.bashrc.
BASH = [b"bash", b"--norc", b"-e", b"-o", b"pipefail", b"-c", b"--"]

_QUOTED = r"""'[^']*+'|"(?:[^"\\]++|\\.)*+"|\\."""
_WORD = rf"""(?s)(?:[^ \t\r\n'"\\]++|{_QUOTED})++"""
_CLOSED = rf"""(?s)(?:[^'"\\]++|{_QUOTED})*+"""
_OPERATOR = r"&&|[|<>]|(?:;|(?<!\S)&)(?!\S)"


class _WholeLines(Recipe):
    def __init__(self, program: str, words: Sequence[str], layout: Layout) -> None:
        self.has_own_program = bool(program)
        self._program = program
        self._words = [os.fsencode(word) for word in words]
        self._values = Values([WHOLE], layout, as_json=False)

    def _text(self, lines: Sequence[bytes]) -> bytes:
        (text,) = self._values.of(lines, 0)[WHOLE]
        return text


def _unquoted(quoted: re.Match[str]) -> str:
    if (text := quoted[0]).startswith("\\"):
        return text[1]
    return re.sub(r'\\(["\\])', r"\1", text[1:-1]) if text.startswith('"') else text[1:-1]


def _words(text: str) -> list[bytes]:
    """As shlex.split has them, whose time grows with the square of a word's length. Raises BadLine."""
    if not re.fullmatch(_CLOSED, text):
        raise BadLine("a quote is not closed")
    quoted = re.compile(_QUOTED, re.DOTALL)
    if operator := re.search(_OPERATOR, quoted.sub("_", text)):
        raise BadLine(f"it has an unquoted {operator[0]}, and --split uses no shell. Use --shell instead")
    return [encode(quoted.sub(_unquoted, word)) for word in re.findall(_WORD, text)]


class SplitLines(_WholeLines):
    def for_lines(self, lines: Sequence[bytes], slot: int, out: bytes = b"") -> Invocation:
        arguments = self._words + _words(decode(self._text(lines)))
        try:
            return self._program or find_program(os.fsdecode(arguments[0]) if arguments else ""), arguments
        except Refused as error:
            raise BadLine(str(error).removeprefix("worker ")) from None


class ShellLines(_WholeLines):
    def for_lines(self, lines: Sequence[bytes], slot: int, out: bytes = b"") -> Invocation:
        code = self._text(lines)
        if (len(code) - len(code.rstrip(b"\\"))) % 2 and not code.lstrip().startswith(b"#"):
            raise BadLine("it ends in a backslash, but each line runs alone. Put the command on one line")
        return self._program, [*BASH, code]

    def words_for(self, line: bytes) -> list[bytes]:
        return list(map(encode, words_in(decode(self._text([line])))))
