"""Running Python handlers: a client for each queue, and its server too while nobody else is."""

from __future__ import annotations

import atexit
import contextlib
import inspect
import os
import threading
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from teaqueue import system
from teaqueue.api.composing import Duration, seconds_of
from teaqueue.api.events import subscribe_followers
from teaqueue.api.queue import Queue
from teaqueue.api.values import Counts
from teaqueue.client.feeding.feeder import Feeder
from teaqueue.client.feeding.plan import Plan
from teaqueue.client.handlers.calling import Handler
from teaqueue.client.handlers.threads import ThreadRunner
from teaqueue.client.runner import Runner
from teaqueue.core.values import parse_rate
from teaqueue.engine.settings import Settings
from teaqueue.engine.world import World
from teaqueue.errors import Refused, TimedOut, Unreachable
from teaqueue.net.finding import Target
from teaqueue.server.server import AlreadyServed, Server

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_TAKE_OVER_SECONDS = 0.5
_INTERRUPT_SECONDS = 1.0  # For handlers that can be ended to end, and their lines to go back.
_EXIT_SECONDS = 1.0  # For running lines, when the program exits without having stopped its work.


class WorkOptions(TypedDict, total=False):
    jobs: int
    processes: bool
    json: bool
    exit_when_done: bool
    # The rest are the server's flags. They apply while this process is the server.
    retries: int
    backoff: Duration
    timeout: Duration
    rate: str
    halt_after: int
    lost_after: Duration
    unique: bool
    trim: bool
    forget: bool
    no_history: bool
    no_rewrite: bool
    done: str
    listen: str
    port: int


def _settings(options: WorkOptions) -> Settings:
    values: dict[str, Any] = {
        name: value for name, value in options.items() if name in Settings.__annotations__
    }
    for name in values.keys() & {"backoff", "timeout", "lost_after"}:
        values[name] = values[name] and seconds_of(values[name])
    if values.get("rate"):
        values["rate"] = parse_rate(str(values["rate"]))
    return Settings(**values)


def _takes_a_line(handler: Handler) -> bool:
    try:
        with contextlib.suppress(ValueError):  # Some built-in functions have no signature.
            inspect.signature(handler).bind("")
    except TypeError:
        return False
    return True


def _runner(handler: Handler, options: WorkOptions, loop: AbstractEventLoop | None) -> Runner:
    as_json = options.get("json", False)
    if (
        not _takes_a_line(handler)
        or inspect.isgeneratorfunction(handler)
        or inspect.isasyncgenfunction(handler)
    ):
        raise Refused("a handler is a function that takes the line and does its work before it returns.")
    if inspect.iscoroutinefunction(handler) or inspect.iscoroutinefunction(type(handler).__call__):
        from teaqueue.client.handlers.tasks import AsyncRunner

        if options.get("processes"):
            raise Refused("processes=True is for plain functions. An async handler runs on an event loop.")
        return AsyncRunner(handler, as_json, loop)
    if options.get("processes"):
        from teaqueue.client.handlers.processes import ProcessHandlerRunner

        return ProcessHandlerRunner(handler, as_json)
    return ThreadRunner(handler, as_json)


