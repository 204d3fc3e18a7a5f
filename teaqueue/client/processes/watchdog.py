"""Ends a client's workers when the client is killed, and has them follow its Ctrl-Z and its `nice`.

The watchdog is a shell that waits on a pipe from the client. If that closes without a goodbye, it runs
this module, which finds the workers' sessions in a table that the client has kept in shared memory.
"""

import contextlib
import mmap
import os
import sys
import time
from collections.abc import Iterator

from teaqueue import system
from teaqueue.client import suspension
from teaqueue.client.processes import sessions
from teaqueue.client.processes.posix_spawn import prepare_environment, spawn
from teaqueue.client.shortage import process_shortage
from teaqueue.errors import Refused, explain

# Holds the watchdog's tag in each worker's environment, to tell our processes from others with a reused id.
TAG_VARIABLE = "TEAQUEUE_CLIENT"
_PIDS = 1 << 22
# The table has a bit for each session that a worker has ever led, then a cell with each slot's running worker.
_BITMAP_BYTES = _PIDS // 8
_STARTING = -1
_FEWEST_CELLS = 4096  # As many slots as `teaqueue jobs` can ask for later.
_START_SECONDS = 2.0
# Named through the environment, so that `pkill -f teaqueue` does not take the watchdog too.
_SCRIPT = b'read word || exec "$PYTHON" -P -m "$MODULE"'


class Watchdog:
    def __init__(self, slots: int) -> None:
        self.tag = os.urandom(8).hex()
        with open(system.nameless_file(_BITMAP_BYTES + 4 * max(slots, _FEWEST_CELLS)), "r+b") as file:
            self._table = mmap.mmap(file.fileno(), 0)
            self._cells = memoryview(self._table)[_BITMAP_BYTES:].cast("i")
            read_end, self._pipe = os.pipe()
            variables = {"PYTHON": sys.executable, "MODULE": __name__, "WATCHED": self.tag}
            own = {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}
            environment = prepare_environment({**os.environb, **own})
            self._pid = spawn(
                "/bin/sh", [b"sh", b"-c", _SCRIPT], environment, [read_end, file.fileno(), file.fileno()]
            )
            os.close(read_end)
        self._nicer = None
        if (niceness := os.getpriority(os.PRIO_PROCESS, 0)) and os.path.exists("/proc/self/autogroup"):
            from teaqueue.client.processes.niceness import SessionNicer

            self._nicer = SessionNicer(niceness)
        self._is_stopping = False  # No worker may start, or it would be missed.
        suspension.pauses.append(self._workers_stopped)

    def starting(self, slot: int) -> None:
        self._cells[slot] = _STARTING
        while self._is_stopping:
            self._cells[slot] = 0
            time.sleep(0.01)
            self._cells[slot] = _STARTING

    def started(self, slot: int, pid: int) -> None:
        self._cells[slot] = pid
        self._table[pid % _PIDS >> 3] |= 1 << (pid & 7)
        if self._nicer:
            self._nicer.add(pid)

    def ended(self, slot: int) -> None:
        self._cells[slot] = 0

    @contextlib.contextmanager
    def _workers_stopped(self) -> Iterator[None]:
        self._is_stopping = True
        try:
            deadline = time.monotonic() + _START_SECONDS
            while _STARTING in (leaders := set(self._cells) - {0}) and time.monotonic() < deadline:
                time.sleep(0.001)
            with sessions.stopped(lambda _, session: session in leaders):
                yield
        finally:
            self._is_stopping = False

    def dismiss(self) -> None:
        suspension.pauses.remove(self._workers_stopped)
        if self._nicer:
            self._nicer.close()
        with contextlib.suppress(OSError):
            if not any(self._cells):
                os.write(self._pipe, b"bye\n")
        os.close(self._pipe)
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self._pid, 0)


def start_watchdog(slots: int) -> Watchdog:
    try:
        return Watchdog(slots)
    except OSError as error:
        raise process_shortage(error) or Refused(
            f"cannot prepare to run workers ({explain(error)}). Point TMPDIR at a folder with room."
        ) from None


def _end_workers(table: bytes, tag: str) -> None:
    import psutil

    cells, died_at = set(memoryview(table)[_BITMAP_BYTES:].cast("i")) - {0}, time.time()

    def is_worker(pid: int, session: int) -> bool:
        if session in cells:
            return True
        was_led_by_worker = table[session % _PIDS >> 3] >> (session & 7) & 1
        # The client may have died between starting a worker and noting its id.
        is_unnoted = _STARTING in cells and pid == session and psutil.Process(pid).create_time() > died_at - 3
        if (was_led_by_worker or is_unnoted) and psutil.Process(pid).environ().get(TAG_VARIABLE) == tag:
            cells.add(session)
        return session in cells

    sessions.end(is_worker, grace=0)


if __name__ == "__main__":
    _end_workers(os.pread(1, os.fstat(1).st_size, 0), os.environ["WATCHED"])
