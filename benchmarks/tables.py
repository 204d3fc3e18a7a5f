"""Tables of figures, and their places in docs/performance.md."""

import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

Rows = Iterator[Sequence[object]]  # The first is the heading.

DOCS = Path(__file__).resolve().parent.parent / "docs"
PAGE = DOCS / "performance.md"


class Plan(NamedTuple):
    rounds: int
    only: str
    scale: float
    writes: bool

    def wants(self, *names: str) -> bool:
        return any(self.only.lower() in name.lower() for name in names)

    def sizes(self, usual: int) -> tuple[int, int]:
        return (size := max(1, round(usual * self.scale))), 10 * size


def figure(value: float) -> str:
    """To three digits, since the rest is noise."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 99.95 else f"{value:#.3g}"


def spread(values: Iterable[float], unit: str = "") -> str:
    """The median, and in brackets the lowest and the highest."""
    ordered = sorted(values)
    middle = figure(statistics.median(ordered)) + unit
    return middle if len(ordered) == 1 else f"{middle} ({figure(ordered[0])} to {figure(ordered[-1])})"


def markdown(rows: Rows) -> Iterator[str]:
    for number, cells in enumerate(rows):
        yield "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |"
        if not number:
            yield "|---" * len(cells) + "|"


def with_table(page: str, name: str, lines: Iterable[str]) -> str:
    """The page with these lines in place of the table that follows `<!-- name -->`."""
    if not (found := re.search(rf"^<!-- {name} -->\n\n((?:\|.*\n)+)", page, re.MULTILINE)):
        raise LookupError(f"the page has no table after <!-- {name} -->")
    return page[: found.start(1)] + "".join(f"{line}\n" for line in lines) + page[found.end(1) :]
