"""Where one line of the file stands, as a byte, and the moves that it may make."""

import functools
from enum import IntEnum


class Mark(IntEnum):
    # What the file alone can say. The mark of a waiting line is its priority.
    BLANK = 0
    PRIORITY_1, PRIORITY_2, PRIORITY_3, PRIORITY_4, PRIORITY_5 = range(1, 6)
    PRIORITY_6, PRIORITY_7, PRIORITY_8, PRIORITY_9, PRIORITY_10 = range(6, 11)
    DELAYED, CRON, HELD, MALFORMED, TOO_LONG = range(11, 16)
    # What has happened to the line.
    BLOCKED = 16  # It would be next, but another copy is running or waiting to retry.
    RUNNING = 17
    BACKOFF = 18  # It has failed, and waits to be tried again.
    FAILED = 19
    DONE = 20
    SKIPPED = 21  # It does not run, and the next rewrite removes it.


BLANK, DELAYED, CRON, HELD, MALFORMED = Mark.BLANK, Mark.DELAYED, Mark.CRON, Mark.HELD, Mark.MALFORMED
TOO_LONG, BLOCKED, RUNNING, BACKOFF = Mark.TOO_LONG, Mark.BLOCKED, Mark.RUNNING, Mark.BACKOFF
FAILED, DONE, SKIPPED = Mark.FAILED, Mark.DONE, Mark.SKIPPED
MARKS = tuple(Mark)  # Indexing this is ten times quicker than calling Mark.
WAITING = MARKS[10:0:-1]  # The highest priority first.
UNSTARTED = (BLOCKED, *WAITING, DELAYED, HELD, MALFORMED)  # In the order that copies run, held ones last.

# Each state that users see, with its marks, in the order that lines run.
MARKS_OF: dict[str, tuple[Mark, ...]] = {
    "running": (RUNNING,),
    "waiting": (BLOCKED, *WAITING),
    "delayed": (BACKOFF, DELAYED, CRON),
    "held": (HELD, MALFORMED),
    "failed": (FAILED, TOO_LONG),
    "done": (DONE, SKIPPED),
}
STATE_OF = {mark: state for state, marks in MARKS_OF.items() for mark in marks}
UNFINISHED = tuple(mark for mark, state in STATE_OF.items() if state != "done")

_PUT_BACK = (*WAITING, DELAYED, CRON, HELD, MALFORMED)  # To what the file says.
_RECOGNISED = (RUNNING, BACKOFF, FAILED, DONE, SKIPPED)  # A new sheet learns these from the ledger.

# The legal moves, which `Sheet.move` enforces. docs/architecture.md says what causes each.
MOVES: dict[tuple[Mark, ...], tuple[Mark, ...]] = {
    WAITING: (BLOCKED, CRON, MALFORMED, *_RECOGNISED),
    (DELAYED,): (*WAITING, *_RECOGNISED),
    (HELD, MALFORMED): _RECOGNISED,
    (CRON,): (*WAITING, CRON, RUNNING, SKIPPED),
    (BLOCKED,): (*_PUT_BACK, *_RECOGNISED),
    (RUNNING,): (*_PUT_BACK, BACKOFF, FAILED, DONE),
    (BACKOFF,): (*_PUT_BACK, BACKOFF, FAILED, DONE),  # The last two when a lost client reports after all.
    (FAILED, DONE, SKIPPED): _PUT_BACK,
}


@functools.cache
def mask_of(*marks: Mark) -> bytes:
    """A table for `translate` that turns these marks into 1 and all others into 0."""
    table = bytearray(256)
    for mark in marks:
        table[mark] = 1
    return bytes(table)


@functools.cache
def may_become(mark: Mark) -> bytes:
    """The mask of the marks from which a line may move to this one."""
    return mask_of(*(old for olds, news in MOVES.items() if mark in news for old in olds))
