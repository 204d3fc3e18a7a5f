"""--shell: the worker is bash code, and each placeholder becomes a reference to a variable."""

import functools
import os
import re
from collections.abc import Sequence

from teaqueue.client.commands.recipe import NO_FILE, Invocation, Recipe, words_in
from teaqueue.client.commands.shell_safety import Safety, arguments_of, assignments_of
from teaqueue.client.commands.shell_syntax import Hole, Script, Word
from teaqueue.client.commands.whole_lines import BASH
from teaqueue.core.columns import PLAIN, Layout
from teaqueue.core.line_values import Values
from teaqueue.core.placeholders import WHOLE, Found, spread
from teaqueue.core.text import printable
from teaqueue.errors import Refused

# Not $1 itself, which means something else inside a function. It ends in no newline, so line numbers stay.
_PRELUDE = 'teaqueue=("$@"); set --; '


def _has_line(hole: Hole) -> bool:
    return hole.placeholder is not None and hole.placeholder.passes_line


class ShellCode(Recipe):
    def __init__(
        self,
        bash: str,
        code: str,
        found: Sequence[Found],
        layout: Layout | None,
        as_json: bool,
        batches: bool,
    ) -> None:
        script = Script(code, found)
        if layout and layout.appends and not any(map(_has_line, script.holes)):
            code = code.rstrip() + " {}"
            script = Script(code, [*found, Found(len(code) - 2, len(code), WHOLE)])
        self.uses_stdin = not any(map(_has_line, script.holes))
        self._bash = bash
        self._code = code
        self._layout = layout
        self._holes = script.holes
        self._arguments = _arguments_with_a_line(script)

        def copies_of(word: Word) -> int:
            """Two stand for any larger number of lines."""
            width = len(spread(word.sole_placeholder, layout)) if word.sole_placeholder else 1
            return width * (2 if batches and word in self._arguments else 1)

        placeholders = [hole.placeholder for hole in script.holes if hole.placeholder]
        placeholders += [each for placeholder in placeholders for each in spread(placeholder, layout)]
        self._values = Values(placeholders, layout or PLAIN, as_json)
        self.uses_out = self._values.has_out
        # The name of {out} is made from the line.
        self._safety = Safety(script, copies_of) if self.uses_out or not self.uses_stdin else None
        self._code_for = functools.lru_cache(maxsize=8)(self._write_code)
        repeated = [hole for word in self._arguments for hole in word.holes]
        if batches and any(_has_line(hole) and hole not in repeated for hole in script.holes):
            raise Refused(
                "-n repeats each argument that has a placeholder, and one here is in no argument. "
                """Loop over the lines instead: for f in {}; do gzip < "$f" > "$f.gz"; done"""
            )

    def check_syntax(self) -> None:
        import subprocess

        # The code may switch extglob on before it uses it.
        words = [
            self._bash,
            "--norc",
            "-O",
            "extglob",
            "-n",
            "-c",
            "--",
            os.fsdecode(self._code_for(1)),
            "bash",
        ]
        checked = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if checked.returncode:
            reason = printable(checked.stderr.partition(b"\n")[0].rpartition(b"-c: ")[2], 200)
            raise Refused(f"bash cannot read the code ({reason}). Give it as one argument, in single quotes.")

    def for_lines(self, lines: Sequence[bytes], slot: int, out: bytes = b"") -> Invocation:
        columns = self._values.of(lines, slot, out)
        if self._safety:
            self._safety.check(columns)
        arguments = [*BASH, self._code_for(len(lines)), b"bash"]
        for values in columns.values():
            arguments += values
        return self._bash, arguments

    def words_for(self, line: bytes) -> list[bytes]:
        columns, code = self._values.of([line], 0, NO_FILE), self._code
        holes = [hole for hole in self._holes if hole.placeholder]
        for number, hole in reversed(list(enumerate(holes))):
            code = f"{code[: hole.start]}\0{number}\0{code[hole.end :]}"  # So that a value stays within its word.
        values = [columns[hole.placeholder][0] for hole in holes if hole.placeholder]
        words = map(os.fsencode, words_in(code))
        return values + [re.sub(rb"\0(\d+)\0", lambda mark: values[int(mark[1])], word) for word in words]

    def _write_code(self, count: int) -> bytes:
        """For so many lines. The array has all values of the first placeholder, then all of the next."""
        pieces, at = [_PRELUDE if self._values.placeholders else ""], 0
        for word in self._arguments:
            if word.start >= at:  # One inside another is repeated with that.
                pieces += [self._filled(at, word.start, 0, count), self._repeated(word, count)]
                at = word.end
        return os.fsencode("".join([*pieces, self._filled(at, len(self._code), 0, count)]))

    def _repeated(self, word: Word, count: int) -> str:
        if placeholder := word.sole_placeholder:
            starts = [
                count * self._values.placeholders.index(each) for each in spread(placeholder, self._layout)
            ]
            if len(starts) == 1:
                return f'"${{teaqueue[@]:{starts[0]}:{count}}}"'
            return " ".join(f'"${{teaqueue[{start + line}]}}"' for line in range(count) for start in starts)
        return " ".join(self._filled(word.start, word.end, line, count) for line in range(count))

    def _filled(self, start: int, end: int, line: int, count: int) -> str:
        pieces = []
        for hole in self._holes:
            if start <= hole.start < end:
                text = hole.form
                if hole.placeholder:
                    text %= (
                        f"${{teaqueue[{count * self._values.placeholders.index(hole.placeholder) + line}]}}"
                    )
                pieces += [self._code[start : hole.start], text]
                start = hole.end
        return "".join([*pieces, self._code[start:end]])


def _arguments_with_a_line(script: Script) -> list[Word]:
    """The words in whose place there may be several."""
    words = list(script.list_items)
    for command in script.commands:
        if not command.starts_with("[[", "case"):
            assigning = {word.start for word in assignments_of(command)}
            words += [word for word in arguments_of(command)[1:] if word.start not in assigning]
    return sorted((word for word in words if any(map(_has_line, word.holes))), key=lambda word: word.start)
