"""Hints that the queue file has changed. The engine also looks for itself, so a missed one only costs time."""

import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable

from teaqueue.storage.disk import Disk, Stamp

_PAUSE_SECONDS = 0.02
_LOOKS_BEFORE_EVENTS = 50  # A run of under a second is spared the import of watchfiles.
_STEP_MILLISECONDS = 10
# Then we look for a change that had no event, such as one made before the watch began.
_SILENT_MILLISECONDS = 1000
# A file that is written all the time, as by `> out`, wakes the watch for each write. Then looking is cheaper.
_NOISY_STEPS, _LOOKS_AFTER_NOISE = 20, 250


class Watcher:
    def __init__(self, disk: Disk, path: str, changed: Callable[[], None]) -> None:
        self._disk = disk
        self._path = path
        self._changed = changed
        self._seen: Stamp | None = None
        self._stopped = threading.Event()

    def stop(self) -> None:
        self._stopped.set()

    def run(self) -> None:
        if not all(self._look() for _ in range(_LOOKS_BEFORE_EVENTS)):
            return
        # The limit on watches may be used up, or the folder may have a name in it that is not UTF-8.
        with contextlib.suppress(OSError, RuntimeError, ValueError, ImportError, MemoryError):
            while self._look():
                if self._listen(self._disk.current(self._path)):
                    all(self._look() for _ in range(_LOOKS_AFTER_NOISE))
        while self._look():
            pass

    def _listen(self, path: str) -> bool:
        """Until we are stopped, or the folder is renamed or noisy. Returns whether it is noisy."""
        from watchfiles import watch

        paths, steps = {path, os.path.realpath(path)}, deque[float](maxlen=_NOISY_STEPS)

        def hint(_: object, changed_path: str) -> bool:
            if changed_path in paths:
                self._changed()
            if not steps or time.monotonic() - steps[-1] > _STEP_MILLISECONDS / 1000:
                steps.append(time.monotonic())
            return False  # watchfiles would log each change that passes, to the log of the user's program.

        def is_noisy() -> bool:
            return len(steps) == _NOISY_STEPS and steps[-1] - steps[0] < 1

        class Over:
            is_set = staticmethod(
                lambda: self._stopped.is_set() or is_noisy() or self._disk.current(self._path) != path
            )

        # The folders, because a watch on the file itself ends when an editor renames it.
        for _ in watch(
            *set(map(os.path.dirname, paths)),
            watch_filter=hint,
            debounce=2 * _STEP_MILLISECONDS,
            step=_STEP_MILLISECONDS,
            stop_event=Over(),
            rust_timeout=_SILENT_MILLISECONDS,
            yield_on_timeout=True,
            force_polling=False,
            recursive=False,
        ):
            self._compare()
        return is_noisy()

    def _compare(self) -> None:
        with contextlib.suppress(OSError):
            before, self._seen = self._seen, self._disk.stamp(self._path)
            if before != self._seen:
                self._changed()

    def _look(self) -> bool:
        """Pass on a change, then pause. Returns whether to go on."""
        self._compare()
        return not self._stopped.wait(_PAUSE_SECONDS)
