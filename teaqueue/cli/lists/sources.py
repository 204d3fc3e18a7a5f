"""Where the lines of a list come from, a batch at a time."""

import contextlib
import itertools
import os
import select
import stat
from collections.abc import Sequence
from typing import Protocol

from teaqueue.cli.lists.splitting import check_input, line_too_long, texts_in
from teaqueue.core.columns import join_values
from teaqueue.core.lines import MAX_LINE_BYTES
from teaqueue.core.text import printable
from teaqueue.errors import Refused, explain

_BATCH_BYTES = 1024 * 1024
_BATCH_COMBINATIONS = 50_000
_BLOCK_BYTES = 4096  # The C library writes to a pipe in multiples of this, until its program exits.


class Source(Protocol):
    name: str
    has_ended: bool

    def read(self, patience: float) -> list[bytes]:
        """The texts of the next lines, of which there may be none within so many seconds."""

    def peek(self, most_bytes: int) -> list[bytes]:
        """Before the first read: the first texts, once there is one. They are still to be read."""

    @property
    def has_rest(self) -> bool:
        """Once it has ended: whether its last item has nothing after it, as when the writer was killed."""

    def rest(self) -> list[bytes]:
        """That item. Raises Refused if it is very likely half of one."""


class Stdin:
    name = "the input"

    def __init__(self, is_null_separated: bool) -> None:
        self.has_ended = False
        self._is_null_separated = is_null_separated
        self._pending = bytearray()
        self._peeked = b""
        self._is_start = True
        self._size = 0

    def read(self, patience: float) -> list[bytes]:
        data = self._arrived(patience)
        self._size += len(data)
        whole = data.rfind(b"\0" if self._is_null_separated else b"\n") + 1
        if not self._is_null_separated and b"\0" in data:  # No newline may ever come.
            check_input(bytes(self._pending) + data, self._is_start)
        if not whole:
            self._pending += data
            if len(self._pending) > MAX_LINE_BYTES:
                raise line_too_long()
            return []
        items, self._pending = bytes(self._pending) + data[:whole], bytearray(data[whole:])
        return self._texts_in(items)

    def peek(self, most_bytes: int) -> list[bytes]:
        end = b"\0" if self._is_null_separated else b"\n"
        with contextlib.suppress(OSError):  # The next read meets it too.
            while end not in self._peeked.lstrip() and len(self._peeked) < most_bytes:
                select.select([0], [], [])
                if not (piece := os.read(0, most_bytes)):
                    break
                self._peeked += piece
        return list(filter(None, self._peeked.split(end)))

    @property
    def has_rest(self) -> bool:
        return bool(self._pending)

    def rest(self) -> list[bytes]:
        if self._pending and not self._size % _BLOCK_BYTES and not stat.S_ISREG(os.fstat(0).st_mode):
            raise Refused(
                f"the input stops at the end of a block, in the middle of '{printable(bytes(self._pending), 80)}', "
                "so its writer was probably killed. If that item is whole, end it as the others are ended."
            )
        return self._texts_in(bytes(self._pending))

    def _arrived(self, patience: float) -> bytes:
        data, self._peeked = bytearray(self._peeked), b""
        try:
            while len(data) < _BATCH_BYTES and not self.has_ended:
                if not select.select([0], [], [], 0 if data else patience)[0]:
                    break
                data += (piece := os.read(0, _BATCH_BYTES))
                self.has_ended = not piece
        except OSError as error:
            raise Refused(f"cannot read the input: {explain(error)}. Pipe a list in.") from None
        return bytes(data)

    def _texts_in(self, items: bytes) -> list[bytes]:
        if not self._is_null_separated:
            check_input(items, self._is_start)
        self._is_start = False
        return texts_in(items, self._is_null_separated)


class Combinations:
    """One value from each list, in every way, the last list varying fastest."""

    name = "the values"
    has_rest = False

    def __init__(self, lists: Sequence[Sequence[str]]) -> None:
        self.has_ended = False
        for value in itertools.chain(*lists):
            if "\n" in value or (len(lists) == 1 and not value.strip()):
                fault = "has a newline" if "\n" in value else "is blank"
                raise Refused(
                    f"the value '{printable(value, 80)}' {fault}, so it cannot be a line of a queue. Leave it out."
                )
        self._first = join_values([os.fsencode(values[0]) for values in lists])
        self._rows = itertools.product(*([os.fsencode(value) for value in values] for values in lists))

    def read(self, patience: float) -> list[bytes]:
        texts = list(map(join_values, itertools.islice(self._rows, _BATCH_COMBINATIONS)))
        self.has_ended = len(texts) < _BATCH_COMBINATIONS
        return texts

    def peek(self, most_bytes: int) -> list[bytes]:
        return [self._first]

    def rest(self) -> list[bytes]:
        return []
