"""Kept output, in numbered files of which the oldest is dropped to keep the total bounded."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from json.encoder import encode_basestring_ascii as _quote
from typing import Any

from stringzilla import contains
from xxhash import xxh3_64_hexdigest

from teaqueue.core.joined import unjoin_lines
from teaqueue.core.text import decode
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths
from teaqueue.storage.text_log import TextLog

SEGMENT_BYTES = 16 * 1024 * 1024
SEGMENTS = 16
Output = dict[str, Any]  # `stdout` and `stderr`, and any of `stdout_cut`, `stderr_cut` and `form`.
NO_OUTPUT: Output = {"stdout": "", "stderr": ""}
DROPPED: Output = {"is_output_dropped": True}
Place = Sequence[int]  # The number of a file, an offset and a size.


def _label(key: bytes, start: str) -> bytes:
    return f"{xxh3_64_hexdigest(key)} {start}".encode(errors="replace")


class Outputs:
    def __init__(self, disk: Disk, paths: Paths) -> None:
        self._disk = disk
        self._paths = paths
        self._rows: dict[int, list[bytes]] = {}  # For each file.
        self._number = self._end = 0  # Where the next row goes, while there are unwritten ones.

    def _numbers(self) -> list[int]:
        matches = (
            re.fullmatch(r"output-([0-9]+)\.txt", name) for name in self._disk.names(self._paths.state)
        )
        return sorted(int(match[1]) for match in matches if match)

    def _segment(self, number: int) -> TextLog:
        return TextLog(self._disk, self._paths.in_state(f"output-{number}.txt"))

    def add(self, key: bytes, start: str, stdout: bytes, stderr: bytes, **more: object) -> Place:
        """Of `more`, what is empty is left out."""
        return self.add_each([key], start, [stdout], stderr, **more)[0]

    def add_each(
        self, keys: Sequence[bytes], start: str, stdouts: Sequence[bytes], stderr: bytes = b"", **more: object
    ) -> list[Place]:
        """For lines that differ only in their stdout."""
        rest = f', "stderr": {_quote(decode(stderr))}'
        rest += "".join([f', "{name}": {json.dumps(value)}' for name, value in more.items() if value])
        if not self._rows:
            self._find_end()
        places: list[Place] = []
        for key, stdout in zip(keys, stdouts, strict=True):
            row = _label(key, start) + f'\t{{"stdout": {_quote(decode(stdout))}{rest}}}\n'.encode()
            if self._end + len(row) > SEGMENT_BYTES:
                self._number, self._end = self._number + 1, 0
            self._rows.setdefault(self._number, []).append(row)
            places.append((self._number, self._end, len(row)))
            self._end += len(row)
        return places

    def _find_end(self) -> None:
        try:
            self._number = self._number or max(self._numbers(), default=1)
            self._end = self._segment(self._number).end()
        except OSError:  # The journal meets the same trouble, and reports it.
            self._number = self._number or 1

    def flush(self) -> None:
        unwritten, self._rows = self._rows, {}
        for number, rows in unwritten.items():
            if self._segment(number).append(b"".join(rows)) == 0:
                for old in self._numbers()[:-SEGMENTS]:
                    self._segment(old).remove()

    def read(self, place: Place, key: bytes, start: str = "") -> Output:
        label, _, text = self._segment(place[0]).read(place[1], min(place[2], SEGMENT_BYTES)).partition(b"\t")
        if start and label.endswith(start.encode(errors="replace")) and label != _label(key, start):
            return NO_OUTPUT  # It is that of the first line of the same batch.
        try:
            found = json.loads(text) if label.startswith(_label(key, start)) else None
        except (ValueError, RecursionError):
            found = None
        is_whole = isinstance(found, dict) and type(found.get("stdout")) is type(found.get("stderr")) is str
        return found if found and is_whole else DROPPED

    def latest(self, key: bytes) -> Output | None:
        """For a queue with no history to say where it is. None if the line never had any."""
        for places in self._places(_label(key, "")):
            if places:
                return self.read(max(places.values(), key=tuple), key)
        return DROPPED if min(self._numbers(), default=1) > 1 else None

    def finder(self, only: bytes | None = None) -> Callable[[bytes, str], Output]:
        """A look-up by key and start time. It reads only as far as it must, and is quicker for `only` one key."""
        unread = self._places(_label(only, "") if only else b"")
        places: dict[bytes, Place] = {}

        def find(key: bytes, start: str) -> Output:
            label = _label(key, start)
            while label not in places and (more := next(unread, None)) is not None:
                places.update(more)
            return self.read(places[label], key, start) if label in places else NO_OUTPUT

        return find

    def _places(self, sign: bytes) -> Iterator[dict[bytes, Place]]:
        """Where the rows are whose labels start with `sign`, a run at a time, the newest first."""
        for number in reversed(self._numbers()):
            for offset, run in self._segment(number).placed_runs_backwards():
                places: dict[bytes, Place] = {}
                for row in unjoin_lines(run) if not sign or contains(run, sign) else ():
                    if row.startswith(sign):
                        places[row[: row.find(b"\t")]] = (number, offset, len(row))
                    offset += len(row) + 1
                yield places
