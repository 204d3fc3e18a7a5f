"""A list as the origin of a run: one that arrives on stdin or from `:::`, and one that was kept unfinished."""

import contextlib
import itertools
import os
import stat
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from teaqueue.api.options import ServerOptions
from teaqueue.api.queue import Queue
from teaqueue.cli.lists import commands
from teaqueue.cli.lists.intake import PATIENCE_SECONDS, Intake
from teaqueue.cli.lists.origin import TOP_BYTES, Origin
from teaqueue.cli.lists.pump import Pump
from teaqueue.cli.lists.shelf import ListFolder, delete_abandoned, entries_in, name_for
from teaqueue.cli.lists.sources import Source, Stdin
from teaqueue.cli.shared import serving
from teaqueue.core.columns import Layout, layout_of_values
from teaqueue.core.text import shell_line
from teaqueue.core.values import plural
from teaqueue.errors import Refused, Say
from teaqueue.server.server import Server, Summary
from teaqueue.storage.disk import Disk


def _is_all_done(summary: Summary) -> bool:
    return not (summary.left or summary.failed)


class KeptList(Origin):
    """Named with -q, by the command that goes on."""

    def __init__(self, folder: ListFolder, rerun: str) -> None:
        super().__init__(folder.paths, rerun)
        self._folder = folder

    def sum_up(self, summary: Summary, say: Say) -> Summary:
        super().sum_up(summary, say)
        if not self._folder.is_whole:
            advice = "For the rest, run its command again with --resume."
            if summary.ending and _is_all_done(summary):  # That would look like success.
                raise Refused(f"that was only the start of a list. {advice}")
            say("warning", f"This is only the start of a list. {advice}")
        elif _is_all_done(summary):
            self._folder.delete()
        return summary


class ArrivingList(Origin):
    is_named = False

    def __init__(self, source: Source, worker: Sequence[str]) -> None:
        self._source = source
        self._worker = worker
        self._name = name_for([source.name, *worker])
        self._resumed: ListFolder | None = None
        self._pump: Pump | None = None
        self._is_signalled = False
        self._folder: ListFolder  # From `prepare` on, as is the intake.
        self._intake: Intake

    def _finished_before(self, options: ServerOptions) -> Counter[bytes]:
        self._resumed = ListFolder.latest(self._name) if options.resume else None
        # A log of the user's own counts in full, and the server sees to that.
        return self._resumed.finished() if self._resumed and not options.done else Counter()

    def preview(self, options: ServerOptions) -> tuple[Layout, Iterator[list[bytes]]]:
        finished = self._finished_before(options)
        if options.done:
            finished = entries_in(options.done)
        intake = Intake(self._source, options, finished)
        batches = filter(None, intake.work())
        first = list(itertools.islice(batches, 1))  # The header is above it.
        layout = layout_of_values(options.value_lists) if options.value_lists else intake.sieve.layout
        return layout, itertools.chain(first, batches)

    def first_lines(self) -> list[bytes]:
        return self._source.peek(TOP_BYTES)

    def prepare(self, options: ServerOptions, say: Say) -> None:
        finished = self._finished_before(options)
        if options.resume and not self._resumed:
            say("info", "This command has no unfinished run in this folder, so it starts from the top.")
        elif not options.resume and (last := ListFolder.latest(self._name)):
            say(
                "info",
                "Starting over. With --resume this command would go on with its unfinished run, "
                f"which is kept as {last.paths.shown}",
            )
        # The server matches a log with the lines that are there when it starts.
        needs_all = bool(options.done and not options.unique and _has_entries(options.done))
        if needs_all:
            say("info", f"Reading the whole list first, to skip what {options.done} has.")
        self._folder = ListFolder.create(self._name, finished)
        self.paths, self._intake = self._folder.paths, Intake(self._source, options, finished, say)
        try:
            Disk().create(self.paths.queue, self._first_lines(options.header, needs_all))
        except BaseException:
            self._folder.delete()
            raise
        self._folder.note_whether_whole(self._source.has_ended)

    def _first_lines(self, needs_header: bool, needs_all: bool) -> Iterator[bytes]:
        intake = self._intake
        yield intake.next_lines(patience=0)
        while not self._source.has_ended and (needs_all or (needs_header and not intake.sieve.found)):
            yield intake.next_lines(PATIENCE_SECONDS)
        if self._source.has_ended:
            yield intake.last_line()
        if needs_header and not intake.sieve.found:
            raise Refused("the input has no header row. Check the command that writes it.")

    @contextlib.contextmanager
    def served(self, options: ServerOptions, say: Say) -> Iterator[Server]:
        try:
            with super().served(options, say) as server:
                self._folder.become_latest()
                if self._resumed:
                    self._resumed.delete()
                if not self._source.has_ended:
                    self._start_pump(server, options)
                yield server
        except BaseException:
            if self._pump:
                self._pump.stop()
            is_resumed_gone = self._resumed and not os.path.exists(self._resumed.paths.folder)
            if is_resumed_gone or _has_entries(self.paths.default_done):
                say("warning", f"The list is kept as {self.paths.shown}. {self._how_to_resume()}")
            else:
                self._folder.delete()
            raise

    def _start_pump(self, server: Server, options: ServerOptions) -> None:
        def note_end(is_whole: bool) -> None:
            with contextlib.suppress(OSError):
                self._folder.note_whether_whole(is_whole)
            server.expect_lines(False)

        server.expect_lines(True)
        self._pump = Pump(self._intake, Queue(self.paths.queue), options.unique, note_end)
        if self._is_signalled:
            self._pump.stop()
        self._pump.start()

    def noting_signals(self, handler: Callable[[int], None]) -> Callable[[int], None]:
        def note(number: int) -> None:
            self._is_signalled = True
            if self._pump:
                self._pump.stop()
            handler(number)

        return note

    def _how_to_resume(self) -> str:
        lead = "To go on, pipe the same list into" if isinstance(self._source, Stdin) else "To go on"
        return f"{lead}: {shell_line(commands.with_resume())}"

    def sum_up(self, summary: Summary, say: Say) -> Summary:
        is_whole = self._pump is None or self._pump.finish()
        if self._intake.skipped:
            say("info", f"Skipped {plural(self._intake.skipped)} that the last run had done.")
        rerun = shell_line(commands.for_queue(self.paths.shown, self._worker)) if is_whole else None
        serving.sum_up(summary, self.paths, say, rerun)
        if not is_whole:
            self._folder.note_whether_whole(False)
            say("warning", f"The list was not read to its end, so {self.paths.shown} has only its start.")
            say("warning", self._how_to_resume())
        elif _is_all_done(summary):
            self._folder.delete()
        else:
            changes = "--resume and >>" if _has_written_a_file() else "--resume"
            say("info", f"Or repeat this command with {changes}. Without --resume, it starts over.")
        if not is_whole and _has_written_a_file():
            say("warning", "The output so far is in a file. To keep it, go on with >> in place of >.")
        delete_abandoned()
        if self._pump and self._pump.failure:
            raise self._pump.failure
        return summary if is_whole else summary._replace(left=summary.left or 1)


def _has_written_a_file() -> bool:
    stdout = os.fstat(1)
    return stat.S_ISREG(stdout.st_mode) and stdout.st_size > 0


def _has_entries(log: str) -> bool:
    return bool((stamp := Disk().stamp(log)) and stamp.size)
