"""history.tsv: one row for each attempt."""

import functools
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from teaqueue.core.joined import unjoin_lines
from teaqueue.core.lines import describe
from teaqueue.core.text import decode
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths
from teaqueue.storage.text_log import TextLog

_NAME = "history.tsv"
_HEADER = b"start\tseconds\toutcome\texit\thost\tattempt\tline\n"


@functools.lru_cache(maxsize=16)
def _whole_second(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def format_start(start: float) -> str:
    return f"{_whole_second(int(start))}.{int(start % 1 * 1000):03}Z"


def parse_row(row: bytes) -> dict[str, Any] | None:
    """None for the header, and for a row that a crash has torn."""
    try:
        start, seconds, outcome, status, host, attempt, key = row.split(b"\t", 6)
        return {
            "start": start.decode(),
            "seconds": float(seconds),
            "outcome": outcome.decode(),
            "exit": int(status) if status.isdigit() else status.decode() or None,
            "host": decode(host),
            "attempt": int(attempt),
            **describe(key),
        }
    except ValueError:
        return None


def latest_successes(disk: Disk, paths: Paths, size: int) -> Counter[bytes]:
    """The keys that were done last, as many as take up `size` bytes of done.txt."""
    keys = Counter[bytes]()
    for run in TextLog(disk, paths.in_state(_NAME)).runs_backwards():
        for row in reversed(unjoin_lines(run)):
            if len(fields := row.split(b"\t", 6)) == 7 and fields[2] == b"done":
                if (size := size - len(fields[6]) - 1) < 0:
                    return keys
                keys[fields[6]] += 1
    return keys


class History:
    def __init__(self, disk: Disk, paths: Paths, enabled: bool) -> None:
        self.log = TextLog(disk, paths.in_state(_NAME), _HEADER)
        self._enabled = enabled
        self._rows: list[bytes] = []

    def add(
        self,
        start: float,
        seconds: float,
        outcome: str,
        status: str,
        host: str,
        attempt: int,
        keys: Sequence[bytes],
    ) -> None:
        if self._enabled:
            lead = f"{format_start(start)}\t{seconds:.3f}\t{outcome}\t{status}\t{host}\t{attempt}\t".encode()
            self._rows.append(lead + (b"\n" + lead).join(keys) + b"\n")

    def flush(self) -> None:
        if self._rows:
            self.log.append(b"".join(self._rows))
            self._rows.clear()
