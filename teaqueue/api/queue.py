"""The Python API. The commands and the dashboard use it too."""

from __future__ import annotations

import builtins
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

from teaqueue.api.caller import Caller
from teaqueue.api.composing import (
    Choice,
    Chosen,
    Duration,
    LineOptions,
    Payload,
    add_request,
    choosing,
    compose_all,
)
from teaqueue.api.item import Item
from teaqueue.api.values import Added, Counts, Line, PastAttempt, Status, for_python
from teaqueue.api.waiting import Pacing, until_drained
from teaqueue.core.lines import describe, has_options
from teaqueue.core.text import decode
from teaqueue.errors import Refused, Say, Unreachable, say_nothing
from teaqueue.net.finding import Target
from teaqueue.protocol.frames import Message

if TYPE_CHECKING:
    from teaqueue.api.events import Event, Events
    from teaqueue.api.working import Work, WorkOptions
    from teaqueue.client.handlers.threads import Handler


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
        return self.caller.paths.shown if self.caller.paths else str(self.caller.target.host)

    def __repr__(self) -> str:
        return f"Queue({self.name!r})" if self.caller.paths else f"Queue(host={self.name!r})"

    def close(self) -> None:
        """Drop idle connections. The queue can still be used."""
        self.caller.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add(
        self, line: Payload, *, front: bool = False, unique: bool = False, **options: Unpack[LineOptions]
    ) -> Item:
        """Add one line. It is on disk when this returns."""
        return Item(self.caller, self.caller.call(add_request(compose_all([line], options), front, unique)))

    def add_many(
        self,
        lines: Iterable[Payload],
        *,
        front: bool = False,
        unique: bool = False,
        **options: Unpack[LineOptions],
    ) -> Added:
        """Add all of these lines, or if one is bad, none."""
        return self.add_composed(compose_all(lines, options), front, unique)

    def add_composed(self, body: bytes, front: bool, unique: bool) -> Added:
        """For the commands: lines that already have their options."""
        reply = self.caller.call(add_request(body, front, unique))
        return Added(*(reply.need(name, int) for name in Added._fields))

    def status(self) -> Status:
        fields = self.caller.call(Message("status")).fields
        return Status(**{name: fields[name] for name in Status._fields})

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
        return _lines_in(self.caller.pages(list_request(state, meta, search, offset, limit)))

    def _count(self, verb: str, lines: Sequence[Chosen], choice: Choice, **fields: Any) -> int:
        return self.caller.call(choosing(verb, lines, choice, **fields)).need("count", int)

    def cancel(self, *lines: Chosen, running: bool = False, **choice: Unpack[Choice]) -> int:
        """Remove lines, and with `running` stop those that have started. Returns how many."""
        return self._count("cancel", lines, choice, running=running)

    def retry(self, *lines: Chosen, **choice: Unpack[Choice]) -> int:
        """Run failed lines again."""
        return self._count("retry", lines, choice)

    def redo(self, *lines: Chosen, **choice: Unpack[Choice]) -> int:
        """Run done lines again."""
        return self._count("redo", lines, choice, request=os.urandom(8).hex())

    def front(self, *lines: Chosen, **choice: Unpack[Choice]) -> int:
        """Move lines to the top of the file."""
        return self._count("front", lines, choice)

    def pause(self) -> None:
        self.caller.call(Message("pause"))

    def resume(self) -> None:
        self.caller.call(Message("resume"))

    def stop(self) -> bool:
        """Have the server exit once its running lines have finished. False if there was none."""
        return self.caller.call(Message("stop")).need("was_running", bool)

    def tidy(self) -> int:
        """Rewrite the file now. Returns how many finished lines were removed."""
        return self.caller.call(Message("tidy")).need("count", int)

    def wait(self, timeout: Duration | None = None) -> int:
        """Block until nothing is waiting, delayed or running. Returns how many lines have failed."""
        return until_drained(self.caller, Pacing(timeout, f"{self.name} is not drained"))

    def history(
        self,
        *lines: Chosen,
        failed: bool = False,
        output: bool = False,
        last: int | None = None,
        **choice: Unpack[Choice],
    ) -> Iterator[PastAttempt]:
        """Past attempts, oldest first."""
        attempts = _attempts_in(
            self.caller.pages(choosing("history", lines, choice, failed=failed, output=output, last=last))
        )
        return attempts if last is None else reversed(builtins.list(attempts))

    def events(self, follow: bool = False) -> Events:
        """Every event from now until the server stops, or with `follow`, through restarts."""
        from teaqueue.api.events import Events

        return Events(self.caller, follow)

    def on(self, event: str, callback: Callable[[Event], object]) -> Events:
        """Call back on a thread of its own for one kind of event, or "*" for all, until `.close()`."""
        import inspect

        from teaqueue.api.events import EVENTS, call_back

        if event not in (*EVENTS, "*"):
            raise Refused(f"{event!r} is not an event. Use one of: {', '.join(EVENTS)}.")
        if inspect.iscoroutinefunction(callback):
            raise Refused("an async callback needs a loop to run on. Use AsyncQueue.on.")
        call_back(events := self.events(follow=True), EVENTS if event == "*" else [event], callback)
        return events

    def backup(self, file: str | os.PathLike[str]) -> int:
        """Write every line, in every state, as JSON Lines. Returns how many."""
        from teaqueue.api import backups

        return backups.create([self], os.fspath(file))

    def restore(
        self, file: str | os.PathLike[str], *, state: str | Iterable[str] = (), source: str | None = None
    ) -> int:
        """Add what a backup has and the queue lacks. `source` picks one queue of several. Returns how many."""
        from teaqueue.api import backups

        return backups.restore(
            self, backups.pick(backups.load(os.fspath(file)), source or self.name, bool(source)), state
        )

    def start(self, handler: Handler, **options: Unpack[WorkOptions]) -> Work:
        """Begin calling `handler` for each line, in the background."""
        from teaqueue.api.working import start

        return start({self: handler}, **options)

    def work(self, handler: Handler, **options: Unpack[WorkOptions]) -> Counts:
        """Call `handler` for each line, serving the queue too if nobody does. Raising fails the line."""
        return self.start(handler, **options).wait()


