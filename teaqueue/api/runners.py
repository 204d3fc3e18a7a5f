"""Choosing what runs a handler: threads, tasks or processes."""

from __future__ import annotations

import contextlib
import inspect
from typing import TYPE_CHECKING

from teaqueue.client.handlers.calling import Calling
from teaqueue.client.handlers.parcels import refuse_while_importing_main
from teaqueue.client.handlers.threads import ThreadRunner
from teaqueue.client.runner import Runner
from teaqueue.errors import Refused

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from teaqueue.client.slot_values import SlotValues


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _can_be_called(function: object, arguments: int) -> bool:
    if (
        not callable(function)
        or inspect.isgeneratorfunction(function)
        or inspect.isasyncgenfunction(function)
    ):
        return False
    try:
        with contextlib.suppress(ValueError):  # Some built-in functions have no signature.
            inspect.signature(function).bind(*[""] * arguments)
    except TypeError:
        return False
    return True


def _check(calling: Calling) -> None:
    handler, setup = calling.handler, calling.setup
    if setup and not _can_be_called(setup, 0):
        raise Refused("setup is a function that takes nothing, and returns what the handler needs.")
    if not _can_be_called(handler, 2 if setup else 1):
        takes = ("a list of lines" if calling.batch else "the line") + (
            " and, as a second argument, the value of setup," if setup else ""
        )
        name = getattr(handler, "__qualname__", None) or f"{handler!r:.40}"
        raise Refused(
            f"{name} cannot be the handler: a handler is a function that takes {takes} "
            "and does its work before it returns."
        )
    if setup and is_async(setup) and not is_async(handler):
        raise Refused("an async setup needs an async handler, on whose loop it runs.")


def runner_for(
    calling: Calling, in_processes: bool, values: SlotValues | None, loop: AbstractEventLoop | None = None
) -> Runner:
    refuse_while_importing_main()
    _check(calling)
    if in_processes:
        from teaqueue.client.handlers.processes import ProcessHandlerRunner

        if is_async(calling.handler):
            raise Refused("processes=True is for plain functions. An async handler runs on an event loop.")
        return ProcessHandlerRunner(calling, values)
    if values:
        raise Refused(
            f"threads and tasks share one environment, so they cannot each have their own {values.name}. "
            "Run a plain function in processes, or go by teaqueue.current().slot."
        )
    if is_async(calling.handler):
        from teaqueue.client.handlers.tasks import AsyncRunner

        return AsyncRunner(calling, loop)
    return ThreadRunner(calling)
