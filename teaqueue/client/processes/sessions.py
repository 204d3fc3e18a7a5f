"""Stopping or ending everything in a worker's session. Its process group is not enough: children make their own."""

import contextlib
import os
import signal
import time
from collections.abc import Callable, Iterator

from teaqueue.client.suspension import working_time

KILL_AFTER_SECONDS = 5.0
_GIVE_UP_SECONDS = 10.0  # A process in uninterruptible sleep does not die even of KILL.
_MOST_SWEEPS = 20  # A process that we may not signal, as under sudo, can go on starting others.


def living(is_wanted: Callable[[int, int], bool]) -> Iterator[int]:
    """The processes for whose id and session `is_wanted` holds."""
    import psutil

    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if (
                pid
                and is_wanted(pid, os.getsid(pid))
                and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
            ):
                yield pid


def _send(pids: list[int], *numbers: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            for number in numbers:
                os.kill(pid, number)


def end(is_wanted: Callable[[int, int], bool], grace: float) -> None:
    """TERM, then KILL after `grace`. Returns when all are gone."""
    started = working_time()
    if grace:
        _send(list(living(is_wanted)), signal.SIGTERM, signal.SIGCONT)
    while (pids := list(living(is_wanted))) and (
        waited := working_time() - started
    ) < grace + _GIVE_UP_SECONDS:
        if waited >= grace:
            _send(pids, signal.SIGKILL)
        time.sleep(min(0.1, 0.005 + waited / 4))


@contextlib.contextmanager
def stopped(is_wanted: Callable[[int, int], bool]) -> Iterator[None]:
    """With SIGSTOP, since the system discards a SIGTSTP for a group that no shell looks after."""
    pids: set[int] = set()
    try:
        for _ in range(_MOST_SWEEPS):  # One may have started another just before it was stopped.
            if not (found := set(living(is_wanted)) - pids):
                break
            pids |= found
            _send(list(found), signal.SIGSTOP)
        yield
    finally:
        _send(list(living(is_wanted)), signal.SIGCONT)


def end_session(leader: int) -> None:
    end(lambda _, session: session == leader, KILL_AFTER_SECONDS)
