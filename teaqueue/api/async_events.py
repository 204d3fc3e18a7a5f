"""`events` and `on` for asyncio."""

import asyncio
import contextlib
import inspect
from collections import deque
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from teaqueue.api.async_waiting import SLICE_SECONDS, in_thread, on_thread
from teaqueue.api.callbacks import Callback, Listener, check_callback, report_in_thread
from teaqueue.api.caller import Caller
from teaqueue.api.events import EventDict, Events
from teaqueue.client.handlers.blocking import on_a_daemon


def _ignore(event: EventDict) -> None:
    pass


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
                on_thread(self._thread, lambda: events.next_batch(SLICE_SECONDS))
            )
            self._ready += await asyncio.shield(self._reading)
            self._reading = None
            if not self._ready and events.has_ended:
                raise StopAsyncIteration
        return self._ready.popleft()


class AsyncSubscription:
    """Calls back on the loop, one call at a time."""

    def __init__(self, callback: Callback) -> None:
        check_callback(callback)
        self._callback = callback
        self._loop = asyncio.get_running_loop()
        self._behind: deque[EventDict] = deque()
        self._calls: asyncio.Task[None] | None = None

    async def begin(self, caller: Caller, event: str) -> Self:
        self._listener = await in_thread(Listener, caller, event, self._hand_over)
        return self

    def _hand_over(self, event: EventDict) -> None:
        """On the listener's thread."""
        self._behind.append(event)
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._catch_up)

    def _catch_up(self) -> None:
        if self._behind and (self._calls is None or self._calls.done()):
            self._calls = self._loop.create_task(self._call_all())

    def _call_until_one_waits(self) -> Awaitable[object] | None:
        while self._behind:
            try:
                if inspect.isawaitable(result := self._callback(self._behind.popleft())):
                    return result
            except Exception as error:
                report_in_thread(error)
        return None

    async def _call_all(self) -> None:
        while awaited := self._call_until_one_waits():
            try:
                await awaited
            except Exception as error:
                report_in_thread(error)

    async def aclose(self) -> None:
        """First make the calls for all that has happened so far. From a callback, make no further call."""
        is_callback = asyncio.current_task() is self._calls
        if is_callback:
            self._callback = _ignore
        await on_a_daemon(self._listener.finish)
        self._catch_up()
        if self._calls and not is_callback:
            await self._calls

    def close(self) -> None:
        """Like `aclose`, but the calls of an async callback can only come after this has returned."""
        if self._calls and asyncio.current_task(self._loop) is self._calls:
            self._callback = _ignore
        self._listener.finish()
        if not inspect.iscoroutinefunction(self._callback) and (awaited := self._call_until_one_waits()):
            self._last_call = asyncio.ensure_future(awaited, loop=self._loop)  # A task must be held.

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
