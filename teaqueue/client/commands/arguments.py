"""Lines in a program's arguments, or on its stdin. No shell ever sees them."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from teaqueue.client.commands.recipe import Invocation, Recipe, check_host
from teaqueue.core.columns import PLAIN, Layout
from teaqueue.core.line_values import Columns, Values
from teaqueue.core.placeholders import SLOT, WHOLE, Found, Placeholder, has_line, spread


class _Word(NamedTuple):
    texts: list[bytes]  # Before, between and after the placeholders. With none, each is an argument.
    placeholders: list[Placeholder]

    def filled(self, columns: Columns) -> Sequence[bytes]:
        """Its arguments for each line in turn, if it has a part of the line."""
        texts, placeholders = self
        if not placeholders:
            return texts
        if not texts and len(placeholders) == 1:
            arguments = columns[placeholders[0]]
        else:
            rows = zip(*[columns[each] for each in placeholders], strict=True)
            pattern = b"%s".join([text.replace(b"%", b"%%") for text in texts])
            arguments = [pattern % row for row in rows] if texts else [value for row in rows for value in row]
        return arguments if any(each.suffix != SLOT for each in placeholders) else arguments[:1]


def _cut(word: str, found: Sequence[Found], layout: Layout | None) -> _Word:
    if found and (found[0].start, found[0].end) == (0, len(word)):
        return _Word([], spread(found[0].placeholder, layout))
    starts, ends = [0, *(each.end for each in found)], [*(each.start for each in found), len(word)]
    texts = [os.fsencode(word[start:end]) for start, end in zip(starts, ends, strict=True)]
    return _Word(texts, [each.placeholder for each in found])


def _around_the_line(words: Sequence[_Word]) -> tuple[list[bytes], list[bytes]] | None:
    """The other arguments, in the commonest case that the line is one. It is worth a short cut."""
    places = [place for place, word in enumerate(words) if word.placeholders]
    if len(places) != 1 or words[places[0]].texts:
        return None
    before, after = words[: places[0]], words[places[0] + 1 :]
    return [text for word in before for text in word.texts], [text for word in after for text in word.texts]


class Arguments(Recipe):
    def __init__(
        self,
        program: str,
        words: Sequence[str],
        found: Sequence[Sequence[Found]],
        layout: Layout | None,
        as_json: bool,
        batches: bool,
    ) -> None:
        self._program = program
        self._words = [_cut(*pair, layout) for pair in zip(words, found, strict=True)]
        self.uses_stdin = not has_line(found)
        if self.uses_stdin and layout and layout.appends:
            self._words.append(_Word([], spread(WHOLE, layout)))
            self.uses_stdin = False
        placeholders = [each for word in self._words for each in word.placeholders]
        self._values = Values(placeholders, layout or PLAIN, as_json)
        self.uses_out = self._values.has_out
        has_text = self.uses_out or not self.uses_stdin  # The name of {out} is made from the line.
        self._hosts = self._check(line_count=2 if batches else 1) if has_text else []
        is_simple = set(placeholders) <= {WHOLE} and not (
            batches or self._hosts or (layout and layout.has_columns)
        )
        self._around = _around_the_line(self._words) if is_simple else None

    def _check(self, line_count: int) -> list[_Word]:
        """Refuses a line inside code, as a second one is after `ssh {}`. Returns the words that are hosts."""
        from teaqueue.client.commands import code_check

        marks: Columns = {
            each: [b"1" if each.suffix == SLOT else code_check.LINE.encode()] * line_count
            for each in self._values.placeholders
        }
        marked = [(os.fsdecode(argument), word) for word in self._words for argument in word.filled(marks)]
        code_check.refuse_line_as_code(arguments := [argument for argument, _ in marked])
        return [marked[place][1] for place in code_check.hosts_from_line(arguments)]

    def for_lines(self, lines: Sequence[bytes], slot: int, out: bytes = b"") -> Invocation:
        if self._around:
            before, after = self._around
            return self._program, [*before, *lines, *after]
        columns = self._values.of(lines, slot, out)
        arguments: list[bytes] = []
        for word in self._words:
            arguments += word.filled(columns)
        for word in self._hosts:
            for host in word.filled(columns):
                check_host(host)
        return self._program, arguments
