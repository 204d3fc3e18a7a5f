"""history.tsv: one row for each attempt."""

import functools
import time
from collections.abc import Sequence
from typing import Any

from teaqueue.core.lines import describe
from teaqueue.core.text import decode
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths
from teaqueue.storage.text_log import TextLog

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


class History:
    def __init__(self, disk: Disk, paths: Paths, enabled: bool) -> None:
        self.log = TextLog(disk, paths.in_state("history.tsv"), paths.queue, _HEADER)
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
