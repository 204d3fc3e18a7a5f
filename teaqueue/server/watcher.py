"""Hints that the queue file has changed. The engine also looks for itself, so a missed one only costs time."""

import contextlib
import os
import threading
from collections.abc import Callable

from teaqueue import system
from teaqueue.net.waker import Waker, wait_until_readable
from teaqueue.storage.disk import Disk, Stamp

_PAUSE_SECONDS = 0.02
# Closing a watch takes the kernel a while, which a run of under a second is spared.
_LOOKS_BEFORE_EVENTS = 50
_EVENT_BYTES = 256 * 1024


class Watcher:
    def __init__(self, path: str, changed: Callable[[], None]) -> None:
        self._path = path
        self._changed = changed
        self._seen: Stamp | None = None
        self._stopped = threading.Event()
        self._waker = Waker()

    def stop(self) -> None:
        self._stopped.set()
        self._waker.wake()

    def run(self) -> None:
        if not all(self._look() for _ in range(_LOOKS_BEFORE_EVENTS)):
            return
        # The folders, because a watch on the file itself ends when an editor renames it.
        places = [os.path.split(path) for path in {self._path, os.path.realpath(self._path)}]
        if (events := system.folder_events(folder for folder, _ in places)) is None:
            while self._look():
                pass
            return
        try:
            # In an event, a name follows the high byte of its length, and is padded with zeros.
            self._listen(events, [b"\0%s\0" % os.fsencode(name) for _, name in places])
        finally:
            os.close(events)

    def _listen(self, events: int, names: list[bytes]) -> None:
        """Workers may write much in the same folder, so the events are searched and not parsed."""
        is_named = False
        while self._look(is_named) and events in wait_until_readable([events, self._waker.fileno()]):
            data = os.read(events, _EVENT_BYTES)
            is_named = any(name in data for name in names)

    def _look(self, has_changed: bool = False) -> bool:
        """Pass on a change, then pause. Returns whether to go on."""
        with contextlib.suppress(OSError):
            before, self._seen = self._seen, Disk().stamp(self._path)
            if has_changed or before != self._seen:
                self._changed()
        return not self._stopped.wait(_PAUSE_SECONDS)
