"""Captured output, in numbered files of which the oldest is dropped to keep the total bounded."""

import json
import re
from collections.abc import Callable, Iterator

from stringzilla import contains
from xxhash import xxh3_64_hexdigest

from teaqueue.core.joined import unjoin_lines
from teaqueue.core.text import decode
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths
from teaqueue.storage.text_log import TextLog

SEGMENT_BYTES = 16 * 1024 * 1024
SEGMENTS = 16
NO_OUTPUT = {"stdout": "", "stderr": ""}
Place = tuple[str, int, int]  # A path, an offset and a size.
_quote = json.JSONEncoder().encode  # For a string it needs none of the set-up that an object does.


def _label(key: bytes, start: str) -> bytes:
    return f"{xxh3_64_hexdigest(key)} {start}".encode()


class Outputs:
    def __init__(self, disk: Disk, paths: Paths) -> None:
        self._disk = disk
        self._paths = paths
        self._rows: list[bytes] = []

    def _numbers(self) -> list[int]:
        matches = (
            re.fullmatch(r"output-([0-9]+)\.txt", name) for name in self._disk.names(self._paths.state)
        )
        return sorted(int(match[1]) for match in matches if match)

    def _segment(self, number: int) -> TextLog:
        return TextLog(self._disk, self._paths.in_state(f"output-{number}.txt"))

    def add(self, key: bytes, start: str, stdout: bytes, stderr: bytes) -> None:
        text = f'{{"stdout": {_quote(decode(stdout))}, "stderr": {_quote(decode(stderr))}}}'
        self._rows.append(b"%s\t%s\n" % (_label(key, start), text.encode()))

    def flush(self) -> None:
        rows, self._rows = self._rows[::-1], []
        while rows:
            numbers = self._numbers() or [1]
            room = SEGMENT_BYTES - self._segment(numbers[-1]).size()
            if len(rows[-1]) > room:
                numbers, room = [*numbers, numbers[-1] + 1], SEGMENT_BYTES
            for number in numbers[:-SEGMENTS]:
                self._segment(number).remove()
            fitting = [rows.pop()]
            while rows and (room := room - len(fitting[-1])) >= len(rows[-1]):
                fitting.append(rows.pop())
            self._segment(numbers[-1]).append(b"".join(fitting))

    def finder(self, only: bytes | None = None) -> Callable[[bytes, str], dict[str, str]]:
        """A look-up by key and start time. It reads only as far as it must, and is quicker for `only` one key."""
        unread = self._places(_label(only, "") if only else b"")
        places: dict[bytes, Place] = {}

        def find(key: bytes, start: str) -> dict[str, str]:
            label = _label(key, start)
            try:
                while label not in places:
                    places.update(next(unread))
                path, offset, size = places[label]
                found = json.loads(self._disk.open(path).read(offset, size).partition(b"\t")[2])
                return {name: str(found[name]) for name in NO_OUTPUT}
            except (StopIteration, LookupError, OSError, ValueError, TypeError):
                return NO_OUTPUT

        return find

    def _places(self, sign: bytes) -> Iterator[dict[bytes, Place]]:
        """Where the rows are whose labels start with `sign`, a run at a time, from the newest file on."""
        for segment in map(self._segment, reversed(self._numbers())):
            for offset, run in segment.runs():
                places = {}
                for row in unjoin_lines(run) if not sign or contains(run, sign) else ():
                    if row.startswith(sign):
                        places[row[: row.find(b"\t")]] = (segment.path, offset, len(row))
                    offset += len(row) + 1
                yield places
