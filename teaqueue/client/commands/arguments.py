"""Lines in a program's arguments, or on its stdin. No shell ever sees them."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from teaqueue.client.commands.code_check import LINE, check_host, hosts_from_line, refuse_line_as_code
from teaqueue.client.commands.placeholders import SLOT, Found, Placeholder, appended_columns, has_line, spread
from teaqueue.client.commands.recipe import Invocation, Recipe
from teaqueue.client.commands.values import Columns, Values
from teaqueue.core.columns import PLAIN, Layout


class _Word(NamedTuple):
    texts: list[bytes]  # Before, between and after the placeholders.
    placeholders: list[Placeholder]

    def filled(self, columns: Columns) -> Sequence[bytes]:
        """An argument for each line, if it has a part of the line."""
        texts, placeholders = self
        if not placeholders:
            return texts
        if texts == [b"", b""]:
            arguments = columns[placeholders[0]]
        else:
            pattern = b"%s".join([text.replace(b"%", b"%%") for text in texts])
            rows = zip(*[columns[each] for each in placeholders], strict=True)
            arguments = [pattern % row for row in rows]
        return arguments if any(each.suffix != SLOT for each in placeholders) else arguments[:1]


def _alone(placeholders: Sequence[Placeholder]) -> list[_Word]:
    return [_Word([b"", b""], [each]) for each in placeholders]


def _cut(word: str, found: Sequence[Found], layout: Layout | None) -> list[_Word]:
    if found and (found[0].start, found[0].end) == (0, len(word)):
        return _alone(spread(found[0].placeholder, layout))
    starts, ends = [0, *(each.end for each in found)], [*(each.start for each in found), len(word)]
    texts = [os.fsencode(word[start:end]) for start, end in zip(starts, ends, strict=True)]
    return [_Word(texts, [each.placeholder for each in found])]


class Arguments(Recipe):
    def __init__(
        self,
        program: str,
        words: Sequence[str],
        found: Sequence[Sequence[Found]],
        layout: Layout | None,
        as_json: bool,
    ) -> None:
        appended = [] if has_line(found) else appended_columns(layout)
        self.uses_stdin = not (appended or has_line(found))
        self._program = program
        self._words = [each for pair in zip(words, found, strict=True) for each in _cut(*pair, layout)]
        # Appended values stay together, line by line.
        self._appended = appended
        placeholders = [each for word in self._words for each in word.placeholders]
        self._values = Values([*placeholders, *appended], layout or PLAIN, as_json)
        self._hosts = [] if self.uses_stdin else self._check()

    def _check(self) -> list[_Word]:
        """Refuses a line inside code. Returns the words that are hosts for ssh."""
        words = self._words + _alone(self._appended)
        marks: Columns = {
            each: [b"1" if each.suffix == SLOT else LINE.encode()] for each in self._values.placeholders
        }
        marked = [os.fsdecode(word.filled(marks)[0]) for word in words]
        refuse_line_as_code(marked)
        return [words[place] for place in hosts_from_line(marked)]

    def for_lines(self, lines: Sequence[bytes], slot: int) -> Invocation:
        columns = self._values.of(lines, slot)
        arguments: list[bytes] = []
        for word in self._words:
            arguments += word.filled(columns) if word.placeholders else word.texts
        if self._appended:
            rows = zip(*[columns[each] for each in self._appended], strict=True)
            arguments += [value for row in rows for value in row]
        for word in self._hosts:
            for host in word.filled(columns):
                check_host(host)
        return self._program, arguments
