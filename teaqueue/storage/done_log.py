"""done.txt."""

import contextlib
from collections.abc import Iterator

from teaqueue.storage.blocks import key_batches
from teaqueue.storage.disk import Disk
from teaqueue.storage.synced_log import SyncedLog


class DoneLog(SyncedLog):
    def __init__(self, disk: Disk, path: str, trim: bool) -> None:
        super().__init__(disk, path)
        self._trim = trim

    def entries(self, start: int, stop: int) -> Iterator[list[bytes]]:
        with contextlib.suppress(FileNotFoundError):
            yield from key_batches(self._disk.open(self.path), start, stop, self._trim)

    def empty(self) -> None:
        self._disk.truncate(self.path, 0)
