"""A worker's output as a terminal would leave it: in its colours, and with what was overwritten gone."""

import functools
import itertools
import operator
import re

from markupsafe import Markup, escape
from rich.ansi import AnsiDecoder
from rich.color import Color, ColorSystem
from rich.style import Style

from teaqueue.core.text import printable

_CONTROL = re.compile(
    r"\x1b\[(?P<numbers>[0-?]*)[ -/]*(?P<letter>[@-~])"
    r"|\x1b\][^\a\x1b\n]*(?:\a|\x1b\\)"  # A window's title, or a link.
    r"|\x1b[ -/]*[0-Z\\^-~]"
    r"|[\a\b\t\n\r]"
)
_FARTHEST = 200  # That the cursor can jump to the right, so that a few bytes cannot make a huge page.
_TAB = 8


def _number_of(colour: Color | None) -> int | None:
    """The page's rules allow no styles but its own, so each colour becomes the nearest of sixteen."""
    return None if colour is None or colour.is_default else colour.downgrade(ColorSystem.STANDARD).number


@functools.lru_cache(maxsize=1024)
def _classes(style: Style) -> str:
    ink, paper = _number_of(style.color), _number_of(style.bgcolor)
    if style.reverse:
        ink, paper = paper or 0, 7 if ink is None else ink
    names = [f"{part}{number}" for part, number in (("ink", ink), ("paper", paper)) if number is not None]
    names += [name for name in ("bold", "italic", "underline", "strike") if getattr(style, name)]
    return " ".join(names + ["faint"] * bool(style.dim))


class _Screen:
    """As wide as any row, since the browser wraps them. A cell is a character and its classes."""

    def __init__(self) -> None:
        self.rows: list[list[tuple[str, str]]] = [[]]
        self._row = self._column = 0
        self._colours = AnsiDecoder()

    def write(self, text: str) -> None:
        if text:
            row, start = self.rows[self._row], self._column
            row += [(" ", "")] * (start - len(row))
            self._column += len(text)
            row[start : self._column] = zip(text, itertools.repeat(_classes(self._colours.style)))

    def obey(self, control: re.Match[str]) -> None:
        first = (control["numbers"] or "").partition(";")[0]
        number = int(first) if first.isdecimal() and len(first) < 6 else 0
        steps, row = number or 1, self.rows[self._row]
        match control["letter"] or control[0]:
            case "\n":
                self._row, self._column = self._row + 1, 0
                self.rows += [[]] if self._row == len(self.rows) else []
            case "\r":
                self._column = 0
            case "\t":
                self._column += _TAB - self._column % _TAB
            case "\b" | "D":
                self._column = max(0, self._column - steps)
            case "C":
                self._column = max(self._column, min(self._column + steps, _FARTHEST))
            case "G":
                self._column = min(steps - 1, _FARTHEST)
            case "A" | "B" | "E" | "F" as letter:
                self._row += steps if letter in "BE" else -steps
                self._row = max(0, min(self._row, len(self.rows) - 1))
                self._column = self._column if letter in "AB" else 0
            case "K" if number == 1:
                row[: self._column + 1] = [(" ", "")] * min(len(row), self._column + 1)
            case "K":
                del row[0 if number else self._column :]
            case "J" if not number:
                del row[self._column :], self.rows[self._row + 1 :]
            case "m" if len(control[0]) < 100:
                self._colours.decode_line(control[0])


def _html(row: list[tuple[str, str]]) -> str:
    pieces = []
    for classes, cells in itertools.groupby(row, operator.itemgetter(1)):
        text = escape("".join([character for character, _ in cells]))
        pieces.append(f'<span class="{classes}">{text}</span>' if classes else text)
    return "".join(pieces)


def as_on_a_terminal(output: str, is_cut: bool = False) -> Markup:
    if is_cut and (first_end := re.search(r"[\r\n]+(?=[^\r\n])", output[:_FARTHEST])):
        output = output[first_end.end() :]  # What comes before may start inside a code.
    screen, start = _Screen(), 0
    for control in _CONTROL.finditer(output):
        screen.write(printable(output[start : control.start()]))
        screen.obey(control)
        start = control.end()
    screen.write(printable(output[start:]))
    return Markup("\n".join(map(_html, screen.rows)).rstrip("\n"))
