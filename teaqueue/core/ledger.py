"""Everything that must outlive the server.

It changes only through the methods marked `@_recorded`. Calling one also queues a record of the call for the
journal, and `replay` makes the same call again, so a record has the same effect after a crash as before.
"""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any, ParamSpec, cast

from teaqueue.core.counting import subtract
from teaqueue.core.failures import Failure
from teaqueue.core.joined import Joined, join_lines
from teaqueue.core.lease import CLOSED, LOST, OUT, Lease, Loan, Span, run_of
from teaqueue.core.numbering import Numbering
from teaqueue.core.records import (
    FILE_STAMP,
    GROUP,
    NOTES,
    REWRITE,
    SEEN,
    STAGED,
    SWAPPED_OUT,
    TAIL_IS_CUT,
    Addition,
    Change,
    Effects,
    Note,
    Place,
    Record,
    Rows,
    Value,
)

_REQUESTS_KEPT = 1000
# Past this, the oldest changes are forgotten, for an editor that is never closed.
_OVERTAKEN_LINES = 2_000_000
_KEYS_IN_RECORD = 100_000  # Joining takes 80 bytes of scratch memory for each.

Keys = Sequence[bytes]
Arguments = ParamSpec("Arguments")
_METHODS: dict[str, tuple[Callable[..., None], bool]] = {}  # By kind, with whether the method takes lines.


def _recorded(kind: str) -> Callable[[Callable[Arguments, None]], Callable[Arguments, None]]:
    """The method's one positional argument, if it has one, is the record's lines. Its keywords are the fields."""

    def register(method: Callable[..., None]) -> Callable[..., None]:
        _METHODS[kind] = (method, method.__code__.co_argcount > 1)

        @functools.wraps(method)
        def call(ledger: "Ledger", lines: Keys = (), /, **fields: Any) -> None:
            ledger._make(Record(kind, fields, lines))

        return call

    return register


@functools.lru_cache(maxsize=1024)
def _shared_failure(fields: tuple[Any, ...]) -> Failure:
    """Many lines fail in the same way."""
    return Failure(*fields)


