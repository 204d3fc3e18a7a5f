"""`work`, `start` and `map` for asyncio."""

from __future__ import annotations

import asyncio
import contextlib
import sys
import threading
from collections.abc import AsyncGenerator, AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Self

from teaqueue.api.async_waiting import SLICE_SECONDS, in_slices, in_thread, on_thread
from teaqueue.api.totals import Counts
from teaqueue.api.working import Work, sigterm, stop_all_work, unless_terminated
from teaqueue.client.handlers.blocking import on_a_daemon
from teaqueue.client.suspension import following_ctrl_z
from teaqueue.core.kinds import Duration
from teaqueue.errors import TimedOut

if TYPE_CHECKING:
    from teaqueue.api.mapping.run import MapRun


@contextlib.asynccontextmanager
async def _heeding_sigterm(work: Work) -> AsyncIterator[None]:
    """Ctrl-C needs nothing: asyncio makes a cancel of it."""
    with sigterm.handled() as is_ours, following_ctrl_z():
        with unless_terminated(is_ours):
            yield
        if is_ours and sigterm.has_come:
            await on_a_daemon(stop_all_work)
            raise work.exit_after_sigterm()


@contextlib.asynccontextmanager
async def _begun(work: Work, beginning: asyncio.Future[Any]) -> AsyncIterator[None]:
    """A cancel interrupts the running lines and hands them back. The thread that begins cannot be cancelled."""
    try:
        await asyncio.shield(beginning)
        yield
    except asyncio.CancelledError:
        await asyncio.wait([beginning])
        await in_thread(work.stop, 0)
        raise


class AsyncWork:
    def __init__(self, work: Work) -> None:
        self._work = work

    @classmethod
    async def start(cls, work: Work) -> Self:
        async with _begun(work, asyncio.create_task(in_thread(work.begin, is_unattended=True))):
            return cls(work)

    @classmethod
    async def run(cls, work: Work) -> Counts:
        async with _heeding_sigterm(work), _begun(work, asyncio.create_task(in_thread(work.begin))):
            return await cls(work).wait()

    @property
    def counts(self) -> Counts:
        return self._work.counts

    async def stop(self, timeout: Duration | None = None) -> bool:
        return await on_a_daemon(lambda: self._work.stop(timeout))

    async def wait(self, timeout: Duration | None = None) -> Counts:
        async with _heeding_sigterm(self._work):
            return await in_slices(self._work.wait, timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()


async def in_order(run: MapRun) -> AsyncGenerator[Any, None]:
    thread = ThreadPoolExecutor(1)  # One, so that the end comes after a wait that was cancelled.
    loop = asyncio.get_running_loop()

    def stop_and_exit() -> None:
        """For a SIGTERM in the body of the caller's loop. Handlers on this loop must finish first."""
        stop_all_work()
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(sys.exit, run.work.exit_after_sigterm().code)

    with sigterm.handled(threading.Thread(target=stop_and_exit, name="teaqueue exit", daemon=True).start):
        try:
            async with _begun(run.work, asyncio.create_task(on_thread(thread, run.begin))):
                run.show_bar()
                while results := await _next_results(run, thread):
                    for result in results:
                        yield result
        finally:
            ending = thread.submit(run.end)
            thread.shutdown(wait=False)
            await asyncio.shield(asyncio.wrap_future(ending))


async def _next_results(run: MapRun, thread: ThreadPoolExecutor) -> list[Any]:
    async with _heeding_sigterm(run.work):
        while True:
            with contextlib.suppress(TimedOut):
                return await on_thread(thread, lambda: run.await_results(SLICE_SECONDS))
