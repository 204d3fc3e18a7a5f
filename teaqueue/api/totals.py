"""What `add_many` and `work` return."""

from typing import NamedTuple


class Added(NamedTuple):
    added: int
    replaced: int
    skipped: int


class Counts(NamedTuple):
    """What one call of `work` did."""

    done: int
    failed: int
