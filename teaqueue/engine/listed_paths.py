"""Which paths the lines of a queue name, so that --out replaces no line's input."""

import contextlib
import os
from collections import defaultdict

from xxhash import xxh3_64_digest

from teaqueue.core.lines import text_of
from teaqueue.storage.blocks import key_batches
from teaqueue.storage.disk import Disk, Stamp


class ListedPaths:
    """It never forgets one, since a line that is done and has left the file was an input all the same."""

    def __init__(self, disk: Disk, queue: str) -> None:
        self._disk = disk
        self._queue = queue
        self._digests = defaultdict[bytes, bytearray](bytearray)  # By their first two bytes.
        self._seen: Stamp | None = None

    def __contains__(self, path: str) -> bool:
        with contextlib.suppress(OSError):
            self._catch_up()
        digest = xxh3_64_digest(path.encode(errors="surrogateescape"))
        return digest in self._digests.get(digest[:2], b"")

    def _catch_up(self) -> None:
        if (seen := self._seen) == self._disk.stamp(self._queue):
            return
        self._seen = stamp = (reader := self._disk.open(self._queue)).stamp()
        start = seen.size if seen and stamp.same_file(seen) and stamp.size > seen.size else 0
        for keys in key_batches(reader, start, stamp.size, trim=False):
            for digest in map(xxh3_64_digest, map(os.path.normpath, map(text_of, keys))):
                if digest not in (bucket := self._digests[digest[:2]]):
                    bucket += digest
