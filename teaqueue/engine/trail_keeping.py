"""The trail in the ledger, and the step that each rewrite adds to it."""

from xxhash import xxh32_hexdigest

from teaqueue.core import trail
from teaqueue.core.ledger import Ledger
from teaqueue.core.marks import MARKS_OF, mask_of
from teaqueue.core.records import Effect
from teaqueue.core.sheet import Sheet
from teaqueue.engine.edit import Edit


def trail_in(ledger: Ledger) -> trail.Trail:
    return ledger.note(trail.TRAIL) or trail.NO_TRAIL


def leaving_trail(ledger: Ledger, sheet: Sheet, edit: Edit) -> Effect:
    """For a rewrite that is about to make this edit."""
    step = None
    if trail.is_small(edit.remove, edit.to_front):
        step = trail.Step(
            finished=trail.spans_in(sheet.marks.translate(mask_of(*MARKS_OF["done"]))),
            removed={str(position): line_digest(sheet, position) for position in edit.remove},
            moved=list(edit.to_front),
            inserted={str(position): xxh32_hexdigest(line) for position, line in edit.insert.items()},
            prepended=len(edit.prepend),
        )
    return trail.TRAIL.becoming(trail.extended(trail_in(ledger), step))


def line_digest(sheet: Sheet, position: int) -> str:
    return xxh32_hexdigest(sheet.line(position)) if 0 <= position < len(sheet.marks) else ""