class Ledger:
    def __init__(self) -> None:
        self._unwritten: list[Record] = []
        self._leases: dict[str, Lease] = {}
        self._by_client: dict[str, dict[str, Lease]] = {}
        self._lost: dict[bytes, list[tuple[Lease, int]]] = {}
        self._detached: set[bytes] = set()
        self._tries: dict[bytes, tuple[int, float]] = {}
        self._deaths: dict[bytes, int] = {}
        self._failed: Counter[bytes] = Counter()
        self._failures: dict[bytes, Failure] = {}
        self._fired: dict[bytes, float] = {}
        self._numbering = Numbering()
        self._unsaved: list[Rows] = []
        self._results_end = Place()
        self._checkpoint = self._log_end = Place()
        self._unlogged: list[bytes] = []
        self._carried: Keys = ()
        self._spent: Counter[bytes] = Counter()
        self._notes: dict[str, Record] = {}
        self._requests: dict[str, None] = {}
        self._deferred: list[Addition] = []
        self._dropped: Counter[bytes] = Counter()
        self._overtaken: list[Change] = []
        self._overtaken_keys: set[bytes] = set()
        self._overtaken_lines = 0
        # The same objects, under types that let others only read them.
        self.leases: Mapping[str, Lease] = self._leases
        self.by_client: Mapping[str, Mapping[str, Lease]] = self._by_client
        self.lost: Mapping[bytes, Sequence[tuple[Lease, int]]] = self._lost
        self.detached: Set[bytes] = self._detached  # Running, but not for any copy that the file has now.
        self.tries: Mapping[bytes, tuple[int, float]] = self._tries  # Failed attempts, and when to try again.
        self.deaths: Mapping[bytes, int] = self._deaths  # How many clients have died under the line.
        self.failed: Mapping[bytes, int] = self._failed
        # The latest failure of each line that has failed and not succeeded since, also in an earlier run.
        self.failures: Mapping[bytes, Failure] = self._failures
        self.kept_numbers: Mapping[bytes, Sequence[int]] = self._numbering.kept
        # Next to be appended to the results file, at results_end.
        self.unsaved: Sequence[Rows] = self._unsaved
        # For each cron line, the time that its next firing follows.
        self.fired: Mapping[bytes, float] = self._fired
        self.unlogged: Keys = self._unlogged  # Done, and next to be appended at log_end.
        self.spent: Mapping[bytes, int] = self._spent  # Entries after the checkpoint that do not count.
        # Recent adds, so that one sent twice is made once.
        self.requests: Mapping[str, None] = self._requests

        self.deferred: Sequence[Addition] = self._deferred  # Confirmed, and waiting for a writer to leave.
        # Removed, and brought back by an editor's old buffer.
        self.dropped: Mapping[bytes, int] = self._dropped
        self.overtaken: Sequence[Change] = self._overtaken  # What an editor's buffer may lack, oldest first.
        self.overtaken_keys: Set[bytes] = self._overtaken_keys  # Those that these changes removed.

    @property
    def checkpoint(self) -> Place:
        return self._checkpoint

    @property
    def log_end(self) -> Place:
        return self._log_end

    @property
    def results_end(self) -> Place:
        return self._results_end

    @property
    def next_number(self) -> int:
        return self._numbering.next

    @property
    def carried(self) -> Keys:
        """Keys that count as entries, although done.txt does not have them after the checkpoint."""
        return self._carried

    @property
    def has_unwritten(self) -> bool:
        return bool(self._unwritten)

    def note(self, note: Note[Value]) -> Value | None:
        return cast(Value, self._notes[note.name].fields["value"]) if note.name in self._notes else None

    def lines_of(self, note: Note[Any]) -> Keys:
        return self._notes[note.name].lines if note.name in self._notes else ()

    def count_out(self, client: str) -> int:
        return sum(lease.states.count(OUT) for lease in self._by_client.get(client, {}).values())

    def lines_out(self) -> Iterator[tuple[Lease, int]]:
        return ((lease, index) for lease in list(self._leases.values()) for index in lease.indexes(OUT))

    # To and from the journal.

    def _make(self, record: Record) -> None:
        self.replay(record)
        self._unwritten.append(record)

    def replay(self, record: Record) -> None:
        method, takes_lines = _METHODS[record.kind]
        method(self, record.lines, **record.fields) if takes_lines else method(self, **record.fields)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """A crash keeps all of the records made inside, or none. The journal must not be written meanwhile."""
        start = len(self._unwritten)
        yield
        if (count := len(self._unwritten) - start) > 1:
            self._unwritten.insert(start, Record(GROUP, {"count": count}))

    def take_unwritten(self) -> list[Record]:
        records, self._unwritten = self._unwritten, []
        return records

    def snapshot(self) -> Iterator[Record]:
        """The fewest records that rebuild this ledger."""
        yield Record("checkpoint", {"mark": self._checkpoint}, self._carried)
        yield Record("log_end", {"mark": self._log_end})
        for kind, keys in (
            ("spend", list(self._spent.elements())),
            ("unlogged", self._unlogged),
            ("fail", list(self._failed.elements())),
            ("disown", list(self._detached)),
            ("drop", list(self._dropped.elements())),
        ):
            for start in range(0, len(keys), _KEYS_IN_RECORD):
                yield Record(kind, {}, keys[start : start + _KEYS_IN_RECORD])
        for kind, values in (
            ("tries", self._tries),
            ("deaths", self._deaths),
            ("fired", self._fired),
            ("failures", self._failures),
            ("numbers", self._numbering.kept),
        ):
            if values:
                yield Record(kind, {"values": list(values.values())}, list(values))
        if self._numbering.next > 1 or self._results_end.offset:
            yield Record("next_number", {"number": self._numbering.next})
            yield Record("results_end", {"mark": self._results_end})
        for data, upload, upload_size in self._unsaved:
            yield Record("rows", {"upload": upload, "upload_size": upload_size}, Joined(data))
        yield Record("requests", {"ids": list(self._requests)})
        for addition in self._deferred:
            yield Record("defer", fields := addition._asdict(), fields.pop("lines"))
        for change in self._overtaken:
            lines, ends = change.flat()
            yield Record("change", {"ends": ends}, lines)
        yield from self._notes.values()
        for lease in self._leases.values():
            about = {"id": lease.id, "client": lease.client, "host": lease.host, "at": lease.at}
            copies = (
                [] if lease.runs is lease.keys else [int(run.partition(b"\0")[2] or 0) for run in lease.runs]
            )
            about |= {
                "command": lease.command,
                "copies": copies,
                "widths": lease.widths,
                "numbers": list(lease.numbers),
            }
            yield Record("lease", about | {"states": "".join(map(str, lease.states))}, lease.keys)

    # Leases.

    @_recorded("lease")
    def lend(
        self,
        keys: Keys,
        /,
        *,
        id: str,
        client: str,
        host: str,
        at: float,
        command: str = "",
        copies: Sequence[int] = (),
        widths: Sequence[int] = (),
        is_numbered: bool = False,
        states: str = "",
        numbers: Sequence[int] = (),
    ) -> None:
        """The last two are for a snapshot."""
        if any(each and len(each) != len(keys) for each in (copies, widths, numbers)):
            raise ValueError("not one for each line")
        runs = list(map(run_of, keys, copies)) if copies else keys
        lease = Lease(id, client, host, float(at), keys, runs, list(map(int, widths)), command)
        self._leases[id] = self._by_client.setdefault(client, {})[id] = lease
        for index, state in enumerate(states):
            self._set(lease, index, index + 1, Loan(int(state)))
        lease.numbers = self._numbering.take(keys) if is_numbered else list(map(int, numbers))

    @_recorded("state")
    def set_loan(self, *, lease: str, span: Span, state: Loan) -> None:
        self._hand_over_numbers(self._leases[lease], span, are_out=state == OUT)
        self._set(self._leases[lease], *span, state)

    def _hand_over_numbers(self, lease: Lease, span: Span, are_out: bool) -> None:
        """A line's number is in its lease while it is out, and is kept under its key otherwise."""
        if lease.numbers and (indexes := lease.indexes(LOST if are_out else OUT, *span)):
            keys = [lease.keys[index] for index in indexes]
            if are_out:
                lease.numbers = numbers = list(lease.numbers)
                for index, number in zip(indexes, self._numbering.take(keys), strict=True):
                    numbers[index] = number
            else:
                self._numbering.keep(keys, map(lease.numbers.__getitem__, indexes))

    def close_lease(self, lease: Lease) -> None:
        self.set_loan(lease=lease.id, span=(0, len(lease.keys)), state=CLOSED)

    def _set(self, lease: Lease, start: int, stop: int, state: Loan) -> None:
        if not 0 <= start < stop <= len(lease.keys):
            raise IndexError("not a span of this lease")
        if LOST in lease.states[start:stop]:
            for index in lease.indexes(LOST, start, stop):
                if others := [item for item in self._lost.pop(lease.keys[index]) if item[0] is not lease]:
                    self._lost[lease.keys[index]] = others
        lease.states[start:stop] = bytes([state]) * (stop - start)
        if state == LOST:
            for index in range(start, stop):
                self._lost.setdefault(lease.keys[index], []).append((lease, index))
        elif state == CLOSED and OUT not in lease.states and LOST not in lease.states:
            del self._leases[lease.id], self._by_client[lease.client][lease.id]
            if not self._by_client[lease.client]:
                del self._by_client[lease.client]

    def _close(self, lease: str, span: Span) -> tuple[Keys, Keys]:
        """Returns the lines' keys and their runs."""
        self._set(found := self._leases[lease], *span, CLOSED)
        keys = found.keys[span[0] : span[1]]
        return keys, keys if found.runs is found.keys else found.runs[span[0] : span[1]]

    @_recorded("disown")
    def detach(self, keys: Keys, /) -> None:
        self._detached.update(keys)

    @_recorded("own")
    def end_detachment(self, keys: Keys, /) -> None:
        self._detached.difference_update(keys)

    # Attempts.

    @_recorded("done")
    def succeed(self, *, lease: str, span: Span, spent: bool = False) -> None:
        keys, runs = self._close(lease, span)
        self._unlogged += keys
        if spent:
            self._spent.update(keys)
        self._forget(runs)

    @_recorded("failure")
    def fail_attempt(
        self, *, lease: str, span: Span, retry_at: float | None, stays: bool, failure: Sequence[Any] = ()
    ) -> None:
        """Without a retry, the line is failed if it `stays` in the file, and otherwise forgotten."""
        if stays:
            self._hand_over_numbers(self._leases[lease], span, are_out=False)
        keys, runs = self._close(lease, span)
        if retry_at is not None:
            self._tries.update({run: (self._tries.get(run, (0, 0.0))[0] + 1, retry_at) for run in runs})
        elif stays:
            self._failed.update(keys)
            self._failures.update(dict.fromkeys(keys, _shared_failure(tuple(failure))))
            self._forget_attempts(runs)
        else:
            self._forget(runs)

    def _forget(self, keys: Keys, /) -> None:
        """Drop what is known of earlier attempts, so that no late result of theirs counts."""
        if self._lost or self._tries or self._deaths or self._detached or self._failures:
            for key in keys:
                for lease, index in self._lost.get(key, ()):
                    self._set(lease, index, index + 1, CLOSED)
                self._tries.pop(key, None)
                self._deaths.pop(key, None)
                self._detached.discard(key)
                if key not in self._failed:
                    self._failures.pop(key, None)

    def _fail(self, keys: Keys, /) -> None:
        self._failed.update(keys)
        self._forget_attempts(keys)

    def _forget_attempts(self, keys: Keys) -> None:
        for key in keys if self._tries or self._deaths else ():
            self._tries.pop(key, None)
            self._deaths.pop(key, None)

    forget = _recorded("forget")(_forget)
    fail = _recorded("fail")(_fail)

    @_recorded("unfail")
    def unfail(self, keys: Keys, /) -> None:
        subtract(self._failed, keys)
        for key in keys:
            if key not in self._failed:
                self._failures.pop(key, None)

    @_recorded("failures")
    def _restore_failures(self, keys: Keys, /, *, values: Sequence[Sequence[Any]]) -> None:
        self._failures.update(zip(keys, map(_shared_failure, map(tuple, values)), strict=True))

    @_recorded("new_run")
    def begin_run(self, *, keeps_failed: bool = False) -> None:
        """Each start of a server gives the failed lines another chance, unless they failed for good."""
        for key in [] if keeps_failed else list(self._failed):
            if not self._failures.setdefault(key, Failure()).is_final:
                del self._failed[key]

    @_recorded("all_done")
    def forget_past_lines(self) -> None:
        """The queue is empty, so what is still known was about lines that the user has deleted."""
        self._failures.clear()
        self._numbering.kept.clear()

    @_recorded("tries")
    def set_tries(self, keys: Keys, /, *, values: Sequence[tuple[int, float]]) -> None:
        self._tries.update(
            (key, (int(count), float(at))) for key, (count, at) in zip(keys, values, strict=True)
        )

    @_recorded("deaths")
    def set_deaths(self, keys: Keys, /, *, values: Sequence[int]) -> None:
        self._deaths.update(zip(keys, map(int, values), strict=True))

    @_recorded("fired")
    def set_fired(self, names: Keys, /, *, values: Sequence[float]) -> None:
        self._fired.update(zip(names, map(float, values), strict=True))

    @_recorded("unschedule")
    def unschedule(self, names: Keys, /) -> None:
        for name in names:
            del self._fired[name]

    # Results.

    @_recorded("next_number")
    def set_next_number(self, *, number: int) -> None:
        self._numbering.next = int(number)

    @_recorded("numbers")
    def _restore_numbers(self, keys: Keys, /, *, values: Sequence[Sequence[int]]) -> None:
        for key, numbers in zip(keys, values, strict=True):
            self._numbering.keep([key] * len(numbers), numbers)

    @_recorded("reserve")
    def reserve_numbers(self, keys: Keys, /, *, count: int) -> None:
        """For copies whose turn has come, and that must wait for a twin."""
        self._numbering.reserve(keys[0], count)

    @_recorded("rows")
    def add_rows(self, rows: Keys, /, *, upload: str = "", upload_size: int = 0) -> None:
        self._unsaved.append(Rows(join_lines(rows), str(upload), int(upload_size)))

    @_recorded("results_end")
    def set_results_end(self, *, mark: Place, has_all_rows: bool = False) -> None:
        """The results file now ends here."""
        self._results_end = Place.read(mark)
        if has_all_rows:
            self._unsaved.clear()

    # The log.

    @_recorded("checkpoint")
    def set_checkpoint(
        self, carried: Keys = (), /, *, mark: Place, covers_unlogged: bool = False, sequel: Effects = ()
    ) -> None:
        """From now on, the entries that count are `carried` and those after `mark`.

        With `covers_unlogged`, `carried` has the unlogged keys already, so they must not count a second time.
        """
        self._checkpoint = self._log_end = Place.read(mark)
        self._carried = carried
        spent = Counter(self._unlogged) if covers_unlogged else self._spent & Counter(self._unlogged)
        self._spent.clear()
        self._spent.update(spent)
        self._notes.pop(REWRITE.name, None)  # So a new file and its checkpoint take effect together.
        for kind, fields in sequel:
            self.replay(Record(kind, fields))

    @_recorded("log_end")
    def set_log_end(self, *, mark: Place, logged: int = 0) -> None:
        """done.txt now ends here, and has the first `logged` of the unlogged keys."""
        self._log_end = Place.read(mark)
        del self._unlogged[:logged]

    @_recorded("unlogged")
    def _restore_unlogged(self, keys: Keys, /) -> None:
        self._unlogged += keys

    @_recorded("archive")
    def archive(self, keys: Keys, /) -> None:
        """Entries that are only a log from the start."""
        self._unlogged += keys
        self._spent.update(keys)

    @_recorded("spend")
    def spend(self, keys: Keys, /) -> None:
        self._spent.update(keys)

    # Adds that wait, and editors.

    @_recorded("defer")
    def defer(
        self,
        lines: Keys,
        /,
        *,
        front: bool = False,
        unique: bool = False,
        at: float = 0.0,
        as_is: bool = False,
    ) -> None:
        self._deferred.append(Addition(lines, bool(front), bool(unique), float(at), bool(as_is)))

    def defer_all(self, additions: Sequence[Addition]) -> None:
        """From another ledger."""
        for lines, front, unique, at, as_is in additions:
            self.defer(lines, front=front, unique=unique, at=at, as_is=as_is)

    @_recorded("undefer")
    def undefer(self, *, count: int) -> None:
        del self._deferred[:count]

    @_recorded("take_back")
    def take_back_deferred(self, *, ids: list[str]) -> None:
        """The latest could not be made durable, so its requests were refused."""
        self._deferred.pop()
        for request_id in ids:
            self._requests.pop(request_id, None)

    def _add_change(self, lines: Keys, /, *, ends: Sequence[int]) -> None:
        self._overtaken.append(change := Change.read(lines, ends))
        self._overtaken_keys.update(change.removed)
        self._overtaken_lines += len(lines)
        while self._overtaken_lines > _OVERTAKEN_LINES and len(self._overtaken) > 1:
            self._overtaken_lines -= sum(map(len, oldest := self._overtaken.pop(0)))
            self._overtaken_keys.difference_update(oldest.removed)

    add_change = _recorded("change")(_add_change)

    @_recorded("overtake")
    def _add_staged_change(self) -> None:
        if staged := self._notes.pop(STAGED.name, None):
            self._add_change(staged.lines, ends=staged.fields["value"])

    @_recorded("caught_up")
    def forget_changes(self) -> None:
        self._overtaken.clear()
        self._overtaken_keys.clear()
        self._overtaken_lines = 0
        self._notes.pop(TAIL_IS_CUT.name, None)

    @_recorded("drop")
    def drop(self, keys: Keys, /) -> None:
        self._dropped.update(keys)

    @_recorded("undrop")
    def undrop(self, keys: Keys, /) -> None:
        subtract(self._dropped, keys)

    @_recorded("rewritten")
    def _forget_old_file(self) -> None:
        self._dropped.clear()
        for note in (SEEN, SWAPPED_OUT, FILE_STAMP):
            self._notes.pop(note.name, None)

    # What the engine keeps.

    @_recorded("requests")
    def remember_requests(self, *, ids: list[str]) -> None:
        self._requests.update(dict.fromkeys(ids))
        while len(self._requests) > _REQUESTS_KEPT:
            del self._requests[next(iter(self._requests))]

    def set_note(self, note: Note[Value], value: Value | None, lines: Keys = ()) -> None:
        """None removes it."""
        self._set_note(lines, name=note.name, value=value)

    @_recorded("note")
    def _set_note(self, lines: Keys, /, *, name: str, value: object) -> None:
        if value is None:
            self._notes.pop(name, None)
        elif name in NOTES and not NOTES[name].admits(value):
            raise TypeError(f"not a value of the note {name}")
        else:
            self._notes[name] = Record("note", {"name": name, "value": value}, lines)

    def take_effect(self, effects: Effects) -> None:
        for kind, fields in effects:
            self._make(Record(kind, fields))
