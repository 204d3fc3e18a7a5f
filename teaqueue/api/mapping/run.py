"""One call of `map`: the work in the background, and its results in the order of the items."""

from __future__ import annotations

import contextlib
import os
import threading
import time
import warnings
from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING, Any

from teaqueue.api.mapping.bar import Bar
from teaqueue.api.mapping.failures import Failures
from teaqueue.api.mapping.fingerprint import fingerprint
from teaqueue.api.mapping.items import Items
from teaqueue.api.mapping.kept import Kept
from teaqueue.api.mapping.stocking import Stocking
from teaqueue.api.station import Assignment
from teaqueue.api.work_options import MapOptions
from teaqueue.api.working import Work, sigterm
from teaqueue.errors import Failed, Refused, TeaqueueError, TimedOut, explain

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_AT_ONCE = 10_000
_FAILURES_AT_ONCE = 500
_END_SECONDS = 1.0  # It takes longer only if another program has lines in the queue too.
_SHORTEST_PAUSE_SECONDS = 0.025  # Rows come with each commit, and looking more often slows the work.
_LONGEST_PAUSE_SECONDS = 0.05


class MapRun:
    def __init__(
        self,
        assignment: Assignment,
        items: Iterable[object],
        options: MapOptions,
        loop: AbstractEventLoop | None = None,
    ) -> None:
        """Refuses bad arguments, and writes nothing."""
        if (paths := assignment.caller.paths) is None:
            raise Refused("map reads its results from the queue's folder. To join it from here, use work.")
        usual = os.path.join(paths.folder, os.path.splitext(paths.name)[0] + ".results.jsonl")
        results = os.path.abspath(options.results or usual)
        self._options = options = options.given(
            results=results, has_json_lines=True, json=True, exit_when_done=True
        )
        self.work = Work([assignment], options, loop)
        self._functions = (assignment.handler, options.setup)
        self._code = fingerprint(*self._functions)
        self._items = Items(items)
        self._kept = Kept(results, self._items)
        self._stocking = Stocking(assignment.caller, paths, self._items, self._kept)
        self._failures = Failures(assignment.caller, self._items)
        self._name = paths.name
        self._is_on_a_loop = loop is not None
        self._bar: Bar | None = None
        self._next = 0  # The index of the first item whose result has not been given.
        self._has_ended = False

    def begin(self) -> None:
        try:
            with contextlib.ExitStack() as undo, self._stocking.alone():
                undo.callback(self._kept.close)
                if self._stocking.stock(self._code, self._options.on_change):
                    # Its running calls may be paid for. But at exit, the caller's loop no longer runs them.
                    self.work.begin(finishes_at_exit=not self._is_on_a_loop)
                undo.pop_all()
        except OSError as error:
            raise Refused(
                f"cannot use {explain(error)}. Check its permissions, and that the disk has room."
            ) from None

    def show_bar(self) -> None:
        """On the caller's thread, which is how Jupyter knows the cell."""
        self._bar = Bar(self._options.progress, self._name, len(self._items.places), self._kept.count)

    @property
    def is_settled(self) -> bool:
        """Whether each item has a result or has failed."""
        return self._has_ended or self._kept.is_complete

    def ready_results(self) -> list[Any] | None:
        """The next few, or None if they are not there yet. Empty after the last. Raises Failed."""
        if not self._has_ended:
            self._look()
        if results := self._kept.give(self._next, self._next + _AT_ONCE):
            self._next += len(results)
            return results
        if self._next == len(self._items.lines):
            return []
        if self._items.lines[self._next] in self._failures.lines and (
            self._options.return_exceptions or self._has_ended
        ):
            if not self._options.return_exceptions:
                raise self._failures.error_at(self._next)
            return self._failures_in_a_row()
        if self._has_ended:
            raise TeaqueueError(
                f"item {self._next} has no result, since it was cancelled, or the work was stopped or halted "
                "before it. Call map again to go on."
            )
        return None

    def _failures_in_a_row(self) -> list[Failed]:
        errors = []
        for line in self._items.lines[self._next : self._next + _FAILURES_AT_ONCE]:
            if line not in self._failures.lines or self._kept.has(line):
                break
            errors.append(self._failures.error_at(self._next))
            self._next += 1
        return errors

    def _look(self) -> None:
        has_ended = self.work.join(0)  # Asked first, so that no row can come after the last look.
        if has_ended:
            self.work.outcome()
        self._kept.catch_up()
        if not self._kept.is_complete:
            self._failures.look(is_due=has_ended)
        self._has_ended = has_ended
        if self._bar:
            lacking = len(self._items.places) - self._kept.count
            self._bar.show(self._kept.count, min(len(self._failures.lines), lacking))

    def await_results(self, seconds: float | None = None) -> list[Any]:
        """Like `ready_results`, but it waits."""
        began = time.monotonic()
        while (results := self.ready_results()) is None:
            waited = time.monotonic() - began
            if seconds is not None and waited >= seconds:
                raise TimedOut("no result is ready.")
            self.work.join(min(_LONGEST_PAUSE_SECONDS, max(_SHORTEST_PAUSE_SECONDS, waited / 2)))
        return results

    def end(self) -> None:
        """With nothing left to run it waits for the server's own end, which tells the other clients."""
        try:
            if self.is_settled:
                self.work.join(_END_SECONDS)
            self.work.wind_down()
        finally:
            self.close()

    def close(self) -> None:
        self._stocking.note_unsteady(self._code, fingerprint(*self._functions))
        self._kept.close()
        if self._bar:
            self._bar.close()


def in_order(run: MapRun) -> Generator[Any, None, None]:
    run.begin()
    results = _results_of(run)
    next(results)
    return results


def _results_of(run: MapRun) -> Generator[Any, None, None]:
    """Its first step only enters the `try`, so that dropping it stops the work even before a result is asked for."""

    def end_the_program() -> None:
        """In the loop's body, as Ctrl-C would."""
        raise run.work.exit_after_sigterm()

    is_asked = False
    with sigterm.handled(end_the_program):
        try:
            run.show_bar()
            yield None
            is_asked = True
            while True:
                with run.work.heeding_signals():
                    results = run.await_results()
                if not results:
                    return
                yield from results
        finally:
            if not (is_asked or run.is_settled or sigterm.has_come):
                warnings.warn(
                    "map was stopped, since nothing read its results. Use list() on it.", RuntimeWarning, 2
                )
            # The collector may drop it on one of the work's own threads, which must not wait for itself.
            if threading.current_thread().name.startswith("teaqueue"):
                run.work.ask_to_stop()
            else:
                run.end()
