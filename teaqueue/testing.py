"""For unit tests that call a handler themselves, with no queue."""

import contextlib
from collections.abc import Iterator, Mapping

from teaqueue.client.handlers import attempt as attempts
from teaqueue.client.jobs import Detail
from teaqueue.core.options import LineOptions


class Run:
    """What the handler has told, and what it is told."""

    def __init__(self) -> None:
        self.progress: list[tuple[float | None, str]] = []  # Each call of `current().progress`.
        self.should_stop = False


@contextlib.contextmanager
def running(
    *,
    id: str | int | None = None,
    attempt: int = 1,
    meta: Mapping[str, object] | None = None,
    slot: int = 0,
    should_stop: bool = False,
) -> Iterator[Run]:
    """Inside this, `teaqueue.current()` works and has these values. The id and labels are read as `add` reads them."""
    run, detail = Run(), Detail(attempt=attempt, **LineOptions.read_each({"id": id, "meta": meta}))
    run.should_stop = should_stop
    token = attempts.running.set(
        attempts.Attempt(
            detail, lambda: run.should_stop, lambda *told: run.progress.append(told), lambda: (slot,)
        )
    )
    try:
        yield run
    finally:
        attempts.running.reset(token)
