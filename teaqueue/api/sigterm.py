"""SIGTERM for a program that is waiting for its work, and has no handler of its own."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator


class Sigterm:
    """One for the process, since several tasks may wait at once, and any of them may be the first to end."""

    def __init__(self, on_signal: Callable[[], object]) -> None:
        self.has_come = False
        self._on_signal = on_signal
        self._waiters = 0

    def __call__(self, *_: object) -> None:
        """A second one changes nothing: a supervisor and a wrapper may each send one, and SIGKILL comes next."""
        self.has_come = True
        self._on_signal()

    @contextlib.contextmanager
    def handled(self) -> Iterator[bool]:
        """Gives whether it is ours to handle."""
        is_main = threading.current_thread() is threading.main_thread()
        if not (is_main and signal.getsignal(signal.SIGTERM) in (signal.SIG_DFL, self)):
            yield False
            return
        self._waiters += 1
        signal.signal(signal.SIGTERM, self)
        try:
            yield True
        finally:
            self._waiters -= 1
            if not self._waiters:
                if signal.getsignal(signal.SIGTERM) is self:
                    signal.signal(signal.SIGTERM, signal.SIG_DFL)
                self.has_come = False
