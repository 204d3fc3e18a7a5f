"""The runner for `async def` handlers: a task for each slot."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence

from teaqueue.client.handlers.threads import Handler, output_of, reader, report, running, traceback_of
from teaqueue.client.tray import Job, Tray

_TURN_SECONDS = 0.005  # A handler that never really waits must still let the loop's other tasks run.


def _this_task() -> asyncio.Task[object]:
    task = asyncio.current_task()
    assert task
    return task


class AsyncRunner:
    def __init__(self, handler: Handler, as_json: bool, loop: asyncio.AbstractEventLoop | None) -> None:
        """Handlers run on `loop`, or on a loop of their own."""
        self._handler = handler
        self._read = reader(as_json)
        self._loop = loop
        self._scopes: dict[int, tuple[Job, asyncio.Timeout]] = {}

    def threads(self, tray: Tray, variables: dict[str, str]) -> Sequence[Callable[[], None]]:
        self._tray = tray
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
        self._tray.listeners.append(lambda: self._call_soon(arrival.set))
        is_shutting_down = _this_task().cancelling  # A slot's own task is also cancelled by what handlers do.
        slots = range(self._tray.most_slots)
        await asyncio.gather(*(self._slot(slot, arrival, is_shutting_down) for slot in slots))

    async def _slot(self, slot: int, arrival: asyncio.Event, is_shutting_down: Callable[[], int]) -> None:
        tray, task, yielded_at = self._tray, _this_task(), time.time()
        while not (tray.is_closed or is_shutting_down()):
            if not (jobs := tray.take_many(slot, 1, wait=False)):
                arrival.clear()
                await arrival.wait()
                continue
            running.set((job := jobs[0], tray, began := time.time()))
            try:
                async with asyncio.timeout(job[0].detail(job[1]).timeout or None) as scope:
                    self._scopes[slot] = (job, scope)
                    try:
                        output = output_of(await self._handler(self._read(job[2])))
                    finally:
                        del self._scopes[slot]
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                if is_shutting_down():
                    tray.hand_back(jobs)
                    raise
                report(tray, job, began, trace=traceback_of(error))
            else:
                report(tray, job, began, output)
            while task.uncancel():  # Before Python 3.13, a TaskGroup that fails leaves its cancel counted.
                pass
            if abs(began - yielded_at) > _TURN_SECONDS:
                await asyncio.sleep(0)
                yielded_at = time.time()

    def interrupt(self) -> None:
        self._call_soon(self._cancel_stopped)

    def _cancel_stopped(self) -> None:
        for job, scope in self._scopes.values():
            if self._tray.is_stopped(job) and not scope.expired():
                scope.reschedule(0)

    def close(self) -> None:
        pass
