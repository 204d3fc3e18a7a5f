"""The owner of a queue's layout: what is remembered of it, and that it holds still while a server runs."""

import os
from collections.abc import Sequence

from teaqueue.core.columns import Header, Layout, first_open_row, layout_of_values
from teaqueue.core.lines import text_of
from teaqueue.core.marks import DONE
from teaqueue.core.records import FINISHERS, HEADER, KEPT_SETTINGS
from teaqueue.core.sieve import Sieve
from teaqueue.core.text import printable
from teaqueue.core.values import plural
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.settings import KEPT
from teaqueue.errors import Refused
from teaqueue.storage.own_files import QueuesFiles
from teaqueue.storage.paths import Paths
from teaqueue.storage.queue_file import QueueFile

_SEPARATE_CLIENTS = "teaqueue-client"


class Layouts:
    def __init__(self, paths: Paths, recorder: Recorder) -> None:
        self._paths = paths
        self._recorder = recorder
        self._ledger = recorder.ledger
        self._settings = recorder.settings
        self._is_fixed = False

    def _remembered_header(self) -> Header | None:
        note = self._ledger.note(HEADER) if self._settings.header else None
        return Header(note[0], tuple(note[1:])) if note else None

    def new_sieve(self) -> Sieve:
        # Until a row is done, nothing depends on what was taken for the header.
        known = self._remembered_header() if self._is_fixed or self._recorder.entries.are_any() else None
        rules = self._settings.rules(known, self._is_fixed)
        return Sieve(self._paths.shown, rules, QueuesFiles(self._paths, self._recorder.entries.log.path))

    def layout_of(self, file: QueueFile) -> Layout:
        if self._settings.has_json_lines:
            return Layout(is_json=True)
        lists = self._settings.value_lists
        return layout_of_values(lists) if lists else file.sieve.layout

    def check(self, file: QueueFile) -> None:
        """Refuse a run that would leave out lines which its user may not mean to."""
        if not self._settings.header:
            return
        name, found, remembered = self._paths.shown, file.sieve.found, self._remembered_header()
        if found is None:
            raise Refused(
                f"{name} has no header row. Write the columns' names in it, or run with --no-header."
            )
        if not self._settings.was_given("header") and found.header != remembered:
            raise Refused(
                f"{name} was a table, and no longer starts with that header. "
                f"Add --header if line {found.at + 1} is its new one, or --no-header if that line is work."
            )
        finisher, done = self._finishers().get(self._log_name), file.sheet.totals[DONE]
        if done and finisher not in (None, self._command) and not self._settings.resume:
            raise Refused(
                f"{plural(done, 'row')} of {name} would be skipped, as finished by another command: "
                f"{printable(finisher or '', 100)}. Add --resume to go on from there, or --done FILE to give "
                "this command a log of its own."
            )

    def refuse_open_rows(self, lines: Sequence[bytes]) -> None:
        """In the file, one would hold up every other row."""
        header, skips_comments = self._remembered_header(), self._settings.rules().skips_comments
        if not (separator := header.separator if header else self._settings.colsep):
            return
        texts = [text for text in map(text_of, lines) if not (skips_comments and text.startswith(b"#"))]
        # Only the file shows whether its header has spaces, and it may not have been read.
        for is_spaced in (False, True) if header else (False,):
            if (index := first_open_row(texts, separator, is_spaced)) is not None:
                raise Refused(
                    f"the row {printable(texts[index], 80)} has a quote that is not closed. "
                    'Close it, and write a " inside a quoted field as "". Nothing was added.'
                )

    def begin_run(self, file: QueueFile) -> None:
        """Remember the layout. Clients are told it once, so from here on the file must keep to it."""
        self.check(file)
        settings, ledger, found = self._settings, self._ledger, file.sieve.found
        kept = {name: value for name in KEPT if (value := getattr(settings, name))} or None
        if kept != ledger.note(KEPT_SETTINGS):
            ledger.set_note(KEPT_SETTINGS, kept)
        if found:
            ledger.set_note(HEADER, [found.header.separator, *found.header.names])
            ledger.set_note(FINISHERS, self._finishers() | {self._log_name: self._command})
        self._is_fixed = True

    @property
    def _command(self) -> str:
        return _SEPARATE_CLIENTS if self._settings.command is None else self._settings.command

    @property
    def _log_name(self) -> str:
        return os.path.relpath(self._recorder.entries.log.path, self._paths.folder)

    def _finishers(self) -> dict[str, str]:
        return self._ledger.note(FINISHERS) or {}
