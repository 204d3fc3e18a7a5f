"""How asyncio waits for calls that block."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from teaqueue.client.shortage import explaining_shortages
from teaqueue.core.kinds import Duration, seconds_of
from teaqueue.errors import TimedOut

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
SLICE_SECONDS = 0.25


async def in_thread(
    call: Callable[Arguments, Value], /, *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Value:
    with explaining_shortages():
        return await asyncio.to_thread(call, *args, **kwargs)


async def on_thread(threads: Executor, call: Callable[[], Value]) -> Value:
    """For a call that waits. It must not take one of the few threads of the loop's own pool."""
    with explaining_shortages():
        return await asyncio.get_running_loop().run_in_executor(threads, call)


async def in_slices(wait: Callable[[float], Value], timeout: Duration | None) -> Value:
    """Wait in short slices, so that the thread ends soon after the task is cancelled."""
    clock, thread = asyncio.get_running_loop().time, ThreadPoolExecutor(1)
    deadline = clock() + (float("inf") if timeout is None else seconds_of(timeout))
    try:
        while (left := deadline - clock()) > SLICE_SECONDS:
            with contextlib.suppress(TimedOut):
                return await on_thread(thread, lambda: wait(SLICE_SECONDS))
        return await on_thread(thread, lambda: wait(max(0.0, left)))
    finally:
        thread.shutdown(wait=False)
