"""Telling an append to done.txt, whose entries count, from another file in its place, whose entries do not."""

import contextlib

from teaqueue.core.ledger import Ledger
from teaqueue.core.records import LOG_FILE, LogFile, Place
from teaqueue.storage.blocks import DIGESTED_BYTES
from teaqueue.storage.disk import Disk, Reader, Stamp
from teaqueue.storage.done_log import DoneLog

_FORMER_KEPT = 8


class LogWatch:
    def __init__(self, disk: Disk, log: DoneLog, ledger: Ledger) -> None:
        self._disk = disk
        self._log = log
        self._ledger = ledger
        self._pin: Reader | None = None  # While the file is open, no new one can get its inode number.

    def _known(self) -> LogFile:
        return self._ledger.note(LOG_FILE) or LogFile(inode=None, is_gone=False, head=None, former=[])

    def _inode(self, stamp: Stamp | None) -> int | None:
        return stamp.inode if stamp and self._disk.trust(self._log.path).is_local else None

    def was_appended_to(self, stamp: Stamp | None) -> bool:
        """For a log that starts as it did, and has grown."""
        known, inode = self._known(), self._inode(stamp)
        if known["is_gone"] or (known["inode"] and inode and inode != known["inode"]):
            return False
        for head, end in (map(Place.read, places) for places in known["former"]):
            may_be_partly_back = self._log.size() < end.offset
            is_back = self._log.has(head) and (may_be_partly_back or self._log.has(end))
            if is_back and self._ledger.log_end.offset < end.offset:
                return False
        return True

    def note_loss(self) -> None:
        """The log that the ledger still describes has been deleted, cut or replaced. It may come back."""
        known, end = self._known(), self._ledger.log_end
        former = [*known["former"], [known["head"] or end, end]][-_FORMER_KEPT:]
        self._ledger.set_note(LOG_FILE, LogFile(inode=None, is_gone=True, head=None, former=former))

    def note_present(self, stamp: Stamp | None) -> None:
        """The ledger now describes the log that has this stamp."""
        known = self._known()
        if stamp is None:
            self._pin = None
            return
        if not (self._pin and stamp.same_file(self._pin.stamp())):
            with contextlib.suppress(OSError):
                self._pin = self._disk.open(self._log.path)
        is_long = self._ledger.log_end.offset > DIGESTED_BYTES
        head = (known["head"] or self._log.place(DIGESTED_BYTES)) if is_long else None
        if (
            current := LogFile(inode=self._inode(stamp), is_gone=False, head=head, former=known["former"])
        ) != known:
            self._ledger.set_note(LOG_FILE, current)
