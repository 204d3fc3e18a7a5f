"""Reading the examples out of the README and the manual."""

import re
from typing import NamedTuple

from tests.support.folder import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
_FENCED = r"(?ms)^```(\w+)\n(.*?)^```\n"


class Block(NamedTuple):
    place: str  # Like recipes#stages.
    language: str
    code: str


def _sections():
    for page in PAGES:
        for text in re.split(r"(?m)^(?=#{2,} )", page.read_text()):
            heading = re.match(r"#{2,} (.*)", text)
            yield page.stem + (f"#{anchor(heading[1])}" if heading else ""), text


def anchor(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


SECTIONS = dict(_sections())
BLOCKS = [Block(place, *found) for place, text in _sections() for found in re.findall(_FENCED, text)]


def blocks(place, language="sh"):
    return [block.code for block in BLOCKS if (block.place, block.language) == (place, language)]


def spans(text):
    """The code in running text and in tables."""
    return [span.replace(r"\|", "|") for span in re.findall(r"`([^`]+)`", re.sub(_FENCED, "", text))]


def translations(place):
    """The first two cells of each row of a table."""
    return [tuple(spans(row)[:2]) for row in SECTIONS[place].splitlines() if row.startswith("| `")]
