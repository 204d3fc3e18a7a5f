"""Hints that the queue file has changed. The engine also looks for itself, so a missed one only costs time."""

import contextlib
import os
import threading
from collections.abc import Callable

from teaqueue.storage.disk import Disk

_POLL_SECONDS = 0.02
_POLLS_BEFORE_WATCHING = 50  # A run that is over in a second never pays for importing watchfiles.


def watch(path: str, changed: Callable[[], None], stop: threading.Event) -> None:
    _poll(path, changed, stop, _POLLS_BEFORE_WATCHING)
    if not stop.is_set():
        # A file name that is not UTF-8 ends the watcher, and so does a used-up inotify limit.
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            _listen(path, changed, stop)
    while not stop.is_set():
        _poll(path, changed, stop, 1000)


def _poll(path: str, changed: Callable[[], None], stop: threading.Event, times: int) -> None:
    disk, seen = Disk(), None
    for _ in range(times):
        with contextlib.suppress(OSError):
            if seen != (seen := disk.stamp(path)):
                changed()
        if stop.wait(_POLL_SECONDS):
            return


def _listen(path: str, changed: Callable[[], None], stop: threading.Event) -> None:
    import watchfiles

    names = {path, os.path.realpath(path)}

    def on_change(_: object, name: str) -> bool:
        if name in names:
            changed()
        return False  # watchfiles logs each change that passes, which a library must not cause.

    # The folder, because a watch on the file itself ends when an editor renames it.
    folders = {os.path.dirname(name) for name in names}
    changed()
    for _ in watchfiles.watch(
        *folders, watch_filter=on_change, recursive=False, step=20, debounce=20, stop_event=stop
    ):
        pass
