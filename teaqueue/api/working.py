"""The handle on handlers that run in the background."""

from __future__ import annotations

import atexit
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from teaqueue.api.runners import runner_for
from teaqueue.api.station import Assignment, Station
from teaqueue.api.totals import Counts
from teaqueue.api.work_options import WorkOptions
from teaqueue.client.shortage import explaining_shortages
from teaqueue.core.kinds import Duration, seconds_of
from teaqueue.errors import Refused, TimedOut

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_LOOK_SECONDS = 0.5  # How soon a failure on one queue stops the work on the others.
_INTERRUPT_SECONDS = 1.0  # For handlers that can be ended to end, and their lines to go back.
_EXIT_SECONDS = 1.0  # For running lines, when the program exits without having stopped its work.


class Work:
    """Handlers running in the background. As a context manager, it stops on the way out."""

    def __init__(
        self, assignments: Sequence[Assignment], options: WorkOptions, loop: AbstractEventLoop | None = None
    ) -> None:
        if len(assignments) > 1 and (options.done or options.port):
            raise Refused(
                "each queue needs its own done file and port. Call start once for each, to name them."
            )
        stations = [Station(each, runner_for(each.handler, options, loop), options) for each in assignments]
        self._stations: list[Station] = []
        # Otherwise an exit would lose the last results, and wait for ever for handler processes.
        atexit.register(self.stop, _EXIT_SECONDS)
        try:
            for station in stations:
                with explaining_shortages():
                    station.begin()
                self._stations.append(station)
        except BaseException:
            self.stop()
            raise

    @property
    def counts(self) -> Counts:
        each = [station.counts for station in self._stations]
        return Counts(sum(counts.done for counts in each), sum(counts.failed for counts in each))

    def _join(self, seconds: float | None) -> bool:
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        while running := [station for station in self._stations if not station.ended.is_set()]:
            if any(station.failure for station in self._stations):
                self._stop_stations(None)
            if (left := deadline - time.monotonic()) <= 0:
                return False
            running[0].ended.wait(min(left, _LOOK_SECONDS))
        atexit.unregister(self.stop)
        return True

    def _stop_stations(self, abort_after: float | None) -> None:
        for station in self._stations:
            station.stop(abort_after)

    def stop(self, timeout: Duration | None = None) -> bool:
        """Take no more lines, and wait for the running ones. True if they all finished in time.

        After `timeout` they are interrupted and go back to the queue: at once for async handlers and
        processes, and for a plain function when it returns.
        """
        seconds = None if timeout is None else seconds_of(timeout)
        self._stop_stations(seconds)
        if self._join(seconds):
            return True
        self._join(_INTERRUPT_SECONDS)
        return False

    def wait(self, timeout: Duration | None = None) -> Counts:
        """Block until the work ends. Ctrl-C lets running lines finish, a second one does not."""
        try:
            if not self._join(None if timeout is None else seconds_of(timeout)):
                raise TimedOut("the work has not ended.")
        except KeyboardInterrupt:
            try:
                self.stop()
            except KeyboardInterrupt:
                self.stop(0)
            raise
        for station in self._stations:
            if station.failure:
                with explaining_shortages():
                    raise station.failure
        return self.counts

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
