"""The handle on handlers that run in the background."""

from __future__ import annotations

import atexit
import contextlib
import signal
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

from teaqueue.api.runners import runner_for
from teaqueue.api.sigterm import Sigterm
from teaqueue.api.station import Assignment, Station
from teaqueue.api.totals import Counts
from teaqueue.api.work_options import WorkOptions
from teaqueue.client.shortage import explaining_shortages
from teaqueue.client.suspension import following_ctrl_z
from teaqueue.core.kinds import Duration, seconds_of
from teaqueue.errors import Refused, TeaqueueError, TimedOut

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_LOOK_SECONDS = 0.5  # How soon a failure on one queue stops the work on the others.
_INTERRUPT_SECONDS = 1.0  # For handlers that can be ended to end, and their lines to go back.
_EXIT_SECONDS = 1.0  # For running lines, when the program exits without having stopped its work.

_going: set[Work] = set()  # In this process. SIGTERM ends the program, so it is for all of them.


def _ask_all_to_stop() -> None:
    for work in _going.copy():
        work.ask_to_stop()


sigterm = Sigterm(_ask_all_to_stop)


def stop_all_work() -> None:
    for work in _going.copy():
        work.stop()


@contextlib.contextmanager
def unless_terminated(is_ours: bool) -> Iterator[None]:
    """What is left undone after a SIGTERM is no error to report."""
    try:
        yield
    except TeaqueueError:
        if not (is_ours and sigterm.has_come):
            raise


class Work:
    """Handlers running in the background. As a context manager, it stops on the way out."""

    def __init__(
        self, assignments: Sequence[Assignment], options: WorkOptions, loop: AbstractEventLoop | None = None
    ) -> None:
        """Refuses what is wrong, and starts nothing."""
        if len(assignments) > 1 and (options.done or options.results or options.port):
            raise Refused(
                "each queue needs its own done file, results file and port. Call start once for each, to name them."
            )
        self._has_an_end = options.exit_when_done
        self._unbegun = [
            Station(
                each,
                runner_for(options.calling(each.handler), options.processes, options.slot_values(), loop),
                options,
            )
            for each in assignments
        ]
        self._stations: list[Station] = []

    def begin(self, is_unattended: bool = False, finishes_at_exit: bool = False) -> Self:
        """If it `is_unattended`, an error that ends it is logged, since `wait` may never be called to raise it."""
        # Otherwise an exit would lose the last results, and wait for ever for handler processes.
        self._exit_seconds = None if finishes_at_exit else _EXIT_SECONDS
        atexit.register(self._stop_at_exit)
        _going.add(self)
        try:
            while self._unbegun:
                with explaining_shortages():
                    (station := self._unbegun.pop(0)).begin(logs_failure=is_unattended)
                self._stations.append(station)
        except BaseException:
            self.stop()
            raise
        if sigterm.has_come:
            self.ask_to_stop()
        return self

    @property
    def counts(self) -> Counts:
        each = [station.counts for station in self._stations]
        return Counts(sum(counts.done for counts in each), sum(counts.failed for counts in each))

    def join(self, seconds: float | None) -> bool:
        """Whether it ends within that time."""
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        while running := [station for station in self._stations if not station.ended.is_set()]:
            if any(station.failure for station in self._stations):
                self.ask_to_stop()
            if (left := deadline - time.monotonic()) <= 0:
                return False
            running[0].ended.wait(min(left, _LOOK_SECONDS))
        atexit.unregister(self._stop_at_exit)
        _going.discard(self)
        return True

    def ask_to_stop(self, abort_after: float | None = None) -> None:
        """Like `stop`, without waiting. Safe in a signal handler."""
        for station in self._stations:
            station.stop(abort_after)

    def stop(self, timeout: Duration | None = None) -> bool:
        """Take no more lines, and wait for the running ones. True if they all finished in time.

        After `timeout` they are interrupted and go back to the queue: at once for async handlers and
        processes, and for a plain function when it returns.
        """
        seconds = None if timeout is None else seconds_of(timeout)
        self.ask_to_stop(seconds)
        if self.join(seconds):
            return True
        self.join(_INTERRUPT_SECONDS)
        return False

    def _stop_at_exit(self) -> None:
        self.stop(self._exit_seconds)

    def wind_down(self) -> None:
        """Stop, and on Ctrl-C interrupt the running lines."""
        try:
            self.stop()
        except KeyboardInterrupt:
            self._exit_seconds = _EXIT_SECONDS  # A plain function may never return.
            self.stop(0)
            raise

    def exit_after_sigterm(self) -> SystemExit:
        """That is how endless work normally ends. Other work is unfinished, which exit 0 would hide."""
        return SystemExit(128 + signal.SIGTERM if self._has_an_end else 0)

    @contextlib.contextmanager
    def heeding_signals(self) -> Iterator[None]:
        """For a wait. Ctrl-C and SIGTERM let running lines finish, and then raise."""
        with sigterm.handled() as is_ours, following_ctrl_z():
            try:
                with unless_terminated(is_ours):
                    yield
                if is_ours and sigterm.has_come:
                    stop_all_work()
                    raise self.exit_after_sigterm()
            except KeyboardInterrupt:
                self.wind_down()
                raise

    def outcome(self) -> Counts:
        """Once it has ended. Raises what has ended it, if that was an error."""
        for station in self._stations:
            if station.failure:
                with explaining_shortages():
                    raise station.failure
        return self.counts

    def wait(self, timeout: Duration | None = None) -> Counts:
        """Block until the work ends. Ctrl-C or SIGTERM lets running lines finish, a second Ctrl-C does not."""
        with self.heeding_signals():
            has_ended = self.join(None if timeout is None else seconds_of(timeout))
        if not has_ended:
            raise TimedOut("the work has not ended.")
        return self.outcome()

    def run(self) -> Counts:
        """Begin and wait, with no moment between them in which a signal would end running lines."""
        with self.heeding_signals():
            self.begin().join(None)
        return self.outcome()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
