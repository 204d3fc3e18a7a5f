"""history.tsv: one row for each attempt."""

import bisect
import functools
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from teaqueue.core.joined import unjoin_lines
from teaqueue.core.lines import describe
from teaqueue.core.text import decode
from teaqueue.storage.disk import Disk
from teaqueue.storage.history_facts import Figures, HistoryFacts
from teaqueue.storage.paths import Paths
from teaqueue.storage.text_log import TextLog

_NAME = "history.tsv"
_HEADER = b"start\tseconds\toutcome\texit\thost\tattempt\tline\n"


@functools.lru_cache(maxsize=16)
def _whole_second(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def format_start(start: float) -> str:
    return f"{_whole_second(int(start))}.{int(start % 1 * 1000):03}Z"


def _milliseconds(start: float) -> int:
    return int(start) * 1000 + int(start % 1 * 1000)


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
        self._facts = HistoryFacts(disk, paths)
        self._enabled = enabled
        self._stretches: list[tuple[str, Figures]] = []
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
        command: str = "",
        cpu_seconds: float | None = None,
        peak_bytes: int | None = None,
        more: dict[str, Any] | None = None,
        outputs: Sequence[Sequence[int]] = (),
    ) -> None:
        """`outputs` has the place of each line's, if each has its own."""
        if self._enabled:
            lead = f"{format_start(start)}\t{seconds:.3f}\t{outcome}\t{status}\t{host}\t{attempt}\t".encode()
            self._rows.append(rows := lead + (b"\n" + lead).join(keys) + b"\n")
            cpu_ms = None if cpu_seconds is None else round(cpu_seconds * 1000)
            stretch = (len(rows), _milliseconds(start), cpu_ms, peak_bytes and int(peak_bytes) // 1024)
            if not outputs:
                self._stretches.append((command, (*stretch, more) if more else stretch))
                return
            _, began_ms, cpu_ms, peak_kib = stretch
            self._stretches += [
                (command, (len(lead) + len(key) + 1, began_ms, cpu_ms, peak_kib, {"output": place}))
                for key, place in zip(keys, outputs, strict=True)
            ]

    def flush(self) -> None:
        if self._rows:
            if (offset := self.log.append(b"".join(self._rows))) is not None:
                self._facts.append(offset, self._stretches)
            self._rows, self._stretches = [], []

    def facts_of(self, rows: Sequence[tuple[int, bytes]]) -> list[dict[str, Any]]:
        """For rows that are near each other, each given as its offset and its start time."""
        offsets = [offset for offset, _ in rows]
        known, found = self._facts.between(min(offsets), max(offsets) + 1) if rows else [], []
        for offset, start in rows:
            index = bisect.bisect_right(known, offset, key=lambda each: each.start) - 1
            is_known = index >= 0 and offset < known[index].stop
            is_known = is_known and format_start((known[index].began_ms + 0.5) / 1000).encode() == start
            found.append(dict(known[index].facts) if is_known else {})
        return found

    def remove(self) -> None:
        self.log.remove()
        self._facts.log.remove()
