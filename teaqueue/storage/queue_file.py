"""One version of the queue file: where its blocks are, and a digest of each to notice any change."""

import bisect
import operator
from collections.abc import Iterator
from typing import NamedTuple

from stringzilla import count
from xxhash import xxh3_64_intdigest

from teaqueue.core.lines import misspelled_marker, split_lines
from teaqueue.core.sheet import Sheet, Stale
from teaqueue.core.sieve import Sieve
from teaqueue.core.text import check_encoding
from teaqueue.storage.blocks import BLOCK_BYTES, blocks, digest_of, is_terminated, pieces
from teaqueue.storage.disk import Reader

# A file up to this size stays in memory, to tell what an edit in place has changed.
_KEPT_BYTES = 4 * 1024 * 1024
_MERGE_BYTES = 8192  # Or a steady appender would cost a block for each line.
_SPLIT_BLOCKS = 4


class Block(NamedTuple):
    offset: int
    size: int
    digest: int
    too_long: bool
    kept: bytes | None


class QueueFile:
    def __init__(self, reader: Reader, name: str, sieve: Sieve) -> None:
        self.reader = reader
        self.sieve = sieve
        self.opened_as = reader.stamp()
        self.sheet = Sheet(self, sieve.rules.trims)
        self.size = 0
        # The position of a line that seems to be meant to have options.
        self.first_misspelled: int | None = None
        self.terminated = self.is_kept_whole = True
        self.blocks: list[Block] = []
        self.starts: list[int] = []  # The position of each block's first line.
        self._name = name
        self._split: dict[int, list[bytes]] = {}

    def discard(self) -> None:
        """The sheet points back here. Without that cycle, memory and the open file go with the last listing."""
        del self.sheet

    def scan(self, stop: int, whole_tail: bool, now: float) -> None:
        """Take in the file up to `stop`. A last line without a newline counts only with `whole_tail`."""
        self.is_kept_whole &= stop <= _KEPT_BYTES
        for offset, size, data in blocks(self.reader, self.size, stop):
            if data is not None and len(data) < size:
                raise Stale
            terminated = is_terminated(self.reader, offset + size) if data is None else data.endswith(b"\n")
            if data is not None:
                check_encoding(data, self._name, is_start=not offset)
            else:
                for number, piece in enumerate(pieces(self.reader, offset, offset + size)):
                    check_encoding(piece + b"\n" * terminated, self._name, is_start=not offset + number)
            if not (terminated or whole_tail):
                return
            work = None if data is None else self.sieve.sift(data, len(self.sheet.marks))
            if data and self.first_misspelled is None and (index := misspelled_marker(data)) is not None:
                self.first_misspelled = len(self.sheet.marks) + index
            self._add(offset, size, data)
            self.sheet.extend(work, 1 if data is None else count(data, b"\n") + (not terminated), now)
            self.size, self.terminated = offset + size, terminated
            if not terminated:
                return

    def _add(self, offset: int, size: int, data: bytes | None) -> None:
        if data is not None and self.blocks and self.blocks[-1].size + size <= _MERGE_BYTES:
            data = self.data(self.blocks[-1]) + data
            offset, size = self.blocks.pop().offset, len(data)
            self._split.pop(len(self.blocks), None)
        else:
            self.starts.append(len(self.sheet.marks))
        digest = self._digest_on_disk(offset, size) if data is None else xxh3_64_intdigest(data)
        self.blocks.append(Block(offset, size, digest, data is None, data if self.is_kept_whole else None))

    def _digest_on_disk(self, offset: int, size: int) -> int:
        return digest_of(self.reader, offset, offset + size).intdigest()

    def is_intact(self, blocks: list[Block]) -> bool:
        try:
            return all(map(operator.eq, self._digests_on_disk(blocks), (block.digest for block in blocks)))
        except OSError:
            return False

    def _digests_on_disk(self, blocks: list[Block]) -> Iterator[int]:
        """Appends leave many small blocks, which share a read."""
        start, data = 0, memoryview(b"")
        for offset, size, *_ in blocks:
            if size > BLOCK_BYTES:
                yield self._digest_on_disk(offset, size)
                continue
            if not start <= offset <= start + len(data) - size:
                start, data = offset, memoryview(self.reader.read(offset, BLOCK_BYTES))
            yield xxh3_64_intdigest(data[offset - start :][:size])

    def data(self, block: Block) -> bytes:
        if block.kept is not None:
            return block.kept
        try:
            data = self.reader.read(block.offset, block.size)
        except OSError:
            raise Stale from None
        if xxh3_64_intdigest(data) != block.digest:
            raise Stale
        return data

    def lines_around(self, position: int) -> tuple[int, list[bytes]]:
        number = bisect.bisect_right(self.starts, position) - 1
        lines = self._split.pop(number, None)
        if lines is None:
            block = self.blocks[number]
            if block.too_long:
                lines = [self.reader.read(block.offset, 60) + b"... (over 16 MiB)"]
            else:
                lines = split_lines(self.data(block), self.sieve.rules.trims)
            if len(self._split) >= _SPLIT_BLOCKS:
                del self._split[next(iter(self._split))]
        self._split[number] = lines
        return self.starts[number], lines

    def spans(self) -> Iterator[tuple[Block, int, int]]:
        """Each block, with the positions at which it starts and stops."""
        return zip(self.blocks, self.starts, [*self.starts[1:], len(self.sheet.marks)], strict=False)
