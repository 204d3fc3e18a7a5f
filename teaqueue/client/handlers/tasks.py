"""The runner for `async def` handlers: a task for each slot."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.handlers.attempt import running
from teaqueue.client.handlers.calling import Handler, finish_call, output_of, reader, traceback_of
from teaqueue.client.jobs import Job
from teaqueue.client.runner import JoinedQueue

_TURN_SECONDS = 0.005  # A handler that never really waits must still let the loop's other tasks run.


def _this_task() -> asyncio.Task[object]:
    task = asyncio.current_task()
    assert task
    return task


class AsyncRunner:
    def __init__(self, handler: Handler, as_json: bool, loop: asyncio.AbstractEventLoop | None) -> None:
        """Handlers run on `loop`, or on a loop of their own."""
        self._handler = handler
        self._as_json = as_json
        self._loop = loop
        self._scopes: dict[int, tuple[Job, asyncio.Timeout]] = {}

    def threads(self, buffer: JobBuffer, queue: JoinedQueue) -> Sequence[Callable[[], None]]:
        self._buffer = buffer
        self._read = reader(self._as_json, queue.layout)
        return [self._run]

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
        self._loop, arrival = asyncio.get_running_loop(), asyncio.Event()
        self._buffer.listen(lambda: self._call_soon(arrival.set))
        # Asked of this task, because a handler can cancel its slot's task, and that is no shutdown.
        is_shutting_down = _this_task().cancelling
        slots = range(self._buffer.most_slots)
        await asyncio.gather(*(self._slot(slot, arrival, is_shutting_down) for slot in slots))

    async def _slot(self, slot: int, arrival: asyncio.Event, is_shutting_down: Callable[[], int]) -> None:
        buffer, task, yielded_at = self._buffer, _this_task(), time.time()
        while not (buffer.is_closed or is_shutting_down()):
            if not (jobs := buffer.take_ready(slot, 1)):
                arrival.clear()
                await arrival.wait()
                continue
            running.set((job := jobs[0], buffer, began := time.time()))
            try:
                async with asyncio.timeout(job.detail.timeout or None) as scope:
                    self._scopes[slot] = (job, scope)
                    try:
                        output = output_of(await self._handler(self._read(job.text)))
                    finally:
                        del self._scopes[slot]
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                if is_shutting_down():
                    buffer.hand_back(jobs)
                    raise
                finish_call(buffer, job, began, trace=traceback_of(error))
            else:
                finish_call(buffer, job, began, output)
            while task.uncancel():  # Before Python 3.13, a TaskGroup that fails leaves its cancel counted.
                pass
            if abs(began - yielded_at) > _TURN_SECONDS:
                await asyncio.sleep(0)
                yielded_at = time.time()

    def interrupt(self) -> None:
        self._call_soon(self._cancel_stopped)

    def _cancel_stopped(self) -> None:
        for job, scope in self._scopes.values():
            if self._buffer.is_stopped(job) and not scope.expired():
                scope.reschedule(0)

    def close(self) -> None:
        pass
