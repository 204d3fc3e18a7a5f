"""The ledger's records on disk. docs/files.md has the format."""

import json
from collections.abc import Iterable, Iterator

from xxhash import xxh3_64_hexdigest

from teaqueue.core.fields import Fields
from teaqueue.core.joined import join_lines, unjoin_lines
from teaqueue.core.ledger import Ledger
from teaqueue.core.records import GROUP, Record, is_routine
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths

_SLACK_BYTES = 8 * 1024 * 1024
_DIGEST_LENGTH = 16
_dump = json.JSONEncoder(separators=(",", ":")).encode


class Loaded(Fields):
    ledger: Ledger
    torn: bool = False  # The last record is unfinished, as a crash leaves it.
    damaged: bool = False  # Something is wrong that a crash does not explain.
    records: int = 0


def encode_records(records: Iterable[Record]) -> Iterator[bytes]:
    for kind, fields, lines in records:
        body = join_lines(lines)
        head = _dump([kind, fields, len(body), xxh3_64_hexdigest(body)] if body else [kind, fields]).encode()
        yield b"%s %s\n" % (xxh3_64_hexdigest(head).encode(), head)
        if body:
            yield body


def load_ledger(data: bytes) -> Loaded:
    """Replay as much as is sound."""
    ledger, offset, records = Ledger(), 0, 0
    group, lacking = list[Record](), 0  # Records that count only if all of them are there.
    whole = data.rstrip(b"\0")  # A power cut can leave zeros where the last write was to go.
    while offset < len(whole):
        end = whole.find(b"\n", offset) + 1
        head = whole[offset + _DIGEST_LENGTH + 1 : end - 1]
        is_sound = whole.startswith(xxh3_64_hexdigest(head).encode() + b" ", offset)
        if not (end or is_sound):
            break
        try:
            if not (end and is_sound):  # Sound with no end: another byte stands in place of the newline.
                raise ValueError("wrong digest")
            kind, fields, *about_body = json.loads(head)
            size, body_digest = about_body or (0, None)
            if size < 0:
                raise ValueError("wrong size")
            if end + size > len(whole):
                break
            body = whole[end : end + size]
            if size and body_digest != xxh3_64_hexdigest(body):
                raise ValueError("wrong digest")
            if kind == GROUP:
                lacking = int(fields["count"])
            else:
                group.append(Record(kind, fields, unjoin_lines(body)))
                lacking = max(0, lacking - 1)
            while group and not lacking:
                ledger.replay(group.pop(0))
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
            return Loaded(ledger, damaged=True)
        offset, records = end + size, records + 1
    # The first record is written whole, under another name, so a crash cannot tear it.
    return Loaded(ledger, torn=offset < len(data) or lacking > 0, damaged=not offset, records=records)


class Journal:
    def __init__(self, disk: Disk, paths: Paths) -> None:
        self._disk = disk
        self._paths = paths
        self._path = paths.in_state("journal")
        self._size = self._compact_size = 0
        self.is_unsynced = False
        self.needs_sync = False  # Something that is not routine is unsynced.
        self._appendable = self._name_is_synced = False

    def load(self) -> Loaded | None:
        try:
            reader = self._disk.open(self._path)
        except FileNotFoundError:
            return None
        self._size = reader.stamp().size
        loaded = load_ledger(reader.read(0, self._size))
        self._appendable = not (loaded.torn or loaded.damaged)
        # The server that wrote it may have been killed before it synced.
        self.is_unsynced = self.needs_sync = True
        return loaded

    def write(self, ledger: Ledger, *, sync: bool, compact: bool = False) -> None:
        """Put the ledger's new records on disk. After an error, the next call writes it all afresh."""
        appendable, self._appendable = self._appendable, False
        if not appendable or compact or (sync and self._size > 2 * self._compact_size + _SLACK_BYTES):
            self._replace(ledger)
        elif ledger.has_unwritten or (sync and self.is_unsynced):
            data = b"".join(encode_records(records := ledger.take_unwritten()))
            stamp = self._disk.stamp(self._path)
            # It was deleted, or a sync tool put back an old one.
            if stamp is None or stamp.size != self._size:
                self._replace(ledger)
            else:
                self._disk.append(self._path, data, sync=sync)
                if sync and not self._name_is_synced:  # A server may have been killed just after renaming it.
                    self._disk.sync_folder(self._paths.state)
                    self._name_is_synced = True
                self._size += len(data)
                self.is_unsynced = not sync
                self.needs_sync = not sync and (self.needs_sync or not all(map(is_routine, records)))
        self._appendable = True

    def _replace(self, ledger: Ledger) -> None:
        ledger.take_unwritten()  # The snapshot has their effect.
        pieces = list(encode_records(ledger.snapshot()))
        self._disk.create(self._path + ".new", pieces)
        self._disk.rename(self._path + ".new", self._path)
        self._disk.sync_folder(self._paths.state)
        self._size = self._compact_size = sum(map(len, pieces))
        self.is_unsynced = self.needs_sync = False
