"""Awaiting a call that blocks."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from teaqueue.client.shortage import explaining_shortages

Value = TypeVar("Value")


async def on_a_daemon(call: Callable[[], Value]) -> Value:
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
