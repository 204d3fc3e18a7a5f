"""Lines so quick that reporting each by itself would take longer than running it."""

from teaqueue.client.jobs import Job
from teaqueue.client.outcome import SUCCESS
from teaqueue.protocol.work import AS_TEXT, NO_FACTS, Facts, Result

STREAK_SECONDS = 0.004


class Streak:
    """The successes that follow one job in its lease, within a moment. Its slot adds, and the feeder takes."""

    __slots__ = (
        "_began",
        "_first",
        "_taken",
        "delivery",
        "ended",
        "facts",
        "is_over",
        "limit",
        "position",
        "values",
    )

    def __init__(self, after: Job, began: float, facts: Facts | None = None) -> None:
        """With `facts`, the values are outputs, all of which have these."""
        self.facts = facts
        self.delivery = after.delivery
        self.position = self._first = after.position + 1  # Of the job that may come next.
        self.ended = self._began = began
        self.limit = began + STREAK_SECONDS
        self.values: list[bytes | None] = []
        self.is_over = False
        self._taken = 0

    def __bool__(self) -> bool:
        return len(self.values) > self._taken

    def take(self) -> list[Result]:
        """Those that have been added since the last call."""
        if not (values := self.values[self._taken :]):
            return []
        start, self._taken = self._first + self._taken, self._taken + len(values)
        seconds = max(0.0, self.ended - self._began) / self._taken
        joined = b"" if values[0] is None else b"\n".join([*values, b""])  # type: ignore[list-item]
        stop = start + len(values)
        facts = NO_FACTS if self.facts is None else Facts(form=self.facts.form or AS_TEXT)
        lines = (self.delivery.lease, start, stop)
        return [Result(*lines, "done", SUCCESS, self._began, seconds, values=joined, facts=facts)]
