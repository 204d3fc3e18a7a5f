"""What to tell the user about the contents of the queue file."""

import itertools
from collections import Counter

from teaqueue.core.clock import is_within
from teaqueue.core.lines import filled_lines, keys_of
from teaqueue.core.marks import DONE, SKIPPED, TOO_LONG, WAITING
from teaqueue.core.sheet import Sheet
from teaqueue.core.sieve import Sieve
from teaqueue.core.text import printable
from teaqueue.core.values import plural
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.settings import Settings
from teaqueue.errors import Say
from teaqueue.storage.paths import Paths
from teaqueue.storage.queue_file import QueueFile

_PROBLEMS_NAMED = 5
# Looking for lines that ran before is only a courtesy, so it must cost nothing on large files.
_SAMPLE_LINES = 20_000
_SAMPLE_BYTES = 512 * 1024
_APPENDS_GATHERED_SECONDS = 1.0


def _lines_of(file: QueueFile) -> Counter[bytes]:
    return Counter(filled_lines(b"".join(block.kept or b"" for block in file.blocks)))


def _line_count(sheet: Sheet) -> int:
    return sum(sheet.totals[1:])


class Notices:
    def __init__(self, say: Say, paths: Paths) -> None:
        self._say = say
        self._name = paths.shown
        self._flags = paths.flags
        self.tells_of_appends = True
        self._said_padded = self._said_own_files = self._said_misspelled = False
        self._said_problems: set[tuple[bytes, str]] = set()
        self._appended = 0
        self._said_appended_at = 0.0

    def on_lines(self, file: QueueFile, start: int) -> None:
        """Faults in the lines from `start` on. An edit elsewhere in the file does not repeat them."""
        sheet, sieve = file.sheet, file.sieve
        if sieve.first_own_file and not self._said_own_files:
            self._said_own_files = True
            self._say(
                "warning",
                f"Skipping the lines that name the queue's own files, such as {printable(sieve.first_own_file, 60)}.",
            )
        if sheet.first_padded is not None and not (self._said_padded or sieve.layout.has_columns):
            self._said_padded = True
            self._say(
                "warning",
                f"{self._name} line {sheet.first_padded + 1} starts or ends with spaces. "
                "They are kept; use --trim to strip them.",
            )
        if file.first_misspelled is not None and not self._said_misspelled:
            self._said_misspelled = True
            self._say(
                "warning",
                f"{self._name} line {file.first_misspelled + 1} has no options, although it looks so. They follow a "
                "line's text, after a space and #tq:, as in `merge #tq: barrier`.",
            )
        fresh = list(itertools.takewhile(lambda position: position >= start, reversed(sheet.problems)))[::-1]
        named = {(sheet.line(p)[:200], sheet.problems[p]): p for p in fresh[:_PROBLEMS_NAMED]}
        for problem, position in named.items():
            if problem not in self._said_problems:
                state = "counts as failed" if sheet.listed(position) == TOO_LONG else "is held"
                self._say("warning", f"{self._name} line {position + 1} {state}: {problem[1]}")
        if len(fresh) > len(named) and named.keys() - self._said_problems:
            self._say(
                "warning",
                f"So are {len(fresh) - len(named):,} more. "
                f"See them all: teaqueue list{self._flags} --state held --json",
            )
        self._said_problems = set(named) | (self._said_problems if start else set())

    def _on_layout(self, sieve: Sieve, settings: Settings) -> None:
        if (found := sieve.found) and found.titles:
            self._say(
                "warning",
                f"The header of {self._name} is taken to be line {found.at + 1} "
                f"({printable(', '.join(found.header.names), 60)}), and what is above it a title.",
            )
        undoing = {"header": "--no-header", "colsep": "--colsep none", "comments": "--no-comments"}
        for name, flag in undoing.items():
            if getattr(settings, name) and not settings.was_given(name):
                self._say("info", f"--{name} holds, as for the last run. To turn it off: {flag}")

    def on_start(self, file: QueueFile, recorder: Recorder) -> None:
        sheet, log = file.sheet, recorder.entries.log.path.rpartition("/")[2]
        self._on_layout(file.sieve, recorder.settings)
        if sheet.totals[DONE]:
            self._say("info", f"Skipping {plural(sheet.totals[DONE])} that {log} shows as finished.")
        if sheet.totals[SKIPPED]:
            why = "seen before, as --unique asks" if recorder.settings.unique else "that a save brought back"
            self._say("info", f"Skipping {plural(sheet.totals[SKIPPED])} {why}.")
        if not (_line_count(sheet) or recorder.ledger.deferred) and recorder.entries.log.size():
            self._say(
                "info",
                f"{self._name} is empty. To run what {log} has once more: teaqueue redo{self._flags} --all",
            )
        stop = recorder.ledger.checkpoint.offset
        if stop and sheet.count(WAITING) and not recorder.settings.unique:
            waiting = (key for _, lines in sheet.chunks(WAITING) for key in keys_of(lines))
            sample = dict.fromkeys(itertools.islice(waiting, _SAMPLE_LINES))
            ends = ((0, min(stop, _SAMPLE_BYTES)), (max(_SAMPLE_BYTES, stop - _SAMPLE_BYTES), stop))
            logged = {key for span in ends for batch in recorder.entries.log.entries(*span) for key in batch}
            if again := next((key for key in sample if key in logged), None):
                self._say(
                    "warning",
                    f"Some lines are in {log} from an earlier run and will run again, such as "
                    f"{printable(again, 60)}. Use --unique to skip them.",
                )

    def on_edit(self, old: QueueFile, new: QueueFile) -> None:
        if old.is_kept_whole and new.is_kept_whole:
            before, after = _lines_of(old), _lines_of(new)
            added, removed = (after - before).total(), (before - after).total()
        else:
            growth = _line_count(new.sheet) - _line_count(old.sheet)
            added, removed = max(growth, 0), max(-growth, 0)
        if added or removed:
            self._say("info", f"{self._name} changed: {added:,} added, {removed:,} removed.")
        elif [block.digest for block in old.blocks] != [block.digest for block in new.blocks]:
            self._say("info", f"{self._name} changed: 0 added, 0 removed, reordered or edited.")

    def on_append(self, count: int) -> None:
        self._appended += count * self.tells_of_appends

    def flush(self, now: float) -> None:
        if self._appended and not is_within(_APPENDS_GATHERED_SECONDS, self._said_appended_at, now):
            self._say("info", f"{self._name} changed: {self._appended:,} added, 0 removed.")
            self._appended, self._said_appended_at = 0, now
