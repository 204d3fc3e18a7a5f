"""Telling one copy of a line from its twins, while the file changes.

A listing gives each line an *aim*: a short text that says where it was and what stood around it. The trail carries
that place through our own rewrites. After somebody else's edit, the lines around it decide.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xxhash import xxh32_hexdigest

from teaqueue.core import trail
from teaqueue.core.ledger import Ledger
from teaqueue.core.marks import BLANK, MARKS_OF, STATE_OF, mask_of
from teaqueue.core.records import Effect
from teaqueue.core.sheet import Sheet
from teaqueue.engine.edit import Edit
from teaqueue.engine.selection import Selection
from teaqueue.errors import Refused
from teaqueue.protocol.requests import Choice
from teaqueue.storage.queue_file import QueueFile


class _Aim(NamedTuple):
    rewrites: int
    position: int
    state: str
    digest: str  # Of the whole line, with its options.
    above: str
    below: str

    @classmethod
    def read(cls, text: object) -> "_Aim":
        try:
            rewrites, position, state, digest, above, below = str(text).split(".")
            return cls(int(rewrites), int(position), state, digest, above, below)
        except ValueError:
            raise Refused(f"{text!r:.60} is not from a listing of lines. List them again.") from None


def _trail_in(ledger: Ledger) -> trail.Trail:
    return ledger.note(trail.TRAIL) or trail.NO_TRAIL


def rewrites_in(ledger: Ledger) -> int:
    return _trail_in(ledger)["rewrites"]


def leaving_trail(ledger: Ledger, sheet: Sheet, edit: Edit) -> Effect:
    """For a rewrite that is about to make this edit."""
    step = None
    if trail.is_small(edit.remove, edit.to_front):
        step = trail.Step(
            finished=trail.spans_in(sheet.marks.translate(mask_of(*MARKS_OF["done"]))),
            removed={str(position): _digest(sheet, position) for position in edit.remove},
            moved=list(edit.to_front),
            inserted={str(position): xxh32_hexdigest(line) for position, line in edit.insert.items()},
            prepended=len(edit.prepend),
        )
    return trail.TRAIL.becoming(trail.extended(_trail_in(ledger), step))


def _digest(sheet: Sheet, position: int) -> str:
    return xxh32_hexdigest(sheet.line(position)) if 0 <= position < len(sheet.marks) else ""


def aims_at(sheet: Sheet, rewrites: int, state: str, positions: Sequence[int]) -> list[str]:
    digests = {near: "" for position in positions for near in (position - 1, position, position + 1)}
    for position in digests:
        digests[position] = _digest(sheet, position)
    return [f"{rewrites}.{p}.{state}.{digests[p]}.{digests[p - 1]}.{digests[p + 1]}" for p in positions]


def find_copies(
    ledger: Ledger, file: QueueFile, keys: Sequence[bytes], aims: Iterable[object]
) -> list[int | None]:
    """The position of the copy that each aim means, or None if it has left the file. No copy is found twice.

    An empty aim is that of a line which had no place in the file, and means its last copy.
    """
    found: dict[int, None] = {}
    positions = []
    for key, aim in zip(keys, aims, strict=False):
        position = (
            _follow(ledger, file, key, _Aim.read(aim), found)
            if aim
            else max(_twins(file, key, found), default=None)
        )
        positions.append(None if position in found else position)
        if position is not None:
            found[position] = None
    return positions


def _twins(file: QueueFile, key: bytes, taken: Iterable[int]) -> set[int]:
    copies = Selection(Choice(exact=True, body=key + b"\n")).find(file, STATE_OF)
    return copies.keys() - taken


def _follow(ledger: Ledger, file: QueueFile, key: bytes, aim: _Aim, taken: Iterable[int]) -> int | None:
    sheet, position = file.sheet, aim.position
    steps = trail.steps_since(_trail_in(ledger), aim.rewrites)
    for step in steps or ():
        if trail.has_finished(step, position) or step["removed"].get(str(position)) == aim.digest:
            return None
        position = trail.new_position(step, position)

    def likeness(other: int) -> tuple[int, bool, int]:
        neighbours = (_digest(sheet, other - 1) == aim.above) + (_digest(sheet, other + 1) == aim.below)
        return neighbours, STATE_OF[sheet.mark(other)] == aim.state, -abs(other - position)

    is_there = (
        steps is not None and _digest(sheet, position) == aim.digest != "" and sheet.mark(position) != BLANK
    )
    if is_there and (steps or likeness(position)[0] == 2):
        return position
    same = [other for other in sorted(_twins(file, key, taken)) if _digest(sheet, other) == aim.digest]
    return max(same, key=likeness, default=None)


def former_place(ledger: Ledger, line: bytes, later_twins: int) -> int | None:
    return trail.former_place(_trail_in(ledger), xxh32_hexdigest(line), later_twins)