def list_request(
    state: str | Iterable[str],
    meta: Mapping[str, str] | None = None,
    search: str | None = None,
    offset: int = 0,
    limit: int | None = None,
) -> Message:
    if offset < 0 or (limit or 0) < 0:
        raise Refused("offset and limit cannot be negative.")
    states = [state] if isinstance(state, str) else list(state)
    return Message(
        "list",
        {"states": states, "meta": dict(meta or {}), "search": search, "offset": offset, "limit": limit},
    )


def described(page: Message) -> Iterator[dict[str, Any]]:
    """The lines of a page of `list`, with only the fields that are set."""
    state, notes = {"state": page.fields["state"]}, page.fields["notes"]
    for index, line in enumerate(page.lines()):
        yield describe(line) | state | notes.get(str(index), {}) if notes else describe(line) | state


def json_lines(page: Message, **first: str) -> str | None:
    """What `described` gives, after the fields `first`, as JSON Lines. None unless the lines are plain."""
    if page.fields["notes"] or has_options(page.body):
        return None
    before, _, after = json.dumps({**first, "line": None, "state": page.fields["state"]}).rpartition("null")
    quote = json.JSONEncoder().encode
    return "".join([f"{before}{quote(text)}{after}\n" for text in decode(page.body).split("\n")[:-1]])


def _lines_in(pages: Iterator[Message]) -> Iterator[Line]:
    return (Line(**for_python(fields)) for page in pages for fields in described(page))


def _attempts_in(pages: Iterator[Message]) -> Iterator[PastAttempt]:
    from teaqueue.storage.history import parse_row

    for page in pages:
        outputs = page.fields["outputs"]
        for index, row in enumerate(page.lines()):
            if fields := parse_row(row):
                known = {name: value for name, value in fields.items() if name in PastAttempt._fields}
                yield PastAttempt(**for_python(known), **(outputs[index] if outputs else {}))
