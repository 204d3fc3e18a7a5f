"""teaqueue.current(), by which a handler learns about its line."""

import contextvars
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, SupportsFloat

from teaqueue.client.jobs import Detail, Job
from teaqueue.errors import Refused

ShowProgress = Callable[[float | None, str], object]


class Attempt:
    """What a handler can learn and tell about the line that it is running. In a batch, that is the first."""

    def __init__(
        self,
        detail: Detail,
        should_stop: Callable[[], bool],
        show_progress: ShowProgress,
        find_slots: Callable[[], tuple[int, ...]],
    ) -> None:
        self.id: str | None = detail.id
        self.attempt: int = detail.attempt
        self.meta: Mapping[str, str] = detail.meta
        self._should_stop = should_stop
        self._show_progress = show_progress
        self._find_slots = find_slots

    def __repr__(self) -> str:
        return f"Attempt(id={self.id!r}, attempt={self.attempt}, meta={dict(self.meta)!r})"

    def should_stop(self) -> bool:
        """True after its timeout, a cancel or a stop. A thread cannot be killed."""
        return self._should_stop()

    @property
    def slot(self) -> int:
        """From 0. No other running line of this client has it."""
        return self.slots[0]

    @property
    def slots(self) -> tuple[int, ...]:
        """All that a line with `slots=N` has."""
        return self._find_slots()

    def progress(self, fraction: SupportsFloat | None, text: str = "") -> None:
        """Tell whoever asks how far it is, from 0 to 1, or None if that is not known. Nothing is sent until then."""
        share = None if fraction is None else float(fraction)
        if share is not None and not 0 <= share <= 1.000001:  # A sum of parts may be a little over.
            raise Refused(f"progress is a fraction from 0 to 1, or None, not {fraction!r}.")
        self._show_progress(share and min(share, 1.0), str(text))


class AttemptMaker(Protocol):
    def attempt(self, jobs: Sequence[Job], started: float) -> Attempt: ...


# Set before each call. Few handlers ask, so a slot gives only what it needs to make the Attempt then.
running: contextvars.ContextVar[Attempt | tuple[AttemptMaker, Sequence[Job], float]]
running = contextvars.ContextVar("teaqueue")


def current() -> Attempt:
    """The attempt that the calling handler is running: its id, attempt, meta, slot, progress() and should_stop()."""
    found = running.get(None)
    if found is None:
        raise Refused("teaqueue.current() works only inside a handler, or under teaqueue.testing.running().")
    return found if isinstance(found, Attempt) else found[0].attempt(*found[1:])
