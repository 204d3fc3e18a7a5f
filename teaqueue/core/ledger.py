"""Everything that must outlive the server, and the records that change it.

A record has the same effect when it is first made and when it is read back after a crash, because both
go through `Ledger.apply`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from teaqueue.core.counting import subtract

CLOSED, HELD, LOST = range(3)  # What has become of one line of a lease.
_REQUESTS_KEPT = 1000
_KEYS_IN_RECORD = 100_000  # Joining takes 80 bytes of scratch memory for each.
# Records, as kind and fields, that take effect together with a change to the queue file.
Sequel = Sequence[tuple[str, dict[str, Any]]]


class Record(NamedTuple):
    kind: str
    fields: dict[str, Any]
    lines: Sequence[bytes] = ()


class LogMark(NamedTuple):
    """A place in done.txt, with a digest of what comes just before it, to tell if it is still that file."""

    offset: int = 0
    digest: str = ""
    entries: int | None = 0  # None until somebody needs them counted.


@dataclass(slots=True)
class Lease:
    id: str
    client: str
    host: str
    at: float
    keys: Sequence[bytes]
    states: bytearray
    size: int

    def indexes(self, state: int, start: int = 0, stop: int | None = None) -> list[int]:
        return [index for index, found in enumerate(self.states[start:stop], start) if found == state]


def spans_of(indexes: Iterable[int]) -> list[tuple[int, int]]:
    """Ascending indexes as (start, stop) runs."""
    spans: list[tuple[int, int]] = []
    for index in indexes:
        if spans and spans[-1][1] == index:
            spans[-1] = (spans[-1][0], index + 1)
        else:
            spans.append((index, index + 1))
    return spans


class Ledger:
    def __init__(self) -> None:
        self.unwritten: list[Record] = []
        self.leases: dict[str, Lease] = {}
        self.by_client: dict[str, dict[str, Lease]] = {}
        self.lost: dict[bytes, list[tuple[Lease, int]]] = {}
        self.disowned: set[bytes] = set()  # Running, but not for any copy that the file has now.
        self.tries: dict[bytes, tuple[int, float]] = {}  # Failed attempts, and when to try again.
        self.deaths: dict[bytes, int] = {}
        self.failed: Counter[bytes] = Counter()
        self.fired: dict[bytes, float] = {}  # For each cron line, the time that its next firing follows.
        self.checkpoint = LogMark()
        self.log_end = LogMark()
        self.unlogged: list[bytes] = []  # Done, and next to be appended at log_end.
        self.carried: Sequence[bytes] = ()  # Count as entries, although they are before the checkpoint.
        self.spent: Counter[bytes] = Counter()  # Do not count, although they are after it.
        self.notes: dict[str, Record] = {}  # What the engine keeps, by name.
        self.requests: dict[str, None] = {}  # Recent adds, so that one sent twice is made once.

    def record(self, kind: str, lines: Sequence[bytes] = (), /, **fields: Any) -> None:
        record = Record(kind, fields, lines)
        self.apply(record)
        self.unwritten.append(record)

    def apply(self, record: Record) -> None:
        getattr(self, "_on_" + record.kind)(record.lines, **record.fields)

    def note(self, name: str) -> Any:
        return self.notes[name].fields["value"] if name in self.notes else None

    def held_by(self, client: str) -> int:
        return sum(lease.states.count(HELD) for lease in self.by_client.get(client, {}).values())

    def held(self) -> Iterator[tuple[Lease, int]]:
        return ((lease, index) for lease in list(self.leases.values()) for index in lease.indexes(HELD))

    def snapshot(self) -> Iterator[Record]:
        """The fewest records that rebuild this ledger."""
        yield Record("checkpoint", {"mark": self.checkpoint}, self.carried)
        yield Record("log_end", {"mark": self.log_end})
        for kind, keys in (
            ("spend", list(self.spent.elements())),
            ("unlogged", self.unlogged),
            ("fail", list(self.failed.elements())),
            ("disown", list(self.disowned)),
        ):
            for start in range(0, len(keys), _KEYS_IN_RECORD):
                yield Record(kind, {}, keys[start : start + _KEYS_IN_RECORD])
        for kind, values in (("tries", self.tries), ("deaths", self.deaths), ("fired", self.fired)):
            if values:
                yield Record(kind, {"values": list(values.values())}, list(values))
        yield Record("requests", {"ids": list(self.requests)})
        yield from self.notes.values()
        for lease in self.leases.values():
            fields = {"id": lease.id, "client": lease.client, "host": lease.host, "at": lease.at}
            yield Record("lease", fields | {"states": "".join(map(str, lease.states))}, lease.keys)

    def _on_lease(
        self, keys: Sequence[bytes], id: str, client: str, host: str, at: float, states: str = ""
    ) -> None:
        lease = Lease(id, client, host, float(at), keys, bytearray([HELD]) * len(keys), sum(map(len, keys)))
        self.leases[id] = self.by_client.setdefault(client, {})[id] = lease
        for index, state in enumerate(states):
            self._set(lease, index, index + 1, (CLOSED, HELD, LOST).index(int(state)))

    def _on_state(self, _: object, lease: str, span: tuple[int, int], state: int) -> None:
        self._set(self.leases[lease], *span, state)

    def _set(self, lease: Lease, start: int, stop: int, state: int) -> None:
        if not 0 <= start < stop <= len(lease.keys):
            raise IndexError("not a span of this lease")
        if LOST in lease.states[start:stop]:
            for index in lease.indexes(LOST, start, stop):
                if others := [item for item in self.lost.pop(lease.keys[index]) if item[0] is not lease]:
                    self.lost[lease.keys[index]] = others
        lease.states[start:stop] = bytes([state]) * (stop - start)
        if state == LOST:
            for index in range(start, stop):
                self.lost.setdefault(lease.keys[index], []).append((lease, index))
        elif state == CLOSED and HELD not in lease.states and LOST not in lease.states:
            del self.leases[lease.id], self.by_client[lease.client][lease.id]
            if not self.by_client[lease.client]:
                del self.by_client[lease.client]

    def _close(self, lease: str, span: tuple[int, int]) -> Sequence[bytes]:
        keys = self.leases[lease].keys[span[0] : span[1]]
        self._set(self.leases[lease], *span, CLOSED)
        return keys

    def _on_done(self, _: object, lease: str, span: tuple[int, int], spent: bool = False) -> None:
        keys = self._close(lease, span)
        self.unlogged += keys
        if spent:
            self.spent.update(keys)
        self._on_forget(keys)

    def _on_failure(
        self, _: object, lease: str, span: tuple[int, int], retry_at: float | None, stays: bool
    ) -> None:
        keys = self._close(lease, span)
        if retry_at is None:
            (self._on_fail if stays else self._on_forget)(keys)
        else:
            self.tries.update({key: (self.tries.get(key, (0, 0.0))[0] + 1, retry_at) for key in keys})

    def _on_forget(self, keys: Sequence[bytes]) -> None:
        """Drop what is known of earlier attempts, so that no late result of theirs counts."""
        if self.lost or self.tries or self.deaths or self.disowned:
            for key in keys:
                for lease, index in self.lost.get(key, ()):
                    self._set(lease, index, index + 1, CLOSED)
                self.tries.pop(key, None)
                self.deaths.pop(key, None)
                self.disowned.discard(key)

    def _on_fail(self, keys: Sequence[bytes]) -> None:
        self.failed.update(keys)
        for key in keys if self.tries or self.deaths else ():
            self.tries.pop(key, None)
            self.deaths.pop(key, None)

    def _on_unfail(self, keys: Sequence[bytes]) -> None:
        subtract(self.failed, keys)

    def _on_new_run(self, _: object) -> None:
        self.failed.clear()

    def _on_disown(self, keys: Sequence[bytes]) -> None:
        self.disowned.update(keys)

    def _on_own(self, keys: Sequence[bytes]) -> None:
        self.disowned.difference_update(keys)

    def _on_tries(self, keys: Sequence[bytes], values: list[tuple[int, float]]) -> None:
        self.tries.update(
            (key, (int(count), float(at))) for key, (count, at) in zip(keys, values, strict=True)
        )

    def _on_deaths(self, keys: Sequence[bytes], values: list[int]) -> None:
        self.deaths.update(zip(keys, map(int, values), strict=True))

    def _on_fired(self, names: Sequence[bytes], values: list[float]) -> None:
        self.fired.update(zip(names, map(float, values), strict=True))

    def _on_unschedule(self, names: Sequence[bytes]) -> None:
        for name in names:
            del self.fired[name]

    def _on_checkpoint(
        self,
        carried: Sequence[bytes],
        mark: Sequence[Any],
        covers_unlogged: bool = False,
        sequel: Sequel = (),
    ) -> None:
        self.checkpoint = self.log_end = _log_mark(mark)
        self.carried = carried
        self.spent = Counter(self.unlogged) if covers_unlogged else self.spent & Counter(self.unlogged)
        self.notes.pop("rewrite", None)  # So a new file and its checkpoint take effect together.
        for kind, fields in sequel:
            self.apply(Record(kind, fields))

    def _on_log_end(self, _: object, mark: Sequence[Any], logged: int = 0) -> None:
        self.log_end = _log_mark(mark)
        del self.unlogged[:logged]

    def _on_unlogged(self, keys: Sequence[bytes]) -> None:
        self.unlogged += keys

    def _on_archive(self, keys: Sequence[bytes]) -> None:
        """Entries that are only a log from the start."""
        self.unlogged += keys
        self.spent.update(keys)

    def _on_spend(self, keys: Sequence[bytes]) -> None:
        self.spent.update(keys)

    def _on_requests(self, _: object, ids: list[str]) -> None:
        self.requests.update(dict.fromkeys(ids))
        while len(self.requests) > _REQUESTS_KEPT:
            del self.requests[next(iter(self.requests))]

    def _on_note(self, lines: Sequence[bytes], name: str, value: Any) -> None:
        if value is None:
            self.notes.pop(name, None)
        else:
            self.notes[name] = Record("note", {"name": name, "value": value}, lines)


def _log_mark(values: Sequence[Any]) -> LogMark:
    offset, digest, entries = values
    if not 0 <= offset < 1 << 62:
        raise ValueError("not an offset")
    return LogMark(int(offset), str(digest), None if entries is None else int(entries))
