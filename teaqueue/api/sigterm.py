"""SIGTERM for a program that is waiting for its work, and has no handler of its own."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

End = Callable[[], object]


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class Sigterm:
    """One for the process, since several tasks may wait at once, and any of them may be the first to end."""

    def __init__(self, on_signal: Callable[[], object]) -> None:
        self.has_come = False
        self._on_signal = on_signal
        self._holders: list[End | None] = []

    def __call__(self, *_: object) -> None:
        """A second one changes nothing: a supervisor and a wrapper may each send one, and SIGKILL comes next."""
        if not self._holders:  # The last let go on another thread, which cannot put the default back.
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)
        elif not self.has_come:
            self.has_come = True
            self._on_signal()
            if None not in self._holders and (end := self._holders[-1]):
                end()

    @contextlib.contextmanager
    def handled(self, end: End | None = None) -> Iterator[bool]:
        """Gives whether it is ours to handle.

        A holder that waits looks at `has_come` afterwards. One that lets the program's own code run meanwhile
        gives a way to `end` the program, for when nobody waits.
        """
        if not (_is_main_thread() and signal.getsignal(signal.SIGTERM) in (signal.SIG_DFL, self)):
            yield False
            return
        self._holders.append(end)
        signal.signal(signal.SIGTERM, self)
        try:
            yield True
        finally:
            self._holders.remove(end)
            if not self._holders:
                if _is_main_thread() and signal.getsignal(signal.SIGTERM) is self:
                    signal.signal(signal.SIGTERM, signal.SIG_DFL)
                self.has_come = False
