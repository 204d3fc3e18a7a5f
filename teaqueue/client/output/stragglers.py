"""Passing on what a worker's background children print after its run is over, and after we have exited."""

import contextlib
import os
import select
import threading
import time
from collections import deque
from collections.abc import Callable

from teaqueue.client.background import start_thread
from teaqueue.client.output.outlet import Outlet
from teaqueue.client.output.tap import Tap
from teaqueue.errors import Refused
from teaqueue.net.waker import Waker

_LAST_WORDS_SECONDS = 0.1  # For a `tee` that is about to end too, so that it prints before our summary.


class Stragglers:
    """One thread looks after the taps that they still have open."""

    def __init__(self) -> None:
        self._arrivals: deque[tuple[Tap, Outlet]] = deque()
        self._taps: dict[int, tuple[Tap, Outlet]] = {}
        self._waker = Waker()
        self._leave_at: float | None = None
        self._has_ended = threading.Event()
        start_thread("stragglers", self._work, lambda _: self._has_ended.set())

    def adopt(self, tap: Tap, outlet: Outlet) -> None:
        self._arrivals.append((tap, outlet))
        self._waker.wake()

    def _work(self) -> None:
        (poller := select.poll()).register(self._waker, select.POLLIN)
        while True:
            self._waker.clear()
            leave_at = self._leave_at
            while self._arrivals:
                tap, outlet = self._arrivals.popleft()
                self._taps[tap.read_end] = tap, outlet
                poller.register(tap.read_end, select.POLLIN)
            if leave_at and not (self._taps and time.monotonic() < leave_at):
                return
            for descriptor, _ in poller.poll(leave_at and _LAST_WORDS_SECONDS * 200):
                if descriptor in self._taps:
                    tap = self._taps[descriptor][0]
                    if not _succeeds(tap.pump) or tap.has_ended:
                        poller.unregister(descriptor)
                        del self._taps[descriptor]
                        _succeeds(tap.finish)
                        tap.close()

    def leave(self) -> None:
        """A `cat` takes over each tap. Without a reader, the child would die of its next write."""
        import subprocess

        self._leave_at = time.monotonic() + _LAST_WORDS_SECONDS
        self._waker.wake()
        self._has_ended.wait()
        for tap, outlet in self._taps.values():
            _succeeds(tap.finish)
            os.set_blocking(tap.read_end, True)
            with contextlib.suppress(OSError):
                subprocess.Popen(
                    ["cat"],
                    stdin=tap.read_end,
                    stdout=outlet.descriptor,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
                    start_new_session=True,
                ).returncode = 0  # Nobody is to wait for it.
            tap.close()


def _succeeds(write: Callable[[], object]) -> bool:
    """If our output is broken, the child finds out as it would have by writing there itself."""
    try:
        write()
    except (OSError, Refused):
        return False
    return True
