"""The owner of the results file. Rows go into the journal with their successes, and from there into the file."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence

from teaqueue.core import result_rows
from teaqueue.core.joined import Joined, unjoin_lines
from teaqueue.core.lease import OUT, Lease
from teaqueue.core.ledger import Ledger
from teaqueue.core.records import RESULTS, ResultsFile, Rows
from teaqueue.core.values import plural
from teaqueue.engine.uploads import Uploads, name_of
from teaqueue.engine.world import World
from teaqueue.errors import Refused
from teaqueue.protocol.work import Result
from teaqueue.storage.blocks import pieces
from teaqueue.storage.paths import Paths
from teaqueue.storage.synced_log import SyncedLog

NO_FILE = "none"
_PRESSING_BYTES = 1024 * 1024  # With this much waiting, clients may be about to wait too.
_LOOKED_AT_BYTES = 8 * 1024 * 1024


class Results:
    def __init__(self, world: World, paths: Paths, ledger: Ledger) -> None:
        self._world = world
        self._paths = paths
        self._ledger = ledger
        self.uploads = Uploads(world.disk, paths, ledger)
        known = ledger.note(RESULTS)
        self.file = SyncedLog(world.disk, paths.path_of(known["name"])) if known else None
        self._unsaved_bytes = sum(len(rows.data) + rows.upload_size for rows in ledger.unsaved)

    @property
    def is_kept(self) -> bool:
        return bool((known := self._ledger.note(RESULTS)) and known["is_kept"])

    @property
    def is_pressing(self) -> bool:
        return self._unsaved_bytes + self.uploads.unwritten_bytes > _PRESSING_BYTES

    @property
    def _shown(self) -> str:
        assert self.file
        return os.path.basename(self.file.path)

    # Which file.

    def choose(self, wanted: str | None, log_path: str) -> None:
        """For a server that starts. Without `wanted`, the last server's file holds until all is done."""
        if wanted == NO_FILE:
            return self.stop_keeping()
        if wanted is None and not (self.file and self.is_kept):
            return
        name = self._paths.name_for(wanted or self.file.path)  # type: ignore[union-attr]
        file, disk, ledger = (
            SyncedLog(self._world.disk, self._paths.path_of(name)),
            self._world.disk,
            self._ledger,
        )
        if (
            wanted in ("", "-")
            or (wanted or "").endswith("/")
            or os.path.isdir(file.path)
            or file.path.startswith("/dev/")
        ):
            raise Refused(
                f"--results takes the name of one file, such as results.jsonl, or {NO_FILE}. "
                "For a file for each line, use --out."
            )
        if disk.resolve(file.path) in map(disk.resolve, (self._paths.queue, log_path)):
            raise Refused("--results names the queue or its log. Name another file.")
        file.check_writable("--results")
        is_same = self.file is not None and self.file.path == file.path
        if not (is_same and self.is_kept):
            is_numbering = ledger.kept_numbers or any(lease.numbers for lease in ledger.leases.values())
            if highest := self._highest_number(file, is_same):
                shown = os.path.basename(file.path)
                # Lines that stay in the file when they finish would otherwise be skipped, and have no result.
                log = (
                    f" and {os.path.basename(log_path)}"
                    if ledger.log_end.offset > ledger.checkpoint.offset
                    else ""
                )
                self._world.say(
                    "warning",
                    f"{shown} has results of an earlier run, and the new ones follow them. "
                    f"To start afresh, delete it{log} first.",
                )
            number = max(highest + 1, ledger.next_number if is_numbering else 1)
            with ledger.together():
                ledger.set_next_number(number=number)
                ledger.set_results_end(mark=file.end())
                ledger.set_note(RESULTS, ResultsFile(name=name, is_kept=True))
            self.file = file
            disk.append(file.path, b"", sync=False)  # So that a run with no lines has results too.
            if early := sum(lease.states.count(OUT) for lease in ledger.leases.values() if not lease.numbers):
                self._world.say(
                    "warning",
                    f"{plural(early)} began before --results was given. One that is still running gets no row.",
                )
        elif wanted is None:
            self._world.say(
                "info", f"Results go to {self._shown}, as before. To print them instead: --results {NO_FILE}"
            )

    def _highest_number(self, file: SyncedLog, is_same: bool) -> int:
        if not file.size():
            return 0
        if is_same and self._is_as_left(file):
            return self._ledger.next_number - 1
        from teaqueue.storage.result_reading import ResultReader

        try:
            return ResultReader(
                self._world.disk.open(file.path), os.path.basename(file.path)
            ).highest_number()
        except Refused as error:
            raise Refused(f"{error} Name another file for --results.") from None

    def _is_as_left(self, file: SyncedLog) -> bool:
        return file.size() == self._ledger.results_end.offset and file.has(self._ledger.results_end)

    def stop_keeping(self) -> None:
        if known := self._ledger.note(RESULTS):
            self._ledger.set_note(RESULTS, ResultsFile(name=known["name"], is_kept=False))

    # Rows.

    def has_value(self, result: Result) -> bool:
        """False if it was to have gone ahead, and is not there."""
        size = result.facts.uploaded_bytes
        return not size or self.uploads.size(name_of(result.lease, result.start)) == size

    def add(self, lease: Lease, result: Result) -> tuple[int, int]:
        """In one group of records with the lines' success. Returns the offset and size that the rows are to have."""
        with contextlib.suppress(OSError):  # The commit meets the same trouble.
            if not self._ledger.unsaved:
                self._follow_file()
        ledger, (start, stop), size = self._ledger, result[1:3], result.facts.uploaded_bytes
        values = unjoin_lines(result.values) or [result_rows.LOST] * (stop - start)
        rows = result_rows.rows_of(lease.numbers[start:stop], lease.keys[start:stop], values)
        if size:
            first, _, others = rows.partition(b"\n")
            ledger.add_rows([first], upload=name_of(lease.id, start), upload_size=size)
        if others := others if size else rows:
            ledger.add_rows(Joined(others))
        self._unsaved_bytes += (size := size + len(rows))
        return ledger.results_end.offset + self._unsaved_bytes - size, size

    def _unsaved_pieces(self, file: SyncedLog) -> Iterator[bytes]:
        yield file.separator(self._ledger.results_end)
        for is_large, group in itertools.groupby(self._ledger.unsaved, lambda rows: bool(rows.upload)):
            if is_large:
                yield from itertools.chain.from_iterable(map(self._large_row, group))
            else:
                yield b"".join([rows.data for rows in group])

    def _large_row(self, row: Rows) -> Iterator[bytes]:
        yield row.data.removesuffix(result_rows.AFTER_VALUE)
        if self.uploads.size(row.upload) == row.upload_size:
            yield from pieces(self._world.disk.open(self._paths.in_state(row.upload)), 0, row.upload_size)
        else:  # The state folder was deleted in this very moment.
            yield result_rows.LOST
        yield result_rows.AFTER_VALUE

    def check_file(self) -> None:
        """Notice what the user has done to it. The journal must be synced between this and `append_unsaved`."""
        if self._ledger.unsaved:
            self._follow_file()

    def _follow_file(self) -> None:
        file, end = self.file, self._ledger.results_end
        if not file or self._is_as_left(file):
            return
        if not file.has(end):
            self._world.say(
                "info", f"{self._shown} was deleted, cut or replaced. Finished lines stay finished."
            )
        elif file.present(end, self._unsaved_pieces(file)):
            return  # A commit was cut off.
        elif file.read(end.offset, 1) == b"\0":
            return
        self._ledger.set_results_end(mark=file.end())

    def append_unsaved(self) -> None:
        if (file := self.file) and self._ledger.unsaved:
            start = self._ledger.results_end
            present = file.present(start, self._unsaved_pieces(file)) or 0
            end = file.append(start, self._unsaved_pieces(file), present)
            self._ledger.set_results_end(mark=end, has_all_rows=True)
            self._unsaved_bytes = 0

    def value_at(self, place: Sequence[int], key: bytes) -> tuple[bytes, bool] | None:
        """A line's value among the rows that `add` placed there, and whether all of it was read."""
        if self.file is None:
            return None
        offset, size = place
        end = self._ledger.results_end.offset
        if offset >= end and self._ledger.unsaved:
            data = b"".join(self._unsaved_pieces(self.file))[offset - end :][: size + 1]
        else:
            data = self.file.read(offset, min(size + 1, _LOOKED_AT_BYTES))
        return result_rows.find_value(data, key)