class _Station:
    """The work on one queue."""

    def __init__(
        self, queue: Queue, handler: Handler, options: WorkOptions, loop: AbstractEventLoop | None
    ) -> None:
        jobs = options.get("jobs", 1)
        if not isinstance(jobs, int) or jobs < 0:
            raise Refused("jobs is a whole number, or 0 for one for each core.")
        self.ended = threading.Event()
        self.failure: BaseException | None = None
        self._queue = queue
        self._options = options
        self._settings = _settings(options)
        self._server: Server | None = None
        self._fed = threading.Event()
        paths, slots = queue.caller.paths, jobs or system.usable_cores()
        plan = Plan(
            Target(paths.queue) if paths else queue.caller.target,
            slots,
            slots,
            None,
            self._settings.exit_when_done,
        )
        self.feeder = Feeder(plan, _runner(handler, options, loop), queue.on_message)

    def begin(self) -> None:
        paths = self._queue.caller.paths
        if paths and not self._settings.exit_when_done and not os.path.exists(paths.queue):
            self._queue.add_many([])  # Workers are often started before the first line is added.
        self._serve_if_nobody_does()
        if self._server is None:
            self._refuse_other_settings()
        elif paths:
            subscribe_followers(paths.queue)
        threading.Thread(target=self._feed, name="teaqueue feeder", daemon=True).start()
        threading.Thread(target=self._supervise, name="teaqueue work", daemon=True).start()

    def _serve_if_nobody_does(self) -> None:
        if paths := self._queue.caller.paths:
            listen, port = self._options.get("listen", "127.0.0.1"), self._options.get("port", 0)
            try:
                self._server = Server(paths, self._settings, World(say=self._queue.on_message), listen, port)
            except AlreadyServed:
                return
            self._server.on_end = self.feeder.server_has_ended
            self._server.start()

    def _refuse_other_settings(self) -> None:
        """Only the server retries, times out or limits a rate, so ours would be ignored."""
        if named := sorted(
            self._options.keys() & Settings.__annotations__.keys() - {"exit_when_done", "done"}
        ):
            with contextlib.suppress(Unreachable):
                theirs = self._queue.status().settings
                for name in named:
                    if theirs and theirs[name] != getattr(self._settings, name):
                        raise Refused(
                            f"{self._queue.name} has a server with {name}={theirs[name]}, and that decides. "
                            f"Leave {name} out here, or restart the server with it."
                        )

    def _feed(self) -> None:
        try:
            self.feeder.run()
        except BaseException as error:
            self.failure = error
        finally:
            self._fed.set()

    def _supervise(self) -> None:
        try:
            while not self._fed.wait(None if self._server else _TAKE_OVER_SECONDS):
                if self.feeder.finds_no_server:
                    self._serve_if_nobody_does()
            if self._server:
                self._server.stop()
                if ending := self._server.wait().ending:  # Perhaps before the feeder had joined.
                    self.feeder.tally.failed_in_queue = ending.failed
        except BaseException as error:
            self.failure = error
            self.feeder.stop()
            self._fed.wait()
        finally:
            self.ended.set()

    def counts(self) -> Counts:
        return Counts(self.feeder.tally.done, self.feeder.tally.failures)


class Work:
    """Handlers running in the background. As a context manager, it stops on the way out."""

    def __init__(
        self, handlers: Mapping[Any, Handler], options: WorkOptions, loop: AbstractEventLoop | None = None
    ) -> None:
        if unknown := options.keys() - WorkOptions.__annotations__.keys():
            raise Refused(
                f"{min(unknown)!r} is not an option of work. Use {', '.join(WorkOptions.__annotations__)}."
            )
        if len(handlers) > 1 and (options.get("done") or options.get("port")):
            raise Refused(
                "each queue needs its own done file and port. Call start once for each, to name them."
            )
        queues = [name if isinstance(name, Queue) else Queue(name) for name in handlers]
        stations = [
            _Station(queue, handler, options, loop)
            for queue, handler in zip(queues, handlers.values(), strict=True)
        ]
        self._stations: list[_Station] = []
        # Or the last results would be lost, and handler processes waited for.
        atexit.register(self.stop, _EXIT_SECONDS)
        try:
            for station in stations:
                station.begin()
                self._stations.append(station)
        except BaseException:
            self.stop()
            raise

    @property
    def counts(self) -> Counts:
        each = [station.counts() for station in self._stations]
        return Counts(sum(counts.done for counts in each), sum(counts.failed for counts in each))

    def _join(self, seconds: float | None) -> bool:
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        while running := [station for station in self._stations if not station.ended.is_set()]:
            if any(station.failure for station in self._stations):
                self._signal(None)
            if (left := deadline - time.monotonic()) <= 0:
                return False
            running[0].ended.wait(min(left, _TAKE_OVER_SECONDS))
        atexit.unregister(self.stop)
        return True

    def _signal(self, abort_after: float | None) -> None:
        for station in self._stations:
            station.feeder.stop(abort_after)

    def stop(self, timeout: Duration | None = None) -> bool:
        """Take no more lines, and wait for the running ones. True if they all finished in time.

        After `timeout` they are interrupted and go back to the queue: at once for async handlers and
        processes, and for a plain function when it returns.
        """
        seconds = None if timeout is None else seconds_of(timeout)
        self._signal(seconds)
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
                raise station.failure
        return self.counts

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def start(handlers: Mapping[Any, Handler], **options: Unpack[WorkOptions]) -> Work:
    """Begin running a handler for each queue, given by its path or as a Queue."""
    return Work(handlers, options)


def work(handlers: Mapping[Any, Handler], **options: Unpack[WorkOptions]) -> Counts:
    """Run a handler for each queue until the work ends."""
    return start(handlers, **options).wait()
