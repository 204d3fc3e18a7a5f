"""Signals, limits and threads, for the commands that keep running."""

import contextlib
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from teaqueue.cli.shared import exit_codes
from teaqueue.cli.shared.output import tell
from teaqueue.client.shortage import shortage_behind

_DESCRIPTORS = 16384  # For a thousand clients, or a few thousand slots.


def prepare_to_keep_running() -> None:
    raise_descriptor_limit()
    _exit_if_a_thread_starves()


def raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _DESCRIPTORS:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (_DESCRIPTORS if hard < 0 else min(hard, _DESCRIPTORS), hard)
            )


def _exit_if_a_thread_starves() -> None:
    """The other threads would wait for ever for one that a shortage has ended. Exiting is as safe as a kill."""

    def exit_or(usual: Callable[[Any], object]) -> Callable[[Any], None]:
        def hook(failure: Any) -> None:
            if reason := shortage_behind(failure.exc_value):
                try:
                    tell(reason)
                finally:
                    os._exit(exit_codes.REFUSED)
            usual(failure)

        return hook

    threading.excepthook = exit_or(threading.excepthook)
    sys.unraisablehook = exit_or(sys.unraisablehook)  # For a thread that fails before it has begun to run.


def on_stop_signals(handler: Callable[[int], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda received, _: handler(received))
