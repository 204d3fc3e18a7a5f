"""Finding the placeholders in a command, and refusing those that would mislead."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from teaqueue.core.columns import Layout
from teaqueue.core.text import printable
from teaqueue.core.values import plural
from teaqueue.errors import Refused

SLOT = "%"
OUT = "{out}"  # As a field, the temporary file of --out. No JSON key that we take has braces.
_SUFFIXES = ("", "//", "/.", "/", ".")
_BRACES = r"\{([^{}]*)\}"
_NAME = r"(?!.*\.\.)\w(?:[\w .-]*\w)?"
_PERL_START = r"(?<!\$)\{-?\d*="
_IN_BASH = "Use --shell, and let bash do it: 'f={}; echo \"${f%%.*}\"'"
# What GNU parallel has between braces and we do not, with what to do instead.
_FOREIGN = {
    r"\d*##?": "A job's number would not survive a resume. Use {%} for the slot, or number the lines: "
    "nl -ba -w1, with --colsep '\\t'",
    r"\d+%": "Use {%} for the slot",
    r"\d*(?:/?\.{2,3}|\+/|\+\.{1,3}|:-\S*|:\d+(?::\d+)?|[#%]\S+|/[/#%]?[^\s/,]+/[^\s,]*|\^\^?\w*|,,\w*)": _IN_BASH,
}


class Placeholder(NamedTuple):
    field: int | str | None  # A column from 0 (or back from -1), a JSON key, or None for the whole line.
    suffix: str  # Which part of it. SLOT stands for no part of the line at all.

    @property
    def passes_line(self) -> bool:
        """With none that does, the line goes to stdin."""
        return self.suffix != SLOT and self.field != OUT


WHOLE = Placeholder(None, "")


class Found(NamedTuple):
    start: int
    end: int
    placeholder: Placeholder


def has_line(found: Sequence[Sequence[Found]]) -> bool:
    return any(each.placeholder.passes_line for word in found for each in word)


def spread(placeholder: Placeholder, layout: Layout | None) -> list[Placeholder]:
    """What a word that is only this stands for. After several `:::`, {} is an argument for each."""
    if layout and layout.appends and placeholder.field is None and placeholder.suffix != SLOT:
        return [Placeholder(index, placeholder.suffix) for index in range(layout.width or 1)]
    return [placeholder]


def find_placeholders(
    words: Sequence[str], layout: Layout | None, as_json: bool, has_out: bool = False
) -> list[list[Found]]:
    """Those of each word. While the layout is not known, only those that need none."""
    before, end, _ = " ".join(words).rpartition("=}")
    if end and (perl := re.search(_PERL_START, before)):
        raise _foreign(before[perl.start() :] + end, f"It would run Perl. {_IN_BASH}")
    for name in layout.names if layout else ():
        if (
            " " in name
            and (whole := f"{{{name}}}") in " ".join(words)
            and not any(whole in word for word in words)
        ):
            shown = printable(whole, 80)
            raise Refused(f"the shell has split {shown} at its space. Put it in quotes: '{shown}'.")
    found: list[list[Found]] = [[] for _ in words]
    numbers = []
    for word, own in zip(words, found, strict=True):
        for match in re.finditer(_BRACES, word):
            if match[1] and word.endswith("$", 0, match.start()):
                continue  # A shell's own, as in ${1}.
            if has_out and match[1].startswith("out") and match[1][3:] in _SUFFIXES:
                own.append(Found(*match.span(), Placeholder(OUT, match[1][3:])))
            elif placeholder := _read(match[1], layout, as_json):
                own.append(Found(*match.span(), placeholder))
            elif layout and match[1] == "out":
                raise Refused(
                    "{out} is the file that --out names, like --out 'out/{.}.mp4'. Add that before the worker, "
                    "or --literal if the braces are text."
                )
            elif layout and re.fullmatch(r"-?[0-9]+(?://|/\.|/|\.)?", match[1]):
                numbers.append(match[0])
    passes_line = has_line(found)
    for number in numbers:
        if not (number[-2].isdigit() and passes_line):  # Beside {}, it is text, as in grep -E 'a{2}' {}.
            raise Refused(
                f"{number:.80} is a column, and this queue has none. Use {{}} for the whole line, --colsep or --header "
                "to split it, or --literal if the braces are text."
            )
    return found


def _foreign(form: str, advice: str) -> Refused:
    return Refused(
        f"{printable(form, 60)} is a form of GNU parallel's that teaqueue does not have. {advice}. "
        "If the braces are text, use --literal."
    )


def _read(inside: str, layout: Layout | None, as_json: bool) -> Placeholder | None:
    if inside in _SUFFIXES or inside == SLOT:
        return Placeholder(None, inside)
    readings = [(inside.removesuffix(suffix), suffix) for suffix in _SUFFIXES if inside.endswith(suffix)]
    for name, suffix in readings if layout and not as_json else ():
        if layout and (index := layout.index_of(name)) is not None:
            return Placeholder(index, suffix)
    for form, advice in _FOREIGN.items():
        if re.fullmatch(form, inside):
            raise _foreign(f"{{{inside}}}", advice)
    for name, suffix in readings:
        is_name = re.fullmatch(_NAME, name)
        if as_json and is_name:
            return Placeholder(name, suffix)
        if layout and layout.has_columns and re.fullmatch(r"-?[0-9]{1,9}", name):
            return Placeholder(_column(int(name), layout), suffix)
        if layout and layout.names and is_name:
            names = printable(", ".join(filter(None, layout.names)), 300)
            raise Refused(
                f"the header has no column {printable(name, 80)}. It has: {names}. "
                f"If the braces are text, put a space inside them: {{ {printable(inside, 80)} }}."
            )
    return None


def _column(number: int, layout: Layout) -> int:
    if number == 0:
        raise Refused("{0} is no column. They count from {1}.")
    if layout.width is not None and abs(number) > layout.width:
        raise Refused(f"{{{number}}} is no column: each line has {plural(layout.width, 'column')}.")
    return number - 1 if number > 0 else number
