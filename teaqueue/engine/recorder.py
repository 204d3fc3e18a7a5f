"""The order of writes to the journal, the results file and done.txt, and picking up after a crash between any two.

A success goes into the journal first, with its result, and only when that is synced into the results file and
done.txt. So the journal always knows what their ends should be, and a commit that was cut off can simply be done again.
"""

from typing import TYPE_CHECKING, Any

from teaqueue.core.board import Board
from teaqueue.core.ledger import Ledger
from teaqueue.core.records import (
    FINISHERS,
    HEADER,
    IDENTITY,
    KEPT_SETTINGS,
    LOG_NAME,
    PAUSED,
    RESULTS,
    SETTINGS,
    WATCHED,
    Identity,
    Note,
)
from teaqueue.engine import succession
from teaqueue.engine.entries import Entries
from teaqueue.engine.settings import REMEMBERED, Settings
from teaqueue.engine.world import World
from teaqueue.errors import Refused, explain
from teaqueue.storage import state_folder
from teaqueue.storage.journal import Journal, Loaded
from teaqueue.storage.paths import Paths

if TYPE_CHECKING:
    from teaqueue.engine.results import Results

_RECORDS_REPLAYED = 64  # Each verb without a server reads them all.


class Recorder:
    def __init__(self, world: World, paths: Paths, settings: Settings | None) -> None:
        """Without `settings`, those of the last server apply."""
        self._world = world
        self._paths = paths
        self._journal = Journal(world.disk, paths)
        self._wanted_done = settings and settings.done
        self._format = state_folder.check_format(world.disk, paths)
        self.is_new = self._format is None
        loaded = self._journal.load() or Loaded(Ledger(), damaged=not self.is_new)
        self.ledger = loaded.ledger
        self.is_slow_to_open = loaded.records > _RECORDS_REPLAYED + 2 * len(self.ledger.leases)
        remembered = self.ledger.note(SETTINGS) or {}
        flags: dict[str, Any] = {name: bool(remembered.get(name)) for name in REMEMBERED}
        settings = settings and succession.inherit(settings, self.ledger, world.clock())
        self.settings = (settings or Settings(**flags)).completed(self.ledger.note(KEPT_SETTINGS) or {})
        self.entries = Entries(world, paths, self.ledger, self.settings.trim)
        # done.txt never runs ahead of a synced journal, so then more is missing than a crash can take.
        if loaded.damaged or (loaded.torn and self.entries.is_ahead_of_ledger()):
            self._distrust_journal()
        self._identify()
        self._is_server = settings is not None
        self.results: Results | None = None  # Unless the queue has ever had any.
        if self.settings.results is not None or self.ledger.note(RESULTS) is not None:
            self._open_results()
        self._remember_settings()

    def _remember_settings(self) -> None:
        if (chosen := {name: getattr(self.settings, name) for name in REMEMBERED}) != self.ledger.note(
            SETTINGS
        ):
            self.ledger.set_note(SETTINGS, chosen)

    def change_settings(self, settings: Settings) -> None:
        """After a commit."""
        if settings.results:
            self._open_results().choose(settings.results, self.entries.log.path)
        self.settings = settings
        self._remember_settings()

    def _open_results(self) -> "Results":
        from teaqueue.engine.results import Results

        self.results = self.results or Results(self._world, self._paths, self.ledger)
        return self.results

    def _distrust_journal(self) -> None:
        self._world.say(
            "alert",
            f"{self._paths.in_state('journal')} is damaged or missing, so it is not known which lines have "
            f"finished since the last rewrite. To be safe, every line in {self._paths.shown} will run.",
        )
        damaged, self.ledger = self.ledger, Ledger()
        still_true: list[Note[Any]] = [
            IDENTITY,
            LOG_NAME,
            WATCHED,
            PAUSED,
            KEPT_SETTINGS,
            HEADER,
            FINISHERS,
            RESULTS,
        ]
        for note in still_true:
            self.ledger.set_note(note, damaged.note(note))
        self.ledger.set_next_number(number=damaged.next_number)
        self.ledger.defer_all(damaged.deferred)
        self.entries = Entries(self._world, self._paths, self.ledger, self.settings.trim)
        self.ledger.set_checkpoint(mark=self.entries.log.end())

    def _identify(self) -> None:
        disk, known = self._world.disk, self.ledger.note(IDENTITY)
        if known and state_folder.is_home(disk, self._paths, known):
            self.queue_id = known["id"]
        else:
            self.queue_id = self._world.token()
            for lease in list(self.ledger.leases.values()):  # Their clients belong to the original.
                self.ledger.close_lease(lease)
        self._note_home()

    def move_in(self) -> None:
        """The state folder is new, or has a new name, so nothing in it can be relied on."""
        self._note_home()
        self.sync(compact=True)
        self.entries.outdate_boards()

    def _note_home(self) -> None:
        home = state_folder.home(self._world.disk, self._paths)
        current = Identity(id=self.queue_id, path=home["path"], inode=home["inode"])
        if current != self.ledger.note(IDENTITY):
            self.ledger.set_note(IDENTITY, current)

    def open_for_work(self) -> None:
        """Finish the last commit, then move to the files that were asked for."""
        try:
            if self.ledger.unlogged or self.ledger.unsaved or self.is_new:
                self.commit(None)
        except OSError as error:  # The results file may be what is full or gone.
            if not (self.results and self.ledger.unsaved):
                raise
            if self.settings.results in (None, "none"):
                raise Refused(
                    f"results are waiting for their file: cannot write {explain(error)}. "
                    "Make that possible, or start the run with --results and another file."
                ) from None
            self.results.choose(self.settings.results, self.entries.log.path)
            self.commit(None)
        if self._wanted_done:
            name = self._paths.name_for(self._wanted_done)
            if self._paths.path_of(name) != self.entries.log.path:
                self.entries.switch_to(name)
        if self.results and self._is_server:
            # Another process may have named another file since this one joined.
            is_settled = self.settings.takes_over and self.results.is_kept
            self.results.choose(None if is_settled else self.settings.results, self.entries.log.path)
        self.entries.check_log(None)
        if self._format != state_folder.FORMAT:  # Later formats only have more kinds of record.
            self.sync()
            state_folder.mark_format(self._world.disk, self._paths)
            self._format = state_folder.FORMAT

    @property
    def is_unsynced(self) -> bool:
        return self._journal.is_unsynced

    def flush(self) -> None:
        """Enough to survive a kill."""
        self._journal.write(self.ledger, sync=False)

    def sync(self, compact: bool = False) -> None:
        """Enough to survive a power cut."""
        self._journal.write(self.ledger, sync=True, compact=compact)

    def sync_unless_routine(self) -> None:
        self.flush()
        if self._journal.needs_sync:
            self.sync()

    @property
    def keeps_results(self) -> bool:
        return self.results is not None and self.results.is_kept

    def commit(self, board: Board | None) -> None:
        """Make every success so far durable: in the journal, then in the results file, then in done.txt."""
        self.entries.check_log(board)
        if results := self.results:
            results.check_file()
        self.sync()
        if results:
            results.uploads.remove_used()
            results.append_unsaved()
            results.uploads.sync()
        if self.ledger.unlogged:
            self.entries.append_unlogged()
        self.flush()

    def empty_log(self) -> None:
        """Only when the queue file has no finished line, so that no entry counts."""
        if self.entries.log.size():
            self.ledger.set_checkpoint(mark=self.ledger.log_end)
            self.sync()
            self.entries.empty_log()
