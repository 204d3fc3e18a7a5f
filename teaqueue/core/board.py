"""Where each line stands now: the ledger, which knows keys, laid over a sheet, which knows positions."""

import contextlib
import heapq
import itertools
import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

from teaqueue.core.clock import CORRECTION_SECONDS, rely_on
from teaqueue.core.counting import Entries, pay, pay_from, subtract
from teaqueue.core.cron import next_firing
from teaqueue.core.fields import Fields
from teaqueue.core.lease import key_of_run, run_of
from teaqueue.core.ledger import Ledger
from teaqueue.core.lines import given_id, keys_of, make_key, split_options, text_of
from teaqueue.core.marks import (
    BACKOFF,
    BLOCKED,
    CRON,
    DONE,
    FAILED,
    MARKS,
    MARKS_OF,
    RUNNING,
    SKIPPED,
    UNSTARTED,
    WAITING,
    Mark,
)
from teaqueue.core.sheet import Chunk, Sheet
from teaqueue.core.text import decode, encode
from teaqueue.core.unique import Catalog, DigestSet, skip_repeats
from teaqueue.core.values import format_time
from teaqueue.errors import Refused

NOWHERE = -1  # The position of a running line that the user has deleted.


class Firing(Fields):
    """The next run of a cron line."""

    name: bytes
    text: bytes
    schedule: str
    priority: Mark
    at: float = 0.0
    key: bytes = b""


def name_of(line: bytes) -> bytes:
    """What a new line must share with this one to replace it: the id, or the text and schedule."""
    text, line_id, options = split_options(line)
    if name := given_id(line_id):
        return b"id " + encode(name)
    return b"cron " + encode(options.cron) + b" " + text if options.cron else b""


