"""Where our latest rewrites took each line, so that a copy which was listed before them can still be found."""

import bisect
import itertools
import re
from collections.abc import Sequence
from typing import TypedDict

from teaqueue.core.records import Note

_STEPS_KEPT = 32
_PLACES_KEPT = 500  # Each rewrite writes the whole trail to the journal.


class Step(TypedDict):
    """One rewrite. The positions are those in the old file."""

    finished: list[list[int]]  # Spans, each a start and a stop.
    removed: dict[str, str]  # The digest of each line that a verb took out, under its position.
    moved: list[int]  # To the top.
    inserted: dict[str, str]  # Likewise for each line that was put back above a position.
    prepended: int


class Trail(TypedDict):
    rewrites: int  # How many there have been.
    steps: list[Step]  # The latest of them, oldest first.


TRAIL = Note[Trail]("trail")
NO_TRAIL: Trail = {"rewrites": 0, "steps": []}


def spans_in(mask: bytes | bytearray) -> list[list[int]]:
    """Its runs of ones, or if they are too many for a trail, just enough of them to show that."""
    return [list(run.span()) for run in itertools.islice(re.finditer(rb"\x01+", mask), _PLACES_KEPT + 1)]


def is_small(*positions: Sequence[object]) -> bool:
    return sum(map(len, positions)) <= _PLACES_KEPT


def extended(trail: Trail, step: Step | None) -> Trail:
    """After one more rewrite. None stands for one that changed too much to follow."""
    steps = [] if step is None else [*trail["steps"], step][-_STEPS_KEPT:]
    while not is_small(*(part for each in steps for part in _parts(each))):
        del steps[0]
    return {"rewrites": trail["rewrites"] + 1, "steps": steps}


def _parts(step: Step) -> list[Sequence[object]]:
    return [step["finished"], list(step["removed"]), step["moved"], list(step["inserted"])]


def steps_since(trail: Trail, rewrites: int) -> list[Step] | None:
    """None if the trail does not go back that far."""
    steps, count = trail["steps"], trail["rewrites"] - rewrites
    return steps[len(steps) - count :] if 0 <= count <= len(steps) else None


def has_finished(step: Step, position: int) -> bool:
    return any(start <= position < stop for start, stop in step["finished"])


def new_position(step: Step, position: int) -> int:
    """Of a line that the rewrite kept."""
    if position in step["moved"]:
        return step["prepended"] + sorted(step["moved"]).index(position)
    return new_gap(step, position) + (str(position) in step["inserted"])


def new_gap(step: Step, position: int) -> int:
    """Of the place just above a position, whatever became of the line there."""
    gone = sum(min(stop, position) - start for start, stop in step["finished"] if start < position)
    gone += sum(int(other) < position for other in step["removed"])
    arrived = sum(other >= position for other in step["moved"])
    arrived += sum(int(other) < position for other in step["inserted"])
    return step["prepended"] + position + arrived - gone


def former_place(trail: Trail, digest: str) -> int | None:
    """The position above which a line stood when a verb removed it, if the trail still shows that."""
    gaps: list[
        tuple[int, str]
    ] = []  # In the file's order, which only this list keeps among those in one place.
    for step in trail["steps"]:
        for position, removed in step["removed"].items():
            bisect.insort(gaps, (int(position), removed), key=lambda gap: gap[0])
        gaps = [(new_gap(step, place), other) for place, other in gaps]
        for position, returned in step["inserted"].items():
            if (index := _last_of(gaps, returned)) is not None:
                below = new_gap(step, int(position)) + 1
                gaps[index:] = [(max(place, below), other) for place, other in gaps[index + 1 :]]
    return None if (index := _last_of(gaps, digest)) is None else gaps[index][0]


def _last_of(gaps: Sequence[tuple[int, str]], digest: str) -> int | None:
    return max((index for index, gap in enumerate(gaps) if gap[1] == digest), default=None)
