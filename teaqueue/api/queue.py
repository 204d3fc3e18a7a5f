"""The Python API. The commands use it too, so each method imports what only it needs."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

from teaqueue.api.caller import Caller
from teaqueue.api.naming import flags_for, name_of
from teaqueue.core.declaring import Option, method_of_two_takes, method_takes
from teaqueue.core.kinds import Duration
from teaqueue.errors import Refused, Say, Unreachable, say_nothing
from teaqueue.net.finding import Target
from teaqueue.protocol import requests
from teaqueue.protocol.replies import AddReply, Count, StopReply
from teaqueue.protocol.status import Status
from teaqueue.protocol.typed import Typed

if TYPE_CHECKING:
    from teaqueue.api.callbacks import Subscription
    from teaqueue.api.choosing import Chosen, Id, Ways
    from teaqueue.api.composing import AddOptions, Payload
    from teaqueue.api.events import EventDict, Events
    from teaqueue.api.history import PastAttempt
    from teaqueue.api.item import Item
    from teaqueue.api.outputs import Result
    from teaqueue.api.rows import Line
    from teaqueue.api.totals import Added, Counts
    from teaqueue.api.work_options import MapOptions, WorkOptions
    from teaqueue.api.working import Work
    from teaqueue.client.handlers.calling import Handler
    from teaqueue.protocol.peeking import Glimpse


def _choice(lines: Sequence[Chosen], ways: Ways) -> requests.Choice:
    from teaqueue.api.choosing import choice_of

    return choice_of(lines, ways)


class Queue:
    """A queue file, or with `host` the queue that a server has. Safe to share between threads.

    `on_message(level, text)` gets what the commands would print. Failures go to the `teaqueue` logger.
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
        """Add one line. It is on disk when this returns.

        A dict or a list becomes JSON, which `work(json=True)` parses, and gets a fresh id unless `unique`.
        The other keywords are `delay` and the line options: id, priority, at, timeout, retries, hold, cron, meta,
        slots, needs and barrier. A waiting line that has the same id is replaced, or with `unique` kept.
        """
        from teaqueue.api.item import add_one

        return add_one(self.caller, line, front, unique, options)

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

    def get(self, id: Id) -> Item | None:
        """The newest line with this id, in any state and whoever added it. None if there is no record of one."""
        from teaqueue.api.choosing import read_id
        from teaqueue.api.finding_items import find
        from teaqueue.api.item import FoundItem

        found = find(self.caller, line_id := read_id(id), with_output=False)
        return FoundItem(self.caller, line_id, found) if found.state else None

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
        meta: Mapping[str, object] | None = None,
        search: str | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> Iterator[Line]:
        """Lines in the order that they will run. By default, all that are not done or cancelled."""
        from teaqueue.api.listing import lines_in, list_request

        return lines_in(self.caller.pages(list_request(state, meta, search, offset, limit, aims=True)))

    def _count(self, request: Typed) -> int:
        return Count.read(self.caller.call(request.frame())).count

    def _change(
        self, lines: Sequence[Chosen], ways: Ways, verb: Callable[[requests.Choice, str], Typed]
    ) -> int:
        from teaqueue.api.choosing import choices_of_copies
        from teaqueue.api.composing import new_request_id

        count = 0
        for choice in choices_of_copies(lines, ways):
            reply = Count.read(self.caller.call(verb(choice, new_request_id()).frame()))
            # The reply that had the count was lost.
            count += choice.body.count(b"\n") + len(choice.ids) if reply.repeated else reply.count
        return count

    def cancel(self, *lines: Chosen, running: bool = False, **ways: Unpack[Ways]) -> int:
        """Remove lines, and with `running` stop those that have started. Returns how many."""
        return self._change(lines, ways, lambda choice, name: requests.Cancel(bool(running), choice, name))

    def retry(self, *lines: Chosen, **ways: Unpack[Ways]) -> int:
        """Run failed lines again."""
        return self._change(lines, ways, requests.Retry)

    def redo(self, *lines: Chosen, **ways: Unpack[Ways]) -> int:
        """Run done lines again."""
        from teaqueue.api.composing import new_request_id

        return self._count(requests.Redo(new_request_id(), _choice(lines, ways)))

    def front(self, *lines: Chosen, **ways: Unpack[Ways]) -> int:
        """Move lines to the top of the file."""
        return self._change(lines, ways, requests.Front)

    def pause(self) -> None:
        self.caller.call(requests.Pause().frame())

    def resume(self) -> None:
        self.caller.call(requests.Resume().frame())

    def jobs(self, count: int, *, client: str | None = None) -> int:
        """Change how many lines running clients take at once: all, or those of one host. Returns how many were told."""
        from teaqueue.core.kinds import whole_number
        from teaqueue.core.options import MAX_SLOTS
        from teaqueue.protocol.slots import ChangeSlots

        if not isinstance(client, str | None):
            raise Refused(f"client is the name of a host, not {client!r:.40}.")
        return self._count(
            ChangeSlots(Option(whole_number(0, MAX_SLOTS), 0, "").read(count, "count"), client)
        )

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
        from teaqueue.api.listing import check_count
        from teaqueue.protocol.history import ListHistory

        check_count(last, "last")
        return past_attempts(self.caller, ListHistory(failed, output, last, _choice(lines, ways), facts=True))

    def results(self, file: str | os.PathLike[str] | None = None) -> Iterator[Result]:
        """The rows that `results=` has kept, in the order that their lines were first handed out."""
        from teaqueue.api.outputs import results_in
        from teaqueue.api.results import locate, open_results

        return results_in(open_results(file or str(locate(self.caller).path), self.on_message).rows())

    def tail(
        self, *lines: Chosen, id: Id | Iterable[Id] | None = None, follow: bool = False
    ) -> Iterator[Glimpse]:
        """The latest output and progress of these running lines, or of all. `follow` goes on with what is new."""
        from teaqueue.api.glimpsing import looks

        return (run for look in looks(self.caller, _choice(lines, {"id": id}), follow) for run in look)

    def events(self, follow: bool = False) -> Events:
        """Every event from now until the server stops, or with `follow`, through restarts."""
        from teaqueue.api.events import Events

        return Events(self.caller, follow)

    def on(self, event: str, callback: Callable[[EventDict], object]) -> Subscription:
        """Call back on a thread of its own for one kind of event, or "*" for all, until `.close()`."""
        import inspect

        from teaqueue.api.callbacks import Subscription

        if inspect.iscoroutinefunction(callback):
            raise Refused("an async callback needs a loop to run on. Use AsyncQueue.on.")
        return Subscription(self.caller, event, callback)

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

    def _work(self, handler: Handler, options: Mapping[str, Any]) -> Work:
        from teaqueue.api.station import Assignment
        from teaqueue.api.work_options import WorkOptions
        from teaqueue.api.working import Work

        return Work([Assignment(self.caller, self.on_message, handler)], WorkOptions(**options))

    @method_takes(lambda: WorkOptions)
    def start(self, handler: Handler, **options: Any) -> Work:
        """Begin calling `handler` for each line, in the background. It has the keywords of `work`."""
        return self._work(handler, options).begin(is_unattended=True)

    @method_takes(lambda: WorkOptions)
    def work(self, handler: Handler, **options: Any) -> Counts:
        """Call `handler` for each line, serving the queue too if nobody does. Raising fails the line.

        It waits for more lines until it is stopped, unless `exit_when_done`. The handler gets text, unless `json`.
        The common keywords are jobs, processes, setup, batch, retries, backoff, timeout, rate and results.
        """
        return self._work(handler, options).run()

    @method_of_two_takes(lambda: MapOptions)
    def map(self, function: Handler, items: Iterable[Any], **options: Any) -> Generator[Any, None, None]:
        """The function's result for each item, in their order. They are kept, so a second call runs only the rest.

        Items and results pass through JSON. Equal items run once, so to sample a prompt, pass [prompt, number].
        The work begins now, and stops if the iterator is closed or dropped. It has the keywords of `work`, and:

        return_exceptions: yield a Failed for an item that has failed, rather than raise it.
        on_change: "reuse" or "rerun" results that other code has made. To start afresh, delete NAME.results.jsonl.
        progress: whether to show a bar.
        """
        from teaqueue.api.mapping.run import MapRun, in_order
        from teaqueue.api.station import Assignment
        from teaqueue.api.work_options import MapOptions

        return in_order(
            MapRun(Assignment(self.caller, self.on_message, function), items, MapOptions(**options))
        )
