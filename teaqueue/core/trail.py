"""Where our latest rewrites took each line, so that a copy which was listed before them can still be found."""

import bisect
import itertools
import re
from collections.abc import Sequence
from typing import TypedDict

from teaqueue.core.fields import Fields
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


class _Gap(Fields):
    """Where a removed line stood."""

    place: int
    digest: str
    serial: int  # Rises with each removal.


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


def follow(steps: Sequence[Step], position: int) -> tuple[int | None, str | None]:
    """Where a line is after these steps. If it is gone, None, and the digest of what a verb removed there."""
    for step in steps:
        if str(position) in step["removed"]:
            return None, step["removed"][str(position)]
        if any(start <= position < stop for start, stop in step["finished"]):
            return None, None
        position = _new_position(step, position)
    return position, None


def _new_position(step: Step, position: int) -> int:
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


def former_place(trail: Trail, digest: str, later_twins: int) -> int | None:
    """The position above which a line stood when a verb removed it, if the trail still shows that.

    `later_twins` is how many of its copies were removed after it, and are still away.
    """
    gaps: list[_Gap] = []  # In the file's order, which only this list keeps among those in one place.
    serials = itertools.count()
    for step in trail["steps"]:
        for position, removed in step["removed"].items():
            bisect.insort(gaps, _Gap(int(position), removed, next(serials)), key=lambda gap: gap.place)
        gaps = [gap._replace(place=new_gap(step, gap.place)) for gap in gaps]
        for position, returned in step["inserted"].items():
            place = new_gap(step, int(position))
            if own := [
                index for index, gap in enumerate(gaps) if gap.digest == returned and gap.place <= place
            ]:
                gaps[own[-1] :] = [
                    gap._replace(place=max(gap.place, place + 1)) for gap in gaps[own[-1] + 1 :]
                ]
    places = sorted((-gap.serial, gap.place) for gap in gaps if gap.digest == digest)
    return places[later_twins][1] if later_twins < len(places) else None
