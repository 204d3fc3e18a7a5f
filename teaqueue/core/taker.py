"""A client, as the scheduler sees it when it chooses lines."""

from collections.abc import Collection, Set
from typing import NamedTuple

from teaqueue.core.lease import Lease


class Taker(NamedTuple):
    id: str
    slots: int
    has: Set[str]
    leases: Collection[Lease]  # Those of its own that have lines out.
    holding: int  # How many lines they are.
    free_slots: int  # Below 0 if it has fetched ahead.
    runs_in_turn: bool  # It never runs two lines at once, so it may hold several copies of one.

    @property
    def holds_wide(self) -> bool:
        """Then it must hold no more than it can run, since it does not count slots itself."""
        return any(lease.widths for lease in self.leases)
