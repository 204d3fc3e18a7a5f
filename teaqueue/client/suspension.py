"""Ctrl-Z. Workers have sessions of their own, which the terminal does not reach, so the client stops them."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

# What to do for as long as this process is stopped. The first is entered first.
Pause = Callable[[], AbstractContextManager[object]]
pauses: list[Pause] = []

# The seconds spent stopped so far, and during a stop, the time that stands still. One value, for other threads.
_clock: tuple[float, float | None] = (0.0, None)


def working_time() -> float:
    """A monotonic clock that stands still during Ctrl-Z. Time a worker with it."""
    while True:
        lost, frozen = before = _clock
        now = time.monotonic() - lost if frozen is None else frozen
        if _clock is before:  # Or the stop came between the two readings.
            return now


@contextlib.contextmanager
def following_ctrl_z(pause: Pause | None = None) -> Iterator[None]:
    """These may nest. Off the main thread, or where the program has its own use for the signal, it does nothing."""
    with contextlib.ExitStack() as undo:
        if pause:
            pauses.append(pause)
            undo.callback(pauses.remove, pause)
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTSTP) == signal.SIG_DFL:
            signal.signal(signal.SIGTSTP, _suspend)
            undo.callback(signal.signal, signal.SIGTSTP, signal.SIG_DFL)
        yield


def _suspend(*_: object) -> None:
    global _clock
    lost, frozen = _clock
    if frozen is not None:  # A second Ctrl-Z, while we are seeing to the first.
        return
    _clock = (lost, frozen := working_time())
    try:
        with contextlib.ExitStack() as resume:
            for pause in list(pauses):
                resume.enter_context(pause())
            _stop_this_process()
    finally:
        _clock = (time.monotonic() - frozen, None)


def _stop_this_process() -> None:
    """Returns when it is continued."""
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        signal.raise_signal(signal.SIGSTOP)  # No key sent it, so whoever did can also send SIGCONT.
        return
    # The system discards this one if no shell is there to continue us, as under `ssh -t` or `docker run -it`.
    signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    try:
        signal.raise_signal(signal.SIGTSTP)
    finally:
        signal.signal(signal.SIGTSTP, _suspend)
