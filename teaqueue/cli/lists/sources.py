"""Where the lines of a list come from, a batch at a time."""

import itertools
import os
import select
from collections.abc import Sequence
from typing import Protocol

from teaqueue.cli.lists.splitting import check_input, texts_in
from teaqueue.core.columns import join_values
from teaqueue.core.lines import MAX_LINE_BYTES
from teaqueue.core.text import printable
from teaqueue.errors import Refused, explain

_BATCH_BYTES = 1024 * 1024
_BATCH_COMBINATIONS = 50_000


class Source(Protocol):
    name: str
    has_ended: bool

    def read(self, patience: float) -> list[bytes]:
        """The texts of the next lines, of which there may be none within so many seconds."""

    def rest(self) -> list[bytes]:
        """Once it has ended: a last item with nothing after it, which is half of one if the writer was killed."""


class Stdin:
    name = "the input"

    def __init__(self, is_null_separated: bool) -> None:
        self.has_ended = False
        self._is_null_separated = is_null_separated
        self._pending = bytearray()
        self._is_start = True

    def read(self, patience: float) -> list[bytes]:
        data = self._arrived(patience)
        whole = data.rfind(b"\0" if self._is_null_separated else b"\n") + 1
        if not self._is_null_separated and b"\0" in data:  # No newline may ever come.
            check_input(bytes(self._pending) + data, self._is_start)
        if not whole:
            self._pending += data
            if len(self._pending) > MAX_LINE_BYTES:
                raise Refused(
                    "the input has a line of over 16 MiB. Put the data in a file and list its name."
                )
            return []
        items, self._pending = bytes(self._pending) + data[:whole], bytearray(data[whole:])
        return self._texts_in(items)

    def rest(self) -> list[bytes]:
        return self._texts_in(bytes(self._pending))

    def _arrived(self, patience: float) -> bytes:
        data = bytearray()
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

    def __init__(self, lists: Sequence[Sequence[str]]) -> None:
        self.has_ended = False
        for value in itertools.chain(*lists):
            if "\n" in value or (len(lists) == 1 and not value.strip()):
                fault = "has a newline" if "\n" in value else "is blank"
                raise Refused(
                    f"the value '{printable(value, 80)}' {fault}, so it cannot be a line of a queue. Leave it out."
                )
        self._rows = itertools.product(*([os.fsencode(value) for value in values] for values in lists))

    def read(self, patience: float) -> list[bytes]:
        texts = list(map(join_values, itertools.islice(self._rows, _BATCH_COMBINATIONS)))
        self.has_ended = len(texts) < _BATCH_COMBINATIONS
        return texts

    def rest(self) -> list[bytes]:
        return []
