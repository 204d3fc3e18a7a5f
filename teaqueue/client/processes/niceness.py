"""Making `nice` count for workers.

Linux's autogroups share the CPU equally between sessions, whatever the nice values of their processes, and each
worker has a session. So the session is given the nice value too.
"""

import errno
import os
import queue
import time

from teaqueue.client.background import start_thread

_PAUSE_SECONDS = 0.02


class SessionNicer:
    """On a thread, since the kernel takes only ten such changes a second from all users but root together."""

    def __init__(self, niceness: int) -> None:
        self._niceness = niceness
        self._leaders: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        start_thread("nice", self._work, lambda _: None)

    def add(self, leader: int) -> None:
        self._leaders.put(leader)

    def close(self) -> None:
        self._leaders.put(None)

    def _work(self) -> None:
        while leader := self._leaders.get():
            while self._must_try_again(leader):
                time.sleep(_PAUSE_SECONDS)

    def _must_try_again(self, leader: int) -> bool:
        try:
            # The id may be another's by now. An open file stays with the process that it was opened for.
            with open(f"/proc/{leader}/autogroup", "wb", buffering=0) as file:
                has_ended = os.waitid(os.P_PID, leader, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                if not has_ended and os.getsid(leader) == leader:
                    os.write(file.fileno(), b"%d" % self._niceness)  # file.write would hide EAGAIN.
        except OSError as error:
            return error.errno == errno.EAGAIN
        return False
