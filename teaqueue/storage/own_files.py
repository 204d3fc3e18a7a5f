"""Telling which lines name the queue's own files, as they do after `find . > queue.txt`."""

import contextlib
import os

from stringzilla import contains

from teaqueue.storage.paths import Paths


class QueuesFiles:
    def __init__(self, paths: Paths, log: str) -> None:
        self._folder = os.fsencode(paths.folder)
        self._state = os.fsencode(os.path.dirname(paths.state))
        self._files = (os.fsencode(paths.queue), os.fsencode(log))
        self._names = tuple(map(os.path.basename, self._files))
        self._state_name = os.path.basename(self._state)

    def may_be_in(self, data: bytes) -> bool:
        """Much faster than a split, and seldom true."""
        return any(contains(data, name) for name in (*self._names, self._state_name))

    def include(self, text: bytes) -> bool:
        if not (text.rpartition(b"/")[2] in self._names or self._state_name in text):
            return False
        # Workers mostly run in our folder. If they would find no such file, the list was made in the queue's.
        path = text if os.path.lexists(text) else os.path.join(self._folder, text)
        with contextlib.suppress(OSError, ValueError):
            folder, name = os.path.split(path)
            path = os.path.join(os.path.realpath(folder), name)
        return path in self._files or (path + b"/").startswith(self._state + b"/")
