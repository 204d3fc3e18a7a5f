"""added.tsv: when each line with an id was added, and with which labels. done.txt has neither."""

from teaqueue.core.joined import join_lines, runs_of, unjoin_lines
from teaqueue.core.lines import MARKER
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths
from teaqueue.storage.text_log import TextLog


def parse_added(row: bytes) -> tuple[float, bytes] | None:
    """The time and the line. None for a row that a crash has torn."""
    time, _, line = row.partition(b"\t")
    return (float(time), line) if time.replace(b".", b"", 1).isdigit() else None


class AddedLog:
    def __init__(self, disk: Disk, paths: Paths) -> None:
        self.log = TextLog(disk, paths.in_state("added.tsv"))
        self._unwritten: list[tuple[float, bytes]] = []

    def add(self, lines: bytes, now: float) -> None:
        if MARKER in lines and b"id=" in lines:
            self._unwritten.append((now, lines))

    def flush(self) -> None:
        unwritten, self._unwritten = self._unwritten, []
        for now, lines in unwritten:
            lead = b"%.3f\t" % now
            for run in runs_of(lines):
                self.log.append(
                    join_lines(
                        lead + line for line in unjoin_lines(run) if b"id=" in line.rpartition(MARKER)[2]
                    )
                )
