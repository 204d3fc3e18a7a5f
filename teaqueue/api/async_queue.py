"""Queue for asyncio. Each method is Queue's own, run on a thread."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import itertools
import os
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from teaqueue.api.composing import AddOptions, Payload
from teaqueue.api.events import EventDict, Events
from teaqueue.api.item import FINAL_STATES, UNFINISHED, Item
from teaqueue.api.queue import Queue
from teaqueue.api.station import Assignment
from teaqueue.api.totals import Counts
from teaqueue.api.waiting import Pacing, until_drained
from teaqueue.api.work_options import WorkOptions
from teaqueue.api.working import Work
from teaqueue.client.handlers.calling import Handler
from teaqueue.client.shortage import explaining_shortages
from teaqueue.core.declaring import method_takes
from teaqueue.core.kinds import Duration, seconds_of
from teaqueue.errors import Say, TimedOut, say_nothing

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
_SLICE_SECONDS = 0.25
_SECONDS_FOR_EACH_WAITER = 0.004


async def _in_thread(
    call: Callable[Arguments, Value], /, *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Value:
    with explaining_shortages():
        return await asyncio.to_thread(call, *args, **kwargs)


def _awaited(
    method: Callable[Concatenate[Queue, Arguments], Value],
) -> Callable[Concatenate[AsyncQueue, Arguments], Coroutine[Any, Any, Value]]:
    @functools.wraps(method)
    async def run(self: AsyncQueue, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        return await _in_thread(method, self.sync, *args, **kwargs)

    return run


def _iterated(
    method: Callable[Concatenate[Queue, Arguments], Iterator[Value]],
) -> Callable[Concatenate[AsyncQueue, Arguments], AsyncIterator[Value]]:
    @functools.wraps(method)
    async def run(
        self: AsyncQueue, /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> AsyncIterator[Value]:
        values = await _in_thread(method, self.sync, *args, **kwargs)
        while batch := await _in_thread(lambda: list(itertools.islice(values, 1000))):
            for value in batch:
                yield value

    return run


async def _on(threads: Executor, call: Callable[[], Value]) -> Value:
    """For a call that waits. It must not take one of the few threads of the loop's own pool."""
    with explaining_shortages():
        return await asyncio.get_running_loop().run_in_executor(threads, call)


