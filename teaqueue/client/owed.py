"""Holding slots back while the server is far behind with their output, so that memory stays flat."""

import threading
from collections.abc import Callable

_MOST_BYTES = 4 * 1024 * 1024


class Owed:
    def __init__(self, wake_feeder: Callable[[], None]) -> None:
        self._wake_feeder = wake_feeder
        self._uncollected = self._unacknowledged = 0
        self._is_over = False
        self._room = threading.Condition()

    def would_wait(self, size: int = 0) -> bool:
        return self._uncollected + self._unacknowledged + size > _MOST_BYTES

    def add(self, size: int) -> None:
        """On a slot's thread. An addition that is lost in a race only puts the wait off until the next collection."""
        self._uncollected += size
        if self.would_wait():
            self._wake_feeder()
            with self._room:
                self._room.wait_for(lambda: self._is_over or not self.would_wait())

    def note_collection(self) -> None:
        self._unacknowledged += self._uncollected
        self._uncollected = 0

    def set_unacknowledged(self, size: int) -> None:
        with self._room:
            self._unacknowledged = size
            self._room.notify_all()

    def end(self) -> None:
        with self._room:
            self._is_over = True
            self._room.notify_all()
