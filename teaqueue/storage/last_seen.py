"""A copy of the queue file as it was last seen, to tell what a save has deleted.

Counting alone cannot: a finished line beside a waiting copy of it looks the same whichever of them is left.
A copy that a power cut has cut short shows fewer deletions, so it is synced for an add, and before an entry is logged.
"""

import bisect
import contextlib
from collections import Counter
from collections.abc import Callable

from stringzilla import bytesum
from xxhash import xxh3_64_intdigest

from teaqueue.core.counting import missing_from
from teaqueue.core.ledger import Ledger
from teaqueue.core.lines import filled_lines, key_of, keys_of
from teaqueue.core.records import SEEN
from teaqueue.storage.blocks import blocks_backwards, digest_of, is_terminated, key_batches, pieces, whole
from teaqueue.storage.disk import Disk, Reader
from teaqueue.storage.paths import Paths
from teaqueue.storage.queue_file import Block, QueueFile

PREFIX = "seen-"
_COPIED_AT_ONCE = 4 * 1024 * 1024  # Bytes, so that a large file delays no client.


class LastSeen:
    def __init__(self, disk: Disk, paths: Paths, ledger: Ledger, token: Callable[[], str]) -> None:
        self._disk = disk
        self._paths = paths
        self._ledger = ledger
        self._token = token
        self._size: int | None = None  # How much of the current file it has. None if it cannot be added to.
        self.unsynced_bytes = 0
        self._synced_name: str | None = None
        self.differs = False  # The current file is not this one with more lines.

    def _open(self) -> Reader | None:
        with contextlib.suppress(OSError):
            if name := self._ledger.note(SEEN):
                return self._disk.open(self._paths.in_state(name))
        return None

    def compare(self, file: QueueFile) -> None:
        """For each new version of the file."""
        seen = self._open()
        size = seen.stamp().size if seen else 0
        if seen and size and seen.read(size - 1, 1) == b"\0":  # A power cut has left zeros in it.
            return self.forget()
        is_start = not seen or (
            size <= file.size
            and digest_of(seen, 0, size).digest() == digest_of(file.reader, 0, size).digest()
        )
        self._size, self.differs = size if is_start else None, not is_start

    def deleted_from(self, file: QueueFile) -> Counter[bytes]:
        if not (self.differs and (seen := self._open())):
            return Counter()
        size = seen.stamp().size
        # Most edits are in one place, so only the blocks between the first and the last that differ are read.
        start = next((b.offset for b in file.blocks if not _has(seen, b, b.offset)), file.size)
        stop, shift = file.size, size - file.size
        for block in reversed(file.blocks):
            if min(block.offset, block.offset + shift) < start or not _has(seen, block, block.offset + shift):
                break
            stop = block.offset
        # Comparing a large file that was only reordered would take longer than serving it afresh.
        if not (shift or file.is_kept_whole) and _sum(seen, start, stop) == _sum(file.reader, start, stop):
            return Counter()
        stop_in_seen = stop + shift
        # A crash has torn its last line.
        while stop_in_seen > start and not is_terminated(seen, stop_in_seen):
            stop_in_seen -= 1
        trim = file.sheet.trim
        # The next save may have begun, so only blocks that still have their digests are believed.
        between = (block for block in file.blocks if start <= block.offset < stop and not block.too_long)
        present = (keys_of(filled_lines(file.data(block), trim)) for block in between)
        return missing_from(present, key_batches(seen, start, stop_in_seen, trim))

    def is_displaced_by(self, file: QueueFile) -> tuple[int, str, int] | None:
        """If the file lacks even its last line: its size, its digest and its number of lines."""
        if not (self.differs and (seen := self._open())):
            return None
        last = next(filter(None, (filled_lines(run) for _, run in blocks_backwards(seen))), None)
        if not last or any(
            key_of(last[-1]) in keys for keys in key_batches(file.reader, 0, file.size, file.sheet.trim)
        ):
            return None
        size = seen.stamp().size
        return size, digest_of(seen, 0, size).hexdigest(), sum(piece.count(b"\n") for piece in whole(seen))

    def forget(self) -> None:
        self._ledger.set_note(SEEN, None)
        self._size, self.differs, self.unsynced_bytes = 0, False, 0

    def catch_up(self, file: QueueFile) -> bool:
        """Copy some of what it lacks. Returns whether there is more to copy. May raise Stale."""
        if self._size is None or self._size >= file.size or not self._disk.keeps_writes:
            return False
        first, parts = bisect.bisect_right(file.blocks, self._size, key=lambda block: block.offset) - 1, []
        for block in file.blocks[first:]:
            if block.too_long:  # It could be any size, so the copy ends here.
                break
            data = file.data(block)
            parts.append(data[max(0, self._size - block.offset) : data.rfind(b"\n") + 1])
            if block.offset + block.size - self._size >= _COPIED_AT_ONCE:
                break
        if not any(parts):  # That, or a last line without a newline, which may yet grow.
            return False
        return self.extend(self._size, b"".join(parts)) and self._size < file.size

    def extend(self, offset: int, lines: bytes) -> bool:
        """With what the file has at this offset. Returns False unless the copy ends just there, and has room."""
        if self._size is None or self._size != offset:
            return False
        if (name := self._ledger.note(SEEN)) is None:
            self._ledger.set_note(SEEN, name := PREFIX + self._token())
        try:
            self._disk.append(self._paths.in_state(name), lines, sync=False)
        except OSError:  # The room is needed for more important things.
            self._size = None
            with contextlib.suppress(OSError):
                self._disk.remove(self._paths.in_state(name))
            return False
        self._size += len(lines)
        self.unsynced_bytes += len(lines)
        return True

    def sync(self) -> bool:
        """Returns whether there was anything to sync."""
        if not (self.unsynced_bytes and (name := self._ledger.note(SEEN))):
            return False
        with contextlib.suppress(FileNotFoundError):
            self._disk.sync_file(self._paths.in_state(name))
        if name != self._synced_name:
            self._disk.sync_folder(self._paths.state)
        self.unsynced_bytes, self._synced_name = 0, name
        return True

    def remove_strays(self) -> None:
        """The journal must be synced first."""
        for name in self._disk.names(self._paths.state):
            if name.startswith(PREFIX) and name != self._ledger.note(SEEN):
                self._disk.remove(self._paths.in_state(name))


def _has(seen: Reader, block: Block, offset: int) -> bool:
    """Whether the block's lines are at this offset, as whole lines."""
    if block.too_long or not is_terminated(seen, offset):
        return False
    data = seen.read(offset, block.size)
    return data.endswith(b"\n") and xxh3_64_intdigest(data) == block.digest


def _sum(reader: Reader, start: int, stop: int) -> int:
    return sum(map(bytesum, pieces(reader, start, stop)))
