"""The work on one queue: a client, and a server too while nobody else is one."""

import contextlib
import os
import threading
from typing import NamedTuple

from teaqueue.api.caller import Caller
from teaqueue.api.composing import add_request
from teaqueue.api.events import subscribe_followers
from teaqueue.api.naming import name_of
from teaqueue.api.own_server import OwnServer, open_server
from teaqueue.api.totals import Counts
from teaqueue.api.work_options import WorkOptions
from teaqueue.client.feeding.feeder import Feeder
from teaqueue.client.feeding.plan import Plan
from teaqueue.client.handlers.calling import Handler
from teaqueue.client.handlers.failure_log import logger
from teaqueue.client.runner import Runner
from teaqueue.engine.opening import AlreadyServed
from teaqueue.engine.settings import Settings
from teaqueue.errors import Say, Unreachable
from teaqueue.net.finding import Target
from teaqueue.protocol.configuring import Changes, Configure

_TAKE_OVER_SECONDS = 0.1
_OWN_SETTINGS = ("exit_when_done", "done", "resume")  # They matter only as a server starts.


class Assignment(NamedTuple):
    """A handler, and the queue that it is for."""

    caller: Caller
    say: Say
    handler: Handler


class Station:
    def __init__(self, assignment: Assignment, runner: Runner, options: WorkOptions) -> None:
        self.ended = threading.Event()
        self.failure: BaseException | None = None
        self._caller, self._say, _ = assignment
        command = getattr(assignment.handler, "__qualname__", type(assignment.handler).__qualname__)
        self._options = options.replaced(command=command, is_endless=not options.exit_when_done)
        self._logs_failure = False
        self._unsent_settings: dict[str, object] = {}
        self._server: OwnServer | None = None
        self._feeder_ended = threading.Event()
        target = Target(self._caller.paths.queue) if self._caller.paths else self._caller.target
        plan = Plan(
            target,
            *options.slots,
            exit_when_done=options.exit_when_done,
            command=command,
            has=options.has,
            slot_values=values.values if (values := options.slot_values()) else (),
            gate=options.gate(self._say),
        )
        self._feeder = Feeder(plan, runner, self._say)

    @property
    def counts(self) -> Counts:
        return Counts(self._feeder.tally.done, self._feeder.tally.failures)

    def begin(self, logs_failure: bool) -> None:
        self._logs_failure, paths = logs_failure, self._caller.paths
        if paths and not self._options.exit_when_done and not os.path.exists(paths.queue):
            # Workers are often started before the first line is added.
            self._caller.call(add_request(b"", front=False, unique=False))
        self._serve_if_nobody_does(self._options)
        try:
            if self._server is None:
                self._pass_on_settings()
            elif paths:
                subscribe_followers(paths.queue)
            threading.Thread(target=self._feed, name="teaqueue feeder", daemon=True).start()
            threading.Thread(target=self._supervise, name="teaqueue work", daemon=True).start()
        except BaseException:
            self.stop(0)
            if self._server:
                self._server.finish()
            raise

    def stop(self, abort_after: float | None) -> None:
        self._feeder.stop(abort_after)

    def _serve_if_nobody_does(self, options: WorkOptions) -> None:
        if paths := self._caller.paths:
            with contextlib.suppress(AlreadyServed):
                server = OwnServer(open_server(paths, options, self._say, default_port=0), self._feeder)
                server.start()
                self._server = server

    def _pass_on_settings(self) -> None:
        """Only the server retries, times out or limits a rate, so it must hear of those that were named."""
        named: dict[str, object] = {
            name: value
            if isinstance(value := getattr(self._options, name), str | int | float)
            else option.kind.write(value)
            for name, option in Settings.offered().items()
            if self._options.was_given(name) and name not in _OWN_SETTINGS
        }
        if self._caller.paths and named.get("results", "none") != "none":
            named["results"] = os.path.abspath(str(named["results"]))
        self._unsent_settings = named
        if named:
            self._send_settings()

    def _send_settings(self) -> None:
        """A server on another host may not be up yet. Then they are sent as soon as it is."""
        try:
            changes = Changes.read(self._caller.call(Configure(self._unsent_settings).frame())).changes
        except Unreachable:
            return
        finally:
            self._caller.close()  # A server that ends would wait for an idle connection.
        self._unsent_settings = {}
        if changes:
            listing = ", ".join(f"{name} from {old} to {new}" for name, (old, new) in changes.items())
            logger.warning("The settings of %s have changed: %s", name_of(self._caller.target), listing)

    def _feed(self) -> None:
        try:
            self._feeder.run()
        except BaseException as error:
            self.failure = error
        finally:
            self._feeder_ended.set()

    def _supervise(self) -> None:
        try:
            while not self._feeder_ended.wait(None if self._server else _TAKE_OVER_SECONDS):
                if self._feeder.finds_no_server:
                    self._serve_if_nobody_does(self._options.replaced(takes_over=True))
                elif self._unsent_settings:
                    self._send_settings()
            # The queue may have been drained before the feeder had joined, and so without its hearing.
            if self._server and (ending := self._server.finish().ending):
                self._feeder.tally.failed_in_queue = ending.failed
        except BaseException as error:
            self.failure = error
            self._feeder.stop()
            self._feeder_ended.wait()
        finally:
            if self.failure and self._logs_failure:
                logger.error("The work on %s has ended: %s", name_of(self._caller.target), self.failure)
            self.ended.set()
