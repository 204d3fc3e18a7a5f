"""The runner for `async def` handlers: a task for each slot."""

import asyncio
import contextlib
import functools
import inspect
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.handlers.attempt import running
from teaqueue.client.handlers.blocking import on_a_daemon
from teaqueue.client.handlers.calling import Calling, SetupFailed, reader, with_setup
from teaqueue.client.handlers.endings import Ended, Ending, raised, returned_for_batch, returning, size_of
from teaqueue.client.handlers.slot import HandlerSlot
from teaqueue.client.jobs import Job
from teaqueue.client.processes.suspects import shortest_timeout
from teaqueue.client.runner import JoinedQueue
from teaqueue.client.suspension import working_time

_TURN_SECONDS = 0.005  # A handler that never really waits must still let the loop's other tasks run.


def _this_task() -> asyncio.Task[object]:
    task = asyncio.current_task()
    assert task
    return task


class AsyncRunner:
    def __init__(self, calling: Calling, loop: asyncio.AbstractEventLoop | None) -> None:
        """Handlers run on `loop`, or on a loop of their own."""
        self._calling = calling
        self._loop = loop
        self._call: Callable[[Any], Any] | None = None if calling.setup else calling.handler
        self._setting_up = asyncio.Lock()
        self._waiting_for_room = asyncio.Lock()
        self._failure: BaseException | None = None
        self._change = asyncio.Event()
        self._scopes: dict[HandlerSlot, asyncio.Timeout] = {}
        self._timers: dict[HandlerSlot, asyncio.TimerHandle] = {}

    def threads(self, buffer: JobBuffer, queue: JoinedQueue) -> Sequence[Callable[[], None]]:
        self._buffer = buffer
        self._read = reader(self._calling.as_json, queue.layout)
        return [self._run]

    def more_threads(self, numbers: range) -> Sequence[Callable[[], None]]:
        """None: the loop hears that the buffer has more slots, and makes tasks for them."""
        return []

    def _run(self) -> None:
        if self._loop:
            asyncio.run_coroutine_threadsafe(self._work(), self._loop).result()
        else:
            asyncio.run(self._work())

    def _call_soon(self, callback: Callable[[], object]) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            if self._loop:
                self._loop.call_soon_threadsafe(callback)

    async def _work(self) -> None:
        buffer, self._loop = self._buffer, asyncio.get_running_loop()
        buffer.listen(lambda: self._call_soon(self._wake_all))
        # Asked of this task, because a handler can cancel its slot's task, and that is no shutdown.
        self._is_shutting_down = _this_task().cancelling
        tasks: list[asyncio.Task[None]] = []
        while not (buffer.is_closed or self._failure):
            slots = [
                HandlerSlot(number, buffer, self._calling) for number in range(len(tasks), buffer.most_slots)
            ]
            tasks += [asyncio.create_task(self._guard(slot)) for slot in slots]
            await self._change.wait()
        buffer.close()
        await asyncio.gather(*tasks)
        if self._failure:
            raise self._failure

    def _wake_all(self) -> None:
        self._change.set()
        self._change.clear()

    async def _guard(self, slot: HandlerSlot) -> None:
        """One slot's failure ends the work, but only after the others' running lines."""
        while True:
            try:
                return await self._serve(slot)
            except asyncio.CancelledError:  # A handler may have cancelled its task just as it returned.
                if self._is_shutting_down():
                    raise
            except Exception as error:
                self._failure = self._failure or error
                return self._buffer.close()

    async def _serve(self, slot: HandlerSlot) -> None:
        buffer, task, yielded_at = self._buffer, _this_task(), working_time()
        while not self._is_shutting_down():
            if self._calling.batch:
                if not (jobs := await on_a_daemon(slot.take_batch)):
                    return
            elif not (jobs := buffer.take_ready(slot.number, 1)):
                if buffer.is_closed:
                    return
                await self._change.wait()
                continue
            await self._run_jobs(slot, jobs, self._call or await self._set_up(slot, jobs))
            while task.uncancel():  # Before Python 3.13, a TaskGroup that fails leaves its cancel counted.
                pass
            if working_time() - yielded_at > _TURN_SECONDS:
                await asyncio.sleep(0)
                yielded_at = working_time()

    async def _set_up(self, slot: HandlerSlot, jobs: Sequence[Job]) -> Callable[[Any], Any]:
        """Once, since all tasks share a thread."""
        slot.jobs = jobs
        running.set((slot, jobs, math.inf))
        async with self._setting_up:
            if self._call is None and self._calling.setup and not self._failure:
                try:
                    made = self._calling.setup()
                    made = await made if inspect.iscoroutine(made) else made
                    self._call = with_setup(self._calling.handler, made)
                except (Exception, SystemExit) as error:
                    self._failure = SetupFailed(raised(error).trace)
        if self._call is None:
            slot.give_up(jobs)
            raise self._failure or AssertionError("no setup")
        return self._call

    async def _run_jobs(self, slot: HandlerSlot, jobs: Sequence[Job], call: Callable[[Any], Any]) -> None:
        is_batch, as_value = self._calling.batch, slot.wants_value(jobs[0])
        slot.jobs, began, started = jobs, time.time(), working_time()
        running.set((slot, jobs, started))
        ended: list[Ended] | Ending
        try:
            async with asyncio.timeout(None) as self._scopes[slot]:
                if (is_batch or jobs[0].delivery.has_timeout) and (timeout := shortest_timeout(jobs)):
                    self._time(slot, started + timeout)
                try:
                    value = await call(
                        [self._read(job.text) for job in jobs] if is_batch else self._read(jobs[0].text)
                    )
                finally:
                    del self._scopes[slot]
                    if timer := self._timers.pop(slot, None):
                        timer.cancel()
            ended = (
                returned_for_batch(value, len(jobs), as_value) if is_batch else [returning(as_value)(value)]
            )
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if self._is_shutting_down():
                slot.give_up(jobs)
                raise
            ended = raised(error)
        seconds = working_time() - started
        if is_batch:
            await on_a_daemon(functools.partial(slot.finish_batch, jobs, began, seconds, ended))
            return
        own = ended if isinstance(ended, Ending) else ended[0]
        if own and self._buffer.would_wait(size_of(own)):
            await self._finish_when_there_is_room(
                functools.partial(slot.finish, jobs[0], began, seconds, own), size_of(own)
            )
        else:
            slot.finish(jobs[0], began, seconds, own)

    async def _finish_when_there_is_room(self, finish: Callable[[], None], size: int) -> None:
        """One thread waits for all tasks, and never the loop, which may be the application's."""
        async with self._waiting_for_room:
            await on_a_daemon(finish) if self._buffer.would_wait(size) else finish()

    def _time(self, slot: HandlerSlot, deadline: float) -> None:
        """The loop's own clock would run on during Ctrl-Z."""
        if (left := deadline - working_time()) >= 0:
            self._timers[slot] = asyncio.get_running_loop().call_later(left, self._time, slot, deadline)
        else:
            self._cancel(slot)

    def _cancel(self, slot: HandlerSlot) -> None:
        if not (scope := self._scopes[slot]).expired():
            scope.reschedule(0)

    def interrupt(self) -> None:
        self._call_soon(self._cancel_stopped)

    def _cancel_stopped(self) -> None:
        for slot in self._scopes:
            if any(map(self._buffer.is_stopped, slot.jobs)):
                self._cancel(slot)

    def close(self) -> None:
        pass
