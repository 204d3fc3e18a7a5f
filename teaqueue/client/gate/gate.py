"""The limits of one client, asked before each line starts."""

import os
from collections.abc import Sequence

from teaqueue.client.feeding.plan import Admission
from teaqueue.core.resources import Load
from teaqueue.errors import Say

_QUIET_SECONDS = 2.0


class Gate:
    """All the limits as one. For one thread at a time."""

    def __init__(self, limits: Sequence[Admission], say: Say) -> None:
        self._limits = limits
        self._say = say
        self._idle_since: float | None = None  # Since when it has let no line at all run.
        self._has_said = False

    def obstacle(self, running: int, now: float) -> str | None:
        # All are asked, so that none has only old readings when its turn comes.
        reason = next(filter(None, [limit.obstacle(running, now) for limit in self._limits]), None)
        if running or not reason:
            self._idle_since = None
        elif self._idle_since is None:
            self._idle_since = now
        elif now - self._idle_since >= _QUIET_SECONDS and not self._has_said:
            self._has_said = True
            self._say("warning", f"No line can start for now: {reason}.")
        return reason

    def has_room_for(self, slots: int, running: int, now: float) -> bool:
        if has_room := all(limit.has_room_for(slots, running, now) for limit in self._limits):
            self._idle_since = None
        return has_room

    def note_start(self, now: float) -> None:
        for limit in self._limits:
            limit.note_start(now)


def gate_for(memfree: int | None, load: Load | None, say: Say) -> Gate:
    """Refuses a limit that this host can never meet."""
    limits: list[Admission] = []
    if memfree:
        from teaqueue.client.gate.memory import Memory, worker_sizes
        from teaqueue.client.gate.memory_limit import MemoryLimit

        limits.append(MemoryLimit(memfree, Memory().rooms, worker_sizes))
    if load:
        from teaqueue.client.gate.load_limit import LoadLimit

        limits.append(LoadLimit(load.number * ((os.cpu_count() or 1) / 100 if load.is_percent else 1)))
    return Gate(limits, say)