class Board:
    """Derived afresh from the ledger and done.txt whenever the file is replaced."""

    def __init__(self, sheet: Sheet, ledger: Ledger, entries: Entries, logged: DigestSet | None) -> None:
        """`logged` is given under --unique. Call `count_from(0)` next."""
        self.sheet = sheet
        self.ledger = ledger
        self._settled = self._is_outdated = False
        self._busy = {lease.runs[index]: NOWHERE for lease, index in ledger.lines_out()}
        self._twin_runs: dict[bytes, set[bytes]] = {}  # For each key, its busy runs that are not named by it.
        self._note_twins(self._busy)
        self._spare_copies = itertools.count(1)
        self._unplaced = set(self._busy) - ledger.detached
        self._firings: dict[int, Firing] = {}
        # The same objects, under types that let others only read them.
        # For each run that is out or waits to retry, its line's position.
        self.busy: Mapping[bytes, int] = self._busy
        self.unplaced: Set[bytes] = self._unplaced  # Running lines whose copy the file lacks.
        self.firings: Mapping[int, Firing] = self._firings
        self.keys = Catalog(sheet, keys_of)
        self.names = Catalog(sheet, lambda lines: filter(None, map(name_of, lines)))
        self._unmatched = pay(sheet, entries, DONE)  # Entries without a copy.
        self._paid_up_to = len(sheet.marks)
        self._absent_failed = Counter(ledger.failed)
        self._absent_dropped = Counter(ledger.dropped)
        self._absent_tries = set(ledger.tries) - set(self._busy)
        self._blocked: dict[bytes, deque[Sequence[int]]] = {}
        self._blocked_counts = Counter[bytes]()
        self._alarms: list[tuple[float, int]] = []  # A heap of time and position, for retries and firings.
        self._retrying: dict[int, bytes] = {}
        self._retried_as: dict[int, bytes] = {}  # The run whose attempts count for a line that may retry now.
        self._unique = None if logged is None else (logged, DigestSet())

    @property
    def is_settled(self) -> bool:
        """Whether a line that the file lacks is known to be deleted, rather than still to be written."""
        return self._settled

    @property
    def is_outdated(self) -> bool:
        return self._is_outdated

    def outdate(self) -> None:
        """The file or the ledger has changed in a way that only a new board can show."""
        self._is_outdated = True

    def count_from(self, start: int, now: float) -> None:
        """Take in the lines from this position on, which the sheet has just gained."""
        sheet = self.sheet
        if self._paid_up_to < len(sheet.marks):
            pay_from(sheet, self._unmatched, DONE, start)
            self._paid_up_to = len(sheet.marks)
        pay_from(sheet, self._absent_dropped, SKIPPED, start, (*UNSTARTED, CRON))
        self._place(set(self._unplaced), start)
        pay_from(sheet, self._absent_failed, FAILED, start)
        self._absent_tries -= self._busy.keys()  # A further copy may have been given that name since.
        for run, position in self._lay(self._absent_tries, BACKOFF, start).items():
            self._absent_tries.remove(run)
            if sheet.listed(position) in MARKS_OF["held"]:
                self.put_back([position])
            else:
                self.back_off(run, position)
        if self._unique:
            skip_repeats(sheet, *self._unique, start)
        for positions, lines in sheet.chunks([CRON], start):
            for position, line in zip(positions, lines, strict=True):
                self._add_cron(position, line, now)

    def _note_twins(self, runs: Iterable[bytes]) -> None:
        for run in runs:
            if b"\0" in run:
                self._twin_runs.setdefault(key_of_run(run), set()).add(run)

    def runs_of(self, key: bytes) -> Set[bytes]:
        """Those that are out or wait to retry."""
        return self._twin_runs.get(key, frozenset()) | ({key} if key in self._busy else set())

    def is_busy(self, key: bytes) -> bool:
        return key in self._busy or key in self._twin_runs

    def _lay(self, runs: Set[bytes], mark: Mark, start: int) -> dict[bytes, int]:
        """Give this mark to a copy for each run. Returns the position for each that has found one."""
        if not runs:
            return {}
        seeking, found = dict[bytes, list[bytes]](), dict[bytes, int]()
        for run in sorted(runs, key=lambda run: (len(run), run), reverse=True):
            seeking.setdefault(key_of_run(run), []).append(run)
        pay(self.sheet, lambda: [list(map(key_of_run, runs))], mark, start)
        taken = {*self._busy.values(), *self._firings}
        for positions, lines in self.sheet.chunks([mark], start):
            for position, key in zip(positions, keys_of(lines), strict=True):
                if seeking.get(key) and position not in taken:
                    found[seeking[key].pop()] = position
        return found

    def take_up(self, keys: set[bytes]) -> None:
        """A client that was lost turns out to have these lines still."""
        self._busy.update(dict.fromkeys(keys, NOWHERE))
        self._place(keys, 0)

    def detach(self, runs: Set[bytes]) -> None:
        """These go on, but will count for no copy."""
        if runs:
            self.ledger.detach(list(runs))
            self._unplaced -= runs

    def detach_unplaced(self, keys: Set[bytes]) -> None:
        self.detach({run for run in self._unplaced if key_of_run(run) in keys})

    def expect_copy(self, key: bytes) -> None:
        """A line has finished whose copy a writer may yet put back."""
        self._unmatched[key] += 1

    def _place(self, keys: set[bytes], start: int) -> None:
        """Find a copy for each of these lines, which a client is running."""
        if keys:
            # A cron line that is due looks like a waiting copy of its text, but is none.
            self.put_back([p for p in self._firings if self.sheet.mark(p) in (BLOCKED, *WAITING)])
            self._busy.update(found := self._lay(keys, RUNNING, start))
            self._unplaced -= keys
            self._unplaced |= keys - found.keys()
            for position, firing in self._firings.items():
                self._adopt(position, firing)

    def misses_lines(self) -> bool:
        """Whether the file lacks a line that something is known about."""
        absent = self._unmatched or self._absent_failed or self._absent_dropped or self._absent_tries
        return bool(absent or self._absent_crons())

    def _absent_crons(self) -> set[bytes]:
        return self.ledger.fired.keys() - {firing.name for firing in self._firings.values()}

    def absent_firing(self, key: bytes) -> tuple[bytes, float] | None:
        """The name and time of the firing with this key, if the file lacks its cron line just now."""
        text = text_of(key)
        for name in self._absent_crons():
            with contextlib.suppress(Refused):  # What is left of another line's name is no schedule.
                at = next_firing(decode(text_of(name).removesuffix(b" " + text)), self.ledger.fired[name])
                if make_key(text, format_time(at)) == key:
                    return name, at
        return None

    @property
    def unmatched(self) -> Mapping[bytes, int]:
        """Entries whose copies the file lacks."""
        return self._unmatched

    def has_past(self) -> bool:
        """Whether anything has happened to a line of the file."""
        return bool(self.sheet.count((RUNNING, FAILED, DONE)) or self.ledger.dropped)

    def settle(self, deleted: Counter[bytes]) -> list[bytes]:
        """Accept that what the file lacks was deleted. Returns the entries that are thereby spent."""
        self._keep_waiting_twins(deleted)
        spent = list(self._unmatched.elements())
        for forget, keys in (
            (self.ledger.unfail, list(self._absent_failed.elements())),
            (self.ledger.undrop, list(self._absent_dropped.elements())),
            (self.ledger.forget, list(self._absent_tries)),
            (self.ledger.unschedule, list(self._absent_crons())),
        ):
            if keys:
                forget(keys)
        for absent_keys in (self._unmatched, self._absent_failed, self._absent_dropped, self._absent_tries):
            absent_keys.clear()
        self._settled = True
        return spent

    def _keep_waiting_twins(self, deleted: Counter[bytes]) -> None:
        """Nothing shows which of two copies was deleted, so the one that has got further counts as gone."""
        absent = {SKIPPED: self._absent_dropped, DONE: self._unmatched, FAILED: self._absent_failed}
        for mark in (SKIPPED, DONE, FAILED, RUNNING):
            deleted = deleted - (
                Counter(map(key_of_run, self._unplaced)) if mark == RUNNING else absent[mark]
            )
            for positions, lines in self.sheet.chunks([mark] if deleted else []):
                keys = keys_of(lines)
                for position, key in (
                    () if deleted.keys().isdisjoint(keys) else zip(positions, keys, strict=True)
                ):
                    is_repeat = mark == SKIPPED and key not in self.ledger.dropped  # Under --unique.
                    if key in deleted and position not in self._firings and not is_repeat:
                        subtract(deleted, [key])
                        if mark == RUNNING:
                            (run,) = (run for run in self.runs_of(key) if self._busy[run] == position)
                            self._busy[run] = NOWHERE
                            self.detach({run})
                        else:
                            # A failed copy is still to be done, so the next board gives it this place.
                            subtract(self._absent_failed, [key] if mark != FAILED else [])
                            absent[mark][key] += 1
                        self.put_back([position])
                        self.outdate()

    def finished_keys(self) -> list[bytes]:
        """Every entry that counts."""
        return [
            *(key for _, lines in self.sheet.chunks([DONE]) for key in keys_of(lines)),
            *self._unmatched.elements(),
        ]

    def _add_cron(self, position: int, line: bytes, now: float) -> None:
        text, line_id, options = split_options(line)
        assert options.cron is not None
        name = encode(options.cron) + b" " + make_key(text, line_id)
        begin = max(now, (options.at or 0) - 1)
        if self.ledger.fired.get(name, math.inf) > begin + CORRECTION_SECONDS:
            rely_on(self.ledger, now)
            self.ledger.set_fired([name], values=[begin])
        self._firings[position] = Firing(name, text, options.cron, MARKS[options.priority])
        self._schedule(position)

    def _schedule(self, position: int) -> None:
        firing = self._firings[position]
        at = next_firing(firing.schedule, self.ledger.fired[firing.name])
        firing = self._firings[position] = firing._replace(at=at, key=make_key(firing.text, format_time(at)))
        self._absent_tries.discard(firing.key)
        self.sheet.move([position], CRON)
        if not self._adopt(position, firing):
            heapq.heappush(self._alarms, (self._firing_time(firing), position))

    def _firing_time(self, firing: Firing) -> float:
        return self.ledger.tries.get(firing.key, (0, firing.at))[1]

    def _adopt(self, position: int, firing: Firing) -> bool:
        if adopted := firing.key in self._unplaced:
            self._unplaced.remove(firing.key)
            self._busy[firing.key] = position
            self.sheet.move([position], RUNNING)
        return adopted

    def wake(self, now: float) -> float | None:
        """Let the lines whose time has come wait for a slot. Returns when the next one is due."""
        sheet = self.sheet
        sheet.wake(now)
        while self._alarms and self._alarms[0][0] <= now:
            _, position = heapq.heappop(self._alarms)
            if sheet.mark(position) == BACKOFF:
                if self.ledger.tries.get(key := self._retrying[position], (0, 0))[1] <= now:
                    self.release([key])
            elif sheet.mark(position) == CRON and self._firing_time(self._firings[position]) <= now:
                sheet.move([position], self._firings[position].priority)
        return min((heap[0][0] for heap in (self._alarms, sheet.delays) if heap), default=None)

    def back_off(self, key: bytes, position: int) -> None:
        self._busy[key] = position
        self._note_twins([key])
        self._retrying[position] = key
        self.sheet.move([position], BACKOFF)
        heapq.heappush(self._alarms, (self.ledger.tries[key][1], position))

    def run_keys(self, positions: Sequence[int], keys: Sequence[bytes]) -> list[bytes]:
        """A cron line runs under the key of its firing."""
        if not self._firings:
            return list(keys)
        return [
            self._firings[p].key if p in self._firings else key
            for p, key in zip(positions, keys, strict=True)
        ]

    def retrying_as(self, position: int) -> bytes:
        """The run of the line at this position, which waits to retry."""
        return self._retrying[position]

    def offers(self, chunks: Iterable[Chunk]) -> Iterator[tuple[Sequence[int], list[bytes], list[bytes]]]:
        """Positions, lines and keys of these waiting lines. If the first key is busy, the rest are the same."""
        for positions, lines in chunks:
            keys = self.run_keys(positions, keys_of(lines))
            distinct = set(keys)
            if (
                len(distinct) == len(keys)
                and self._busy.keys().isdisjoint(keys)
                and self._twin_runs.keys().isdisjoint(keys)
            ):
                yield positions, lines, keys
                continue
            for index, key in enumerate(keys):
                if len(distinct) == 1 and self.is_busy(key):
                    yield positions[index:], lines[index:], keys[index:]
                    break
                yield [positions[index]], [lines[index]], [key]

    def block(self, positions: Sequence[int], key: bytes) -> int:
        """Set copies aside until the one that is busy has ended. Returns how many are aside now."""
        self._blocked.setdefault(key, deque()).append(positions)
        self.sheet.move(positions, BLOCKED)
        self._blocked_counts[key] += len(positions)
        return self._blocked_counts[key]

    def start(self, positions: Sequence[int], keys: Sequence[bytes]) -> list[int]:
        """Returns each one's number among the copies that are out, or nothing if all are 0."""
        self.sheet.move(positions, RUNNING)
        if not (keys and (self._retried_as or self.is_busy(keys[0]))):
            self._busy.update(zip(keys, positions, strict=True))
            return []
        copies = list(map(self._start_copy, positions, keys))
        return copies if any(copies) else []

    def _start_copy(self, position: int, key: bytes) -> int:
        copy = int(self._retried_as.pop(position, b"").partition(b"\0")[2] or 0)
        if run_of(key, copy) in self._busy:
            copy = len(self._twin_runs.get(key, ())) + 1
            while run_of(key, copy) in self._busy:
                copy = next(self._spare_copies)
        self._busy[run := run_of(key, copy)] = position
        self._note_twins([run])
        return copy

    def release(self, keys: Sequence[bytes], mark: Mark | None = None) -> None:
        """These runs are no longer busy. Their lines get `mark`, or else return to what the file says."""
        positions = list(map(self._busy.pop, keys))
        if self._twin_runs:
            for run, position in zip(keys, positions, strict=True):
                self._forget_twin(run, position, may_retry=mark is None)
        if NOWHERE in positions:
            self._unplaced.difference_update(keys)
            positions = [position for position in positions if position != NOWHERE]
            if detached := [key for key in keys if key in self.ledger.detached]:
                self.ledger.end_detachment(detached)
        if self._retrying:
            for position in positions:
                self._retrying.pop(position, None)
        if mark is None:
            self.put_back(positions)
        else:
            self.sheet.move(positions, mark)
        if self._blocked:
            for key in self._blocked.keys() & map(key_of_run, keys):
                if not self.is_busy(key):
                    self._unblock(key)

    def _forget_twin(self, run: bytes, position: int, may_retry: bool) -> None:
        if run in (twins := self._twin_runs.get(key := key_of_run(run), set())):
            twins.remove(run)
            if not twins:
                del self._twin_runs[key]
            if may_retry and run in self.ledger.tries:
                self._retried_as[position] = run

    def _unblock(self, key: bytes) -> None:
        copies = self._blocked[key]
        while copies:
            self._blocked_counts[key] -= 1
            if len(run := copies.popleft()) > 1:
                copies.appendleft(run[1:])
            if self.sheet.marks[position := run[0]] == BLOCKED:
                self.put_back([position])
                break
        if not copies:
            del self._blocked[key], self._blocked_counts[key]

    def put_back(self, positions: Iterable[int]) -> None:
        """Return these lines to what the file says of them."""
        for position in positions:
            if position in self._firings:
                self._schedule(position)
            else:
                self.sheet.move([position], self.sheet.listed(position))
