"""What --slot-var gives each slot on this host."""

import os
from collections.abc import Iterable

from teaqueue.core.resources import SlotVariable
from teaqueue.errors import Refused


class SlotValues:
    """Make it where the workers run, since the list may come from the environment."""

    def __init__(self, variable: SlotVariable) -> None:
        self.name = variable.name
        self.values = variable.values or _inherited(variable.name)  # With none, slots count from 0.

    def of(self, slots: Iterable[int]) -> str:
        """The value for a line that has these slots. CUDA refuses a list that names a device twice."""
        if not self.values:
            return ",".join(map(str, sorted(slots)))
        places = sorted(slot % len(self.values) for slot in slots)
        return ",".join(dict.fromkeys(self.values[place] for place in places))


def _inherited(name: str) -> tuple[str, ...]:
    if (held := os.environ.get(name)) is None:
        return ()
    if values := tuple(filter(None, map(str.strip, held.split(",")))):
        return values
    # That is how a scheduler says that none of the devices is ours.
    raise Refused(
        f"{name} is set but empty, so --slot-var has no value to give a slot. "
        f"Name the values, like --slot-var {name}=0,1, or unset {name} to count from 0."
    )