async def _on_a_daemon(call: Callable[[], Value]) -> Value:
    """For a call that may never return. Python would not exit while it had a pool's thread."""
    outcome: Future[Value] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    with explaining_shortages():
        threading.Thread(target=run, name="teaqueue wait", daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def _in_slices(wait: Callable[[float], Value], timeout: Duration | None) -> Value:
    """Wait in short slices, so that the thread ends soon after the task is cancelled."""
    clock, thread = asyncio.get_running_loop().time, ThreadPoolExecutor(1)
    deadline = clock() + (float("inf") if timeout is None else seconds_of(timeout))
    try:
        while (left := deadline - clock()) > _SLICE_SECONDS:
            with contextlib.suppress(TimedOut):
                return await _on(thread, lambda: wait(_SLICE_SECONDS))
        return await _on(thread, lambda: wait(max(0.0, left)))
    finally:
        thread.shutdown(wait=False)


class _Poller:
    """All who wait for an item take turns on one thread, and each asks less often the more there are."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._waiting = 0

    async def wait(self, item: Item, timeout: Duration | None) -> str:
        pacing = Pacing(timeout, UNFINISHED)
        self._waiting += 1
        try:
            while (state := await _on(self._thread, lambda: item.state)) not in FINAL_STATES:
                await asyncio.sleep(pacing.pause(least=_SECONDS_FOR_EACH_WAITER * self._waiting))
            return state
        finally:
            self._waiting -= 1


class AsyncItem:
    def __init__(self, item: Item, poller: _Poller) -> None:
        self.line, self.id, self.is_new = item.line, item.id, item.is_new
        self._item = item
        self._poller = poller

    @property
    async def state(self) -> str:
        return await _in_thread(lambda: self._item.state)

    @property
    async def output(self) -> str | None:
        return await _in_thread(lambda: self._item.output)

    @property
    async def error(self) -> str | None:
        return await _in_thread(lambda: self._item.error)

    async def wait(self, timeout: Duration | None = None) -> str:
        return await self._poller.wait(self._item, timeout)


class AsyncEvents:
    """Subscribing begins when this is made. `async with` waits for it, so that no later event is missed."""

    def __init__(self, subscribing: asyncio.Task[Events]) -> None:
        self._subscribing = subscribing
        self._ready: deque[EventDict] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._reading: asyncio.Task[list[EventDict]] | None = None

    async def __aenter__(self) -> Self:
        await self._subscribing
        return self

    async def __aexit__(self, *_: object) -> None:
        (await self._subscribing).close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> EventDict:
        events = await asyncio.shield(self._subscribing)
        while not self._ready:
            # A read outlives a cancelled wait for it, so that its events are not lost.
            self._reading = self._reading or asyncio.create_task(
                _on(self._thread, lambda: events.next_batch(_SLICE_SECONDS))
            )
            self._ready += await asyncio.shield(self._reading)
            self._reading = None
            if not self._ready and events.has_ended:
                raise StopAsyncIteration
        return self._ready.popleft()


class AsyncWork:
    def __init__(self, work: Work) -> None:
        self._work = work

    async def stop(self, timeout: Duration | None = None) -> bool:
        return await _in_thread(self._work.stop, timeout)

    async def wait(self, timeout: Duration | None = None) -> Counts:
        return await _in_slices(self._work.wait, timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()


class AsyncQueue:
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
        item = await _in_thread(self.sync.add, line, front=front, unique=unique, **options)
        return AsyncItem(item, self._poller)

    async def wait(self, timeout: Duration | None = None) -> int:
        pacing = Pacing(timeout, f"{self.sync.name} is not drained")
        try:
            return await _on_a_daemon(lambda: until_drained(self.sync.caller, pacing))
        finally:
            pacing.call_off()

    def events(self, follow: bool = False) -> AsyncEvents:
        return AsyncEvents(asyncio.create_task(_in_thread(self.sync.events, follow)))

    async def on(self, event: str, callback: Callable[[EventDict], object]) -> Events:
        """The callback, plain or async, runs on this loop."""
        loop = asyncio.get_running_loop()

        async def deliver(happened: EventDict) -> None:
            if inspect.isawaitable(result := callback(happened)):
                await result

        return await _in_thread(
            self.sync.on,
            event,
            lambda happened: asyncio.run_coroutine_threadsafe(deliver(happened), loop).result(),
        )

    @method_takes(lambda: WorkOptions)
    async def start(self, handler: Handler, **options: Any) -> AsyncWork:
        """An async handler runs on this loop."""
        assignment, loop = (
            Assignment(self.sync.caller, self.sync.on_message, handler),
            asyncio.get_running_loop(),
        )
        return AsyncWork(await _in_thread(Work, [assignment], WorkOptions(**options), loop))

    @method_takes(lambda: WorkOptions)
    async def work(self, handler: Handler, **options: Any) -> Counts:
        """Cancelling this interrupts the running lines and hands them back."""
        work = await self.start(handler, **options)
        try:
            return await work.wait()
        except asyncio.CancelledError:
            await work.stop(0)
            raise

    add_many = _awaited(Queue.add_many)
    status = _awaited(Queue.status)
    healthy = _awaited(Queue.healthy)
    cancel = _awaited(Queue.cancel)
    retry = _awaited(Queue.retry)
    redo = _awaited(Queue.redo)
    front = _awaited(Queue.front)
    pause = _awaited(Queue.pause)
    resume = _awaited(Queue.resume)
    stop = _awaited(Queue.stop)
    tidy = _awaited(Queue.tidy)
    backup = _awaited(Queue.backup)
    restore = _awaited(Queue.restore)
    history = _iterated(Queue.history)
    list = _iterated(Queue.list)
