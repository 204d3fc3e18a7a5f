"""From the worker's words and a line to the arguments of one run. No shell ever sees the line."""

import os
import re
import shlex
from collections.abc import Sequence

from teaqueue.client.processes.lookup import find_program
from teaqueue.core.text import decode, encode, printable
from teaqueue.errors import Refused

_PLACEHOLDER = re.compile(rb"\{(/?)(\.?)\}")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", re.DOTALL)
_OPERATOR = re.compile(r"&&|[|<>]|(?:;|(?<!\S)&)(?!\S)")

# Programs that run an argument as code, and the option after which it comes.
_CODE_OPTIONS = {
    r"(?:ba|da|z|k|mk|a|c|tc|fi)?sh|su|runuser|flock|script|pwsh|nu": r"-[a-zA-Z]*c[a-zA-Z]*|--?[Cc]ommand",
    r"(?:python|pypy)[\d.]*|psql": r"-[a-zA-Z]*c",
    r"(?:perl|ruby|lua)[\d.]*|Rscript|R|julia|osascript": r"-[a-zA-Z]*[eE]|--eval",
    r"mysql|mariadb|sed": r"-[a-zA-Z]*e|--execute|--expression",
    r"node|nodejs|bun|deno": r"-[ep]+|--eval|--print|eval",
    r"php[\d.]*": r"-r",
    r"env": r"-S|--split-string",
}
_CODE_FIRST = r"[gmn]?awk|sed"  # Their first argument that is no option is the program.
_CODE_THROUGHOUT = r"ssh|eval|watch|parallel"  # They join their arguments and give them to a shell.
_OPTIONS_WITH_VALUE = ("-v", "-F", "-o", "-O")


class BadLine(Exception):
    """This line cannot be run. Others may be."""


def _first_operand(words: Sequence[str]) -> list[str]:
    for before, word in zip(["", *words], words, strict=False):
        if not word.startswith("-") and before not in _OPTIONS_WITH_VALUE:
            return [word]
    return []


def _code_among(program: str, words: Sequence[str]) -> Sequence[str]:
    """Those of a program's arguments that it would run as code."""
    if re.fullmatch(_CODE_THROUGHOUT, program):
        return words
    code = []
    for programs, option in _CODE_OPTIONS.items():
        if re.fullmatch(programs, program):
            for index, word in enumerate(words):
                if re.fullmatch(option, word):
                    code += _first_operand(words[index + 1 :])
                elif re.match(rf"(?:{option}).", word):
                    code.append(word)
                elif re.search(r"\.(?:py|sh|pl|rb|js|php|R|lua|jl)$", word) or word == "-m":
                    break  # What follows a script's name are that script's own options.
    if not code and re.fullmatch(_CODE_FIRST, program) and "-f" not in words:
        return _first_operand(words)
    return code


def _refuse_line_as_code(words: Sequence[str]) -> None:
    for index, word in enumerate(words):  # Any word can be the program, as in `nice sh -c`.
        program = os.path.basename(word)
        if any(_PLACEHOLDER.search(encode(code)) for code in _code_among(program, words[index + 1 :])):
            raise Refused(
                f"{{}} is inside code for {printable(program)}, where a line could run as a command. Pass it as an "
                """argument, like sh -c 'gzip "$1"' sh {}, or use --literal if the braces are part of the code."""
            )


def _part(line: bytes, placeholder: re.Match[bytes]) -> bytes:
    name = line.rpartition(b"/")[2] if placeholder[1] else line
    return re.sub(rb"\.[^/.]*\Z", b"", name) if placeholder[2] else name


def _split(line: bytes) -> list[bytes]:
    text = decode(line)
    if operator := _OPERATOR.search(_QUOTED.sub("_", text)):
        raise BadLine(
            f"it has an unquoted {operator[0]}, and --split uses no shell. Use sh as the worker, without --split"
        )
    try:
        return [encode(word) for word in shlex.split(text)]
    except ValueError:
        raise BadLine("a quote is not closed") from None


class Command:
    def __init__(self, words: Sequence[str], split: bool, literal: bool, looks_up: bool) -> None:
        """Without `looks_up` it is only checked, for a worker that will run on another host."""
        self._words = [os.fsencode(word) for word in words]
        self._splits = split
        self._substitutes = not literal and any(_PLACEHOLDER.search(word) for word in self._words[1:])
        self.uses_stdin = not (split or self._substitutes)
        if not (words or split):
            raise Refused("name a worker, the program that is run for each line.")
        if split and self._substitutes:
            raise Refused(
                "--split appends the line's words, so {} has no place. Remove it, or add --literal."
            )
        if self._substitutes:
            _refuse_line_as_code(words)
        self._program = find_program(words[0]) if words and looks_up else None

    @property
    def has_own_program(self) -> bool:
        """False when each line names its own."""
        return self._program is not None

    def for_line(self, line: bytes) -> tuple[str, list[bytes]]:
        """The program's path, and its arguments from the zeroth on."""
        arguments = self._words
        if self._splits:
            arguments = arguments + _split(line)
        elif self._substitutes:
            arguments = [
                arguments[0],
                *(_PLACEHOLDER.sub(lambda match: _part(line, match), word) for word in arguments[1:]),
            ]
        try:
            return self._program or find_program(os.fsdecode(arguments[0]) if arguments else ""), arguments
        except Refused as error:
            raise BadLine(str(error).removeprefix("worker ")) from None

    def as_shell(self, line: bytes) -> bytes:
        """What would run, in a form that a shell would run the same way."""
        words = shlex.join(map(decode, self.for_line(line)[1]))
        return encode(f"printf '%s\\n' {shlex.quote(decode(line))} | {words}" if self.uses_stdin else words)
