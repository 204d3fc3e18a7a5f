"""Large values, which arrive in pieces ahead of their results and wait in the state folder."""

from collections import deque

from xxhash import xxh3_64_hexdigest

from teaqueue.core.lease import CLOSED
from teaqueue.core.ledger import Ledger
from teaqueue.engine.peers import Peer
from teaqueue.protocol.frames import ProtocolError
from teaqueue.protocol.work import MAX_RESULT_BYTES, Piece
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths

_PREFIX = "upload-"
_LONGEST_VALUE = 6 * MAX_RESULT_BYTES + 64  # JSON spells a control character in six.


def name_of(lease: str, index: int) -> str:
    return f"{_PREFIX}{xxh3_64_hexdigest(lease.encode(errors='replace'))}-{index}"


class Uploads:
    def __init__(self, disk: Disk, paths: Paths, ledger: Ledger) -> None:
        self._disk = disk
        self._paths = paths
        self._ledger = ledger
        self._names = {name for name in disk.names(paths.state) if name.startswith(_PREFIX)}
        self._unwritten: deque[tuple[Peer, Piece]] = deque()
        self._unsynced: set[str] = set()

    @property
    def unwritten_bytes(self) -> int:
        return sum(len(piece.body) for _, piece in self._unwritten)

    def size(self, name: str) -> int:
        stamp = self._disk.stamp(self._paths.in_state(name))
        return stamp.size if stamp else 0

    def receive(self, peer: Peer, piece: Piece) -> None:
        """It waits for `sync`, where a full disk loses nothing."""
        if not 0 <= piece.offset <= _LONGEST_VALUE or b"\n" in piece.body or b"\0" in piece.body:
            raise ProtocolError("a piece is not part of a value.")
        self._unwritten.append((peer, piece))

    def _is_wanted(self, lease_id: str, index: int) -> bool:
        lease = self._ledger.leases.get(lease_id)
        return lease is not None and 0 <= index < len(lease.keys) and not lease.has(CLOSED, index)

    def sync(self) -> None:
        """Before the pieces are acknowledged, since the journal may name their file from then on."""
        while self._unwritten:
            peer, piece = self._unwritten[0]
            if self._is_wanted(piece.lease, piece.index):
                self._write(peer, piece)
            self._unwritten.popleft()
        for name in sorted(self._unsynced):
            if self.size(name):
                self._disk.sync_file(self._paths.in_state(name))
        if self._unsynced:
            self._disk.sync_folder(self._paths.state)
            self._unsynced.clear()

    def _write(self, peer: Peer, piece: Piece) -> None:
        name = name_of(piece.lease, piece.index)
        # It was deleted. A client that reconnects starts afresh.
        if (size := self.size(name)) < piece.offset:
            return peer.close()
        self._names.add(name)
        self._unsynced.add(name)
        if size > piece.offset:
            self._disk.truncate(self._paths.in_state(name), piece.offset)
        self._disk.append(self._paths.in_state(name), piece.body, sync=False)

    def remove_used(self) -> None:
        """Only when the journal is synced, since recovery reads the files that it names."""
        if self._names:
            needed = {rows.upload for rows in self._ledger.unsaved}
            for lease in self._ledger.leases.values():
                start = name_of(lease.id, 0)[:-1]
                indexes = (name.removeprefix(start) for name in self._names if name.startswith(start))
                needed.update(
                    start + index
                    for index in indexes
                    if index.isdigit() and self._is_wanted(lease.id, int(index))
                )
            for name in sorted(self._names - needed):
                self._disk.remove(self._paths.in_state(name))
                self._names.remove(name)
