"""The bytes of a rewritten queue file."""

from collections.abc import Iterator, Sequence
from itertools import compress

from xxhash import xxh3_64

from teaqueue.core.lines import BOM
from teaqueue.core.marks import BLANK, DONE, SKIPPED, UNFINISHED, mask_of
from teaqueue.storage.blocks import pieces
from teaqueue.storage.queue_file import QueueFile


class Edit:
    """What a verb wants changed, besides the finished lines that every rewrite removes."""

    def __init__(
        self,
        remove: Sequence[int] = (),
        to_front: Sequence[int] = (),
        insert: dict[int, bytes] | None = None,
        append: Sequence[bytes] = (),
    ) -> None:
        self.remove = remove
        self.to_front = to_front
        self.replace: dict[int, bytes] = {}
        self.insert = insert or {}  # Above a line that stays, or just after the last.
        self.prepend: Sequence[bytes] = ()
        self.append = append

    def __bool__(self) -> bool:
        return any((self.remove, self.to_front, self.replace, self.insert, self.prepend, self.append))


class Rewritten:
    """Iterating gives the new file in pieces, and leaves the digests of both files."""

    def __init__(self, file: QueueFile, edit: Edit) -> None:
        self.old_digest = xxh3_64()
        self.new_digest = xxh3_64()
        self._file = file
        self._edit = edit
        self._marks = file.sheet.marks[:]
        for position in (*edit.remove, *edit.to_front):
            self._marks[position] = DONE
        start = file.reader.read(0, 65536)
        self._bom = BOM if start.startswith(BOM) else b""
        self._ending = b"\r\n" if start.partition(b"\n")[0].endswith(b"\r") else b"\n"

    def __iter__(self) -> Iterator[bytes]:
        edit = self._edit
        # A file with no line left is left empty, without its blank lines. Comments are lines here.
        has_lines = (
            self._file.sieve.comments
            or edit.to_front
            or edit.insert
            or edit.prepend
            or edit.append
            or 1 in self._marks.translate(mask_of(*UNFINISHED))
        )
        for piece in self._pieces():
            if piece and has_lines:
                self.new_digest.update(piece)
                yield piece

    def _pieces(self) -> Iterator[bytes]:
        yield self._bom
        yield b"".join(line + self._ending for line in self._edit.prepend)
        moved = bytearray(len(self._marks))
        for position in self._edit.to_front:
            moved[position] = 1
        for piece in self._select(moved, is_whole_pass=False):
            yield piece if piece.endswith(b"\n") else piece + self._ending
        last = b"\n"
        for last in self._select(self._marks.translate(mask_of(BLANK, *UNFINISHED)), is_whole_pass=True):
            yield last
        at_end = [line for position, line in self._edit.insert.items() if position == len(self._marks)]
        if appended := [*at_end, *self._edit.append]:
            yield b"" if last.endswith(b"\n") else self._ending
            yield b"".join(line + self._ending for line in appended)

    def _select(self, wanted: bytearray, is_whole_pass: bool) -> Iterator[bytes]:
        """The lines whose position is wanted, with the bytes that they have in the file."""
        file, replace, insert = self._file, self._edit.replace, self._edit.insert
        upcoming = sorted({*replace, *insert}, reverse=True) if is_whole_pass else []
        for block, start, stop in file.spans():
            keep = wanted[start:stop]
            if not is_whole_pass and 1 not in keep:
                continue
            runs = (
                pieces(file.reader, block.offset, block.offset + block.size)
                if block.too_long
                else [file.data(block)]
            )
            for number, data in enumerate(runs):
                if is_whole_pass:
                    self.old_digest.update(data)
                if not block.offset + number:
                    data = data.removeprefix(self._bom)
                if 1 not in keep:
                    continue
                if 0 in keep or (upcoming and upcoming[-1] < stop):
                    lines = data.split(b"\n")
                    while upcoming and upcoming[-1] < stop:
                        position = upcoming.pop()
                        if position in replace:
                            lines[position - start] = replace[position] + self._ending[:-1]
                        if position in insert:
                            lines[position - start] = (
                                insert[position] + self._ending + lines[position - start]
                            )
                    is_terminated = data.endswith(b"\n") or not keep[-1]
                    data = b"\n".join(compress(lines, keep)) + b"\n" * is_terminated
                if data:
                    yield data


def has_finished_lines(file: QueueFile) -> bool:
    return bool(file.sheet.count((DONE, SKIPPED)))
