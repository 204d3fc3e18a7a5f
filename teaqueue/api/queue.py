"""The Python API. The commands use it too, so each method imports what only it needs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

from teaqueue.api.caller import Caller
from teaqueue.api.naming import flags_for, name_of
from teaqueue.core.declaring import method_takes
from teaqueue.core.kinds import Duration
from teaqueue.errors import Refused, Say, Unreachable, say_nothing
from teaqueue.net.finding import Target
from teaqueue.protocol import requests
from teaqueue.protocol.replies import AddReply, Count, StopReply
from teaqueue.protocol.status import Status
from teaqueue.protocol.typed import Typed

if TYPE_CHECKING:
    from teaqueue.api.choosing import Chosen, Ways
    from teaqueue.api.composing import AddOptions, Payload
    from teaqueue.api.events import EventDict, Events
    from teaqueue.api.history import PastAttempt
    from teaqueue.api.item import Item
    from teaqueue.api.rows import Line
    from teaqueue.api.totals import Added, Counts
    from teaqueue.api.work_options import WorkOptions
    from teaqueue.api.working import Work
    from teaqueue.client.handlers.calling import Handler


def _choice(lines: Sequence[Chosen], ways: Ways) -> requests.Choice:
    from teaqueue.api.choosing import choice_of

    return choice_of(lines, ways)


class Queue:
    """A queue file, or with `host` the queue that a server has. Safe to share between threads.

    It prints nothing. `on_message(level, text)` gets what the commands would print.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        host: str | None = None,
        on_message: Say = say_nothing,
    ) -> None:
        self.caller = Caller(Target.choose(path, host), on_message)
        self.on_message = on_message

    @property
    def name(self) -> str:
        return name_of(self.caller.target)

    def __repr__(self) -> str:
        return f"Queue({self.name!r})" if self.caller.paths else f"Queue(host={self.name!r})"

    def close(self) -> None:
        """Drop idle connections. The queue can still be used."""
        self.caller.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @method_takes(lambda: AddOptions)
    def add(self, line: Payload, *, front: bool = False, unique: bool = False, **options: Any) -> Item:
        """Add one line. It is on disk when this returns."""
        from teaqueue.api.composing import add_request, compose_all
        from teaqueue.api.item import Item

        reply = self.caller.call(add_request(compose_all([line], options), front, unique))
        return Item(self.caller, AddReply.read(reply))

    @method_takes(lambda: AddOptions)
    def add_many(
        self,
        lines: Iterable[Payload],
        *,
        front: bool = False,
        unique: bool = False,
        **options: Any,
    ) -> Added:
        """Add all of these lines, or if one is bad, none."""
        from teaqueue.api.composing import compose_all

        return self.add_composed(compose_all(lines, options), front, unique)

    def add_composed(self, body: bytes, front: bool, unique: bool) -> Added:
        """For the commands: lines that already have their options."""
        from teaqueue.api.composing import add_request
        from teaqueue.api.totals import Added

        reply = AddReply.read(self.caller.call(add_request(body, front, unique)))
        return Added(reply.added, reply.replaced, reply.skipped)

    def status(self) -> Status:
        return Status.read(
            self.caller.call(requests.GetStatus(flags=tuple(flags_for(self.caller.target))).frame())
        )

    def healthy(self) -> bool:
        """False if `status` has any advice, or cannot be had."""
        try:
            return self.status().healthy
        except (Refused, Unreachable):
            return False

    def list(
        self,
        state: str | Iterable[str] = (),
        *,
        meta: Mapping[str, str] | None = None,
        search: str | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> Iterator[Line]:
        """Lines in the order that they will run. By default, all that are not done or cancelled."""
        from teaqueue.api.listing import lines_in, list_request

        return lines_in(self.caller.pages(list_request(state, meta, search, offset, limit)))

    def _count(self, request: Typed) -> int:
        return Count.read(self.caller.call(request.frame())).count

    def cancel(self, *lines: Chosen, running: bool = False, **ways: Unpack[Ways]) -> int:
        """Remove lines, and with `running` stop those that have started. Returns how many."""
        return self._count(requests.Cancel(running, _choice(lines, ways)))

    def retry(self, *lines: Chosen, **ways: Unpack[Ways]) -> int:
        """Run failed lines again."""
        return self._count(requests.Retry(_choice(lines, ways)))

    def redo(self, *lines: Chosen, **ways: Unpack[Ways]) -> int:
        """Run done lines again."""
        from teaqueue.api.composing import new_request_id

        return self._count(requests.Redo(new_request_id(), _choice(lines, ways)))

    def front(self, *lines: Chosen, **ways: Unpack[Ways]) -> int:
        """Move lines to the top of the file."""
        return self._count(requests.Front(_choice(lines, ways)))

    def pause(self) -> None:
        self.caller.call(requests.Pause().frame())

    def resume(self) -> None:
        self.caller.call(requests.Resume().frame())

    def stop(self) -> bool:
        """Have the server exit once its running lines have finished. False if there was none."""
        return StopReply.read(self.caller.call(requests.Stop().frame())).was_running

    def tidy(self) -> int:
        """Rewrite the file now. Returns how many finished lines were removed."""
        return self._count(requests.Tidy())

    def wait(self, timeout: Duration | None = None) -> int:
        """Block until nothing is waiting, delayed or running. Returns how many lines have failed."""
        from teaqueue.api.waiting import Pacing, until_drained

        return until_drained(self.caller, Pacing(timeout, f"{self.name} is not drained"))

    def history(
        self,
        *lines: Chosen,
        failed: bool = False,
        output: bool = False,
        last: int | None = None,
        **ways: Unpack[Ways],
    ) -> Iterator[PastAttempt]:
        """Past attempts, oldest first."""
        from teaqueue.api.history import past_attempts
        from teaqueue.protocol.history import ListHistory

        return past_attempts(self.caller, ListHistory(failed, output, last, _choice(lines, ways), facts=True))

    def events(self, follow: bool = False) -> Events:
        """Every event from now until the server stops, or with `follow`, through restarts."""
        from teaqueue.api.events import Events

        return Events(self.caller, follow)

    def on(self, event: str, callback: Callable[[EventDict], object]) -> Events:
        """Call back on a thread of its own for one kind of event, or "*" for all, until `.close()`."""
        import inspect

        from teaqueue.api.events import call_back
        from teaqueue.protocol.events import EVENTS

        if event not in (*EVENTS, "*"):
            raise Refused(f"{event!r} is not an event. Use one of: {', '.join(EVENTS)}.")
        if inspect.iscoroutinefunction(callback):
            raise Refused("an async callback needs a loop to run on. Use AsyncQueue.on.")
        call_back(events := self.events(follow=True), EVENTS if event == "*" else [event], callback)
        return events

    def backup(self, file: str | os.PathLike[str]) -> int:
        """Write every line, in every state, as JSON Lines. Returns how many."""
        from teaqueue.api import backups

        return backups.create([self.caller], os.fspath(file))

    def restore(
        self, file: str | os.PathLike[str], *, state: str | Iterable[str] = (), source: str | None = None
    ) -> int:
        """Add what a backup has and the queue lacks. `source` picks one queue of several. Returns how many."""
        from teaqueue.api import backups

        return backups.restore(
            self.caller, backups.pick(backups.load(os.fspath(file)), source or self.name, bool(source)), state
        )

    @method_takes(lambda: WorkOptions)
    def start(self, handler: Handler, **options: Any) -> Work:
        """Begin calling `handler` for each line, in the background."""
        from teaqueue.api.station import Assignment
        from teaqueue.api.work_options import WorkOptions
        from teaqueue.api.working import Work

        return Work([Assignment(self.caller, self.on_message, handler)], WorkOptions(**options))

    @method_takes(lambda: WorkOptions)
    def work(self, handler: Handler, **options: Any) -> Counts:
        """Call `handler` for each line, serving the queue too if nobody does. Raising fails the line."""
        return self.start(handler, **options).wait()
