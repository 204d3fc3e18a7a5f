"""Queue for asyncio. Each method is Queue's own, run on a thread."""

from __future__ import annotations

import asyncio
import functools
import itertools
import os
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
)
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from teaqueue.api.async_events import AsyncEvents, AsyncSubscription
from teaqueue.api.async_waiting import in_thread, on_thread
from teaqueue.api.async_working import AsyncWork, in_order
from teaqueue.api.choosing import Chosen, Id, choice_of
from teaqueue.api.composing import AddOptions, Payload
from teaqueue.api.events import EventDict
from teaqueue.api.glimpsing import looks
from teaqueue.api.item import FINAL_STATES, UNFINISHED, Item
from teaqueue.api.queue import Queue
from teaqueue.api.snapshot import Progress, Snapshot, Times
from teaqueue.api.station import Assignment
from teaqueue.api.totals import Counts
from teaqueue.api.waiting import Pacing, until_drained
from teaqueue.api.work_options import MapOptions, WorkOptions
from teaqueue.api.working import Work
from teaqueue.client.handlers.blocking import on_a_daemon
from teaqueue.client.handlers.calling import Handler
from teaqueue.core.declaring import method_of_two_takes, method_takes
from teaqueue.core.kinds import Duration
from teaqueue.errors import Say, say_nothing
from teaqueue.protocol.peeking import Glimpse

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
_SECONDS_FOR_EACH_WAITER = 0.004


def _awaited(
    method: Callable[Concatenate[Queue, Arguments], Value],
) -> Callable[Concatenate[AsyncQueue, Arguments], Coroutine[Any, Any, Value]]:
    @functools.wraps(method)
    async def run(self: AsyncQueue, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        return await in_thread(method, self.sync, *args, **kwargs)

    return run


def _iterated(
    method: Callable[Concatenate[Queue, Arguments], Iterator[Value]],
) -> Callable[Concatenate[AsyncQueue, Arguments], AsyncIterator[Value]]:
    @functools.wraps(method)
    async def run(
        self: AsyncQueue, /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> AsyncIterator[Value]:
        values = await in_thread(method, self.sync, *args, **kwargs)
        while batch := await in_thread(lambda: list(itertools.islice(values, 1000))):
            for value in batch:
                yield value

    return run


class _Poller:
    """All who wait for an item take turns on one thread, and each asks less often the more there are."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._waiting = 0

    async def wait(self, item: Item, timeout: Duration | None) -> str:
        pacing = Pacing(timeout, UNFINISHED)
        self._waiting += 1
        try:
            while (state := await on_thread(self._thread, lambda: item.state)) not in FINAL_STATES:
                await asyncio.sleep(pacing.pause(least=_SECONDS_FOR_EACH_WAITER * self._waiting))
            return state
        finally:
            self._waiting -= 1


def _asked(name: str) -> Any:
    return property(lambda self: in_thread(getattr, self._item, name), doc=getattr(Item, name).__doc__)


class AsyncItem:
    def __init__(self, item: Item, poller: _Poller) -> None:
        self.line, self.id, self.meta, self.is_new = item.line, item.id, item.meta, item.is_new
        self._item = item
        self._poller = poller

    def __repr__(self) -> str:
        return f"Async{self._item!r}"

    state: Coroutine[Any, Any, str] = _asked("state")
    result: Coroutine[Any, Any, Any] = _asked("result")
    output: Coroutine[Any, Any, str | None] = _asked("output")
    error: Coroutine[Any, Any, str | None] = _asked("error")
    progress: Coroutine[Any, Any, Progress | None] = _asked("progress")
    attempts: Coroutine[Any, Any, int] = _asked("attempts")
    times: Coroutine[Any, Any, Times] = _asked("times")

    async def snapshot(self) -> Snapshot:
        return await in_thread(self._item.snapshot)

    async def wait(self, timeout: Duration | None = None) -> str:
        return await self._poller.wait(self._item, timeout)


class AsyncQueue:
    """`Queue` for asyncio. It has the same methods and keywords, awaited or with `async for`."""

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        host: str | None = None,
        on_message: Say = say_nothing,
    ) -> None:
        self.sync = Queue(path, host=host, on_message=on_message)
        self._poller = _Poller()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.sync.close()

    @method_takes(lambda: AddOptions)
    async def add(
        self, line: Payload, *, front: bool = False, unique: bool = False, **options: Any
    ) -> AsyncItem:
        item = await in_thread(self.sync.add, line, front=front, unique=unique, **options)
        return AsyncItem(item, self._poller)

    async def get(self, id: Id) -> AsyncItem | None:
        item = await in_thread(self.sync.get, id)
        return AsyncItem(item, self._poller) if item else None

    async def wait(self, timeout: Duration | None = None) -> int:
        pacing = Pacing(timeout, f"{self.sync.name} is not drained")
        try:
            return await on_a_daemon(lambda: until_drained(self.sync.caller, pacing))
        finally:
            pacing.call_off()

    def events(self, follow: bool = False) -> AsyncEvents:
        return AsyncEvents(asyncio.create_task(in_thread(self.sync.events, follow)))

    async def tail(
        self, *lines: Chosen, id: Id | Iterable[Id] | None = None, follow: bool = False
    ) -> AsyncIterator[Glimpse]:
        each = looks(self.sync.caller, choice_of(lines, {"id": id}), follow)
        while (look := await on_a_daemon(lambda: next(each, None))) is not None:
            for glimpse in look:
                yield glimpse

    async def on(self, event: str, callback: Callable[[EventDict], object]) -> AsyncSubscription:
        """The callback, plain or async, runs on this loop. Use it as `async with await queue.on(...)`."""
        return await AsyncSubscription(callback).begin(self.sync.caller, event)

    @method_takes(lambda: WorkOptions)
    async def start(self, handler: Handler, **options: Any) -> AsyncWork:
        """An async handler runs on this loop."""
        return await AsyncWork.start(self._work(handler, options))

    @method_takes(lambda: WorkOptions)
    async def work(self, handler: Handler, **options: Any) -> Counts:
        """Cancelling this interrupts the running lines and hands them back."""
        return await AsyncWork.run(self._work(handler, options))

    @method_of_two_takes(lambda: MapOptions)
    def map(self, function: Handler, items: Iterable[Any], **options: Any) -> AsyncGenerator[Any, None]:
        """For `async for`, with whose first step the work begins. An async function runs on this loop."""
        from teaqueue.api.mapping.run import MapRun

        return in_order(
            MapRun(self._assignment(function), items, MapOptions(**options), asyncio.get_running_loop())
        )

    def _assignment(self, handler: Handler) -> Assignment:
        return Assignment(self.sync.caller, self.sync.on_message, handler)

    def _work(self, handler: Handler, options: Mapping[str, Any]) -> Work:
        return Work([self._assignment(handler)], WorkOptions(**options), asyncio.get_running_loop())

    add_many = _awaited(Queue.add_many)
    status = _awaited(Queue.status)
    healthy = _awaited(Queue.healthy)
    cancel = _awaited(Queue.cancel)
    retry = _awaited(Queue.retry)
    redo = _awaited(Queue.redo)
    front = _awaited(Queue.front)
    pause = _awaited(Queue.pause)
    resume = _awaited(Queue.resume)
    jobs = _awaited(Queue.jobs)
    stop = _awaited(Queue.stop)
    tidy = _awaited(Queue.tidy)
    backup = _awaited(Queue.backup)
    restore = _awaited(Queue.restore)
    results = _iterated(Queue.results)
    history = _iterated(Queue.history)
    list = _iterated(Queue.list)
