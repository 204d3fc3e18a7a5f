"""Which line each file of --out belongs to, over all clients and until the queue is drained."""

import contextlib
import json
import os
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable

from xxhash import xxh3_64_intdigest

from teaqueue.core.text import printable
from teaqueue.engine.listed_paths import ListedPaths
from teaqueue.protocol.claims import INPUT, OWN_FILE, Claim, Claimed
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths
from teaqueue.storage.text_log import TextLog

_SHOWN = 200
_LONGEST_ROW = 4096
_ENTRY = struct.Struct("<QQQ")  # The digests of the file and of its line, and the offset of their row.
_BUCKETS = 1 << 14


def _digest(*parts: str | None) -> int:
    return xxh3_64_intdigest(json.dumps(parts).encode())


class Claims:
    """The rows are on disk, so that a line which failed for a clash does not win at the next start."""

    def __init__(self, disk: Disk, paths: Paths, logs: Callable[[], Iterable[str]]) -> None:
        """`logs` gives the files that the server writes besides the queue's usual ones."""
        self._disk = disk
        self._paths = paths
        self._logs = logs
        self._listed = ListedPaths(disk, paths.queue)
        self._log = TextLog(disk, paths.in_state("claims"))
        # A dict of them would take five times the room.
        self._entries = defaultdict[int, bytearray](bytearray)
        self._inherited_bytes = 0
        with contextlib.suppress(OSError):
            self._load()

    def _load(self) -> None:
        self._inherited_bytes = self._log.size()
        for offset, rows in self._log.runs():
            for row in rows.split(b"\n"):
                with contextlib.suppress(ValueError, struct.error):  # A crash has torn it.
                    file, line, _ = row.split(b" ", 2)
                    self._note(int(file, 16), int(line, 16), offset)
                offset += len(row) + 1

    def _note(self, file: int, line: int, offset: int) -> None:
        self._entries[file % _BUCKETS] += _ENTRY.pack(file, line, offset)

    def claim(self, request: Claim) -> Claimed:
        if self._is_own(request.path):
            return Claimed(use=OWN_FILE)
        file, line = _digest(request.file), _digest(request.line, request.id)
        entries = self._entries[file % _BUCKETS]
        if (place := entries.rfind(file.to_bytes(8, "little"))) >= 0:
            _, owner, offset = _ENTRY.unpack_from(entries, place)
            # A line that has left no file since the last start may well have been deleted in favour of this one.
            if offset >= self._inherited_bytes or request.exists:
                return Claimed(earlier=None if owner == line else self._line_at(offset))
        if request.exists and (request.file in self._listed or request.path in self._listed):
            return Claimed(use=INPUT)
        offset = self._inherited_bytes
        with contextlib.suppress(OSError):
            offset = max(offset, self._log.size())
        self._note(file, line, offset)
        self._log.append(f"{file:x} {line:x} {printable(request.line, _SHOWN)}\n".encode())
        return Claimed()

    def _is_own(self, path: str) -> bool:
        disk, paths = self._disk, self._paths
        own = [disk.current(each) for each in (paths.queue, paths.default_done, *self._logs())]
        is_state = path.startswith(os.path.join(disk.current(os.path.dirname(paths.state)), ""))
        return is_state or path in own or path in map(os.path.realpath, own)

    def _line_at(self, offset: int) -> str:
        """Empty if its row could not be written."""
        with contextlib.suppress(OSError, IndexError):
            row = self._disk.open(self._log.path).read(offset, _LONGEST_ROW).lstrip(b"\n").partition(b"\n")[0]
            return row.split(b" ", 2)[2].decode(errors="replace")
        return ""
