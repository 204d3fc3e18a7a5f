"""Choosing what runs a handler: threads, tasks or processes."""

from __future__ import annotations

import contextlib
import inspect
from typing import TYPE_CHECKING

from teaqueue.api.work_options import WorkOptions
from teaqueue.client.handlers.calling import Handler
from teaqueue.client.handlers.threads import ThreadRunner
from teaqueue.client.runner import Runner
from teaqueue.errors import Refused

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


def _takes_a_line(handler: Handler) -> bool:
    try:
        with contextlib.suppress(ValueError):  # Some built-in functions have no signature.
            inspect.signature(handler).bind("")
    except TypeError:
        return False
    return True


def runner_for(handler: Handler, options: WorkOptions, loop: AbstractEventLoop | None) -> Runner:
    if (
        not _takes_a_line(handler)
        or inspect.isgeneratorfunction(handler)
        or inspect.isasyncgenfunction(handler)
    ):
        raise Refused("a handler is a function that takes the line and does its work before it returns.")
    if inspect.iscoroutinefunction(handler) or inspect.iscoroutinefunction(type(handler).__call__):
        from teaqueue.client.handlers.tasks import AsyncRunner

        if options.processes:
            raise Refused("processes=True is for plain functions. An async handler runs on an event loop.")
        return AsyncRunner(handler, options.json, loop)
    if options.processes:
        from teaqueue.client.handlers.processes import ProcessHandlerRunner

        return ProcessHandlerRunner(handler, options.json)
    return ThreadRunner(handler, options.json)
