"""The status of each queue, asked for no more often than is cheap, however many pages are open."""

import threading
import time

from teaqueue.api.queue import Queue
from teaqueue.errors import TeaqueueError
from teaqueue.protocol.status import Status

_FRESH_SECONDS = 0.5


class Watched:
    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self._lock = threading.Lock()
        self._answer: Status | str = ""
        self._good_until = 0.0

    def status(self) -> Status | str:
        """Text if it could not be had."""
        with self._lock:
            if (asked := time.monotonic()) >= self._good_until:
                try:
                    self._answer = self.queue.status()
                except TeaqueueError as error:
                    self._answer = str(error)
                now = time.monotonic()
                self._good_until = now + min(5.0, max(_FRESH_SECONDS, 10 * (now - asked)))
            return self._answer

    def changed(self) -> None:
        self._good_until = 0.0
