"""The moves of a line: handed out, done, failed, handed back, lost and claimed again."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from teaqueue.core.board import NOWHERE, Board
from teaqueue.core.clock import rely_on
from teaqueue.core.failures import Failure
from teaqueue.core.fields import Fields
from teaqueue.core.lease import CLOSED, LOST, OUT, Lease, Loan, key_of_run, run_of, spans_of
from teaqueue.core.lines import has_options, key_of, split_all, split_options
from teaqueue.core.marks import BACKOFF, DONE, FAILED, WAITING
from teaqueue.core.options import Options
from teaqueue.core.sheet import Stale
from teaqueue.core.taker import Taker

if TYPE_CHECKING:
    from teaqueue.core.limits import Limits
    from teaqueue.core.router import Router

MAX_DEATHS = 5
MAX_BACKOFF = 3600.0
LEASE_BYTES = 4 * 1024 * 1024


class Batch(NamedTuple):
    """Lines that were just taken for a client."""

    keys: list[bytes]
    texts: list[bytes]
    # The id, meta, timeout, slots and attempt of lines that are not plain.
    details: dict[int, dict[str, Any]]
    copies: dict[int, int]  # The number of each that is out beside a twin.

    def each(self, values: dict[int, int], usual: int) -> list[int]:
        return [values.get(index, usual) for index in range(len(self.keys))] if values else []

    @property
    def widths(self) -> list[int]:
        return self.each({index: each["slots"] for index, each in self.details.items() if "slots" in each}, 1)


class Rules(Fields):
    retries: int
    backoff: float
    overlaps: bool


def _detail(line_id: str | None, options: Options) -> dict[str, Any]:
    """What a client must know about a line, besides its text."""
    detail: dict[str, Any] = {} if line_id is None else {"id": line_id}
    if options.meta:
        detail["meta"] = options.meta
    if options.timeout is not None:
        detail["timeout"] = options.timeout
    if options.slots > 1:
        detail["slots"] = options.slots
    return detail


class Scheduler:
    """Each board has its own."""

    def __init__(self, board: Board, rules: Rules, jitter: random.Random) -> None:
        self.board = board
        self.ledger = board.ledger
        self._retries, self._backoff, self._overlaps = rules.retries, rules.backoff, rules.overlaps
        self._jitter = jitter
        self._last_taken = 0
        self._router: Router | None = None

    def router(self, limits: "Limits | None") -> "Router | None":
        """None while any line suits any client, which is quicker. `limits` must be the same each time."""
        limits = limits if limits and limits.groups else None
        if self._router is None and (limits or self.board.sheet.is_particular):
            from teaqueue.core.router import Router

            self._router = Router(self.board, limits)
        return self._router

    def take(self, taker: Taker, count: int, is_numbered: bool) -> Batch:
        """Start up to `count` lines for this client. If there is a router, its round must have begun."""
        board, router, batch, size = self.board, self._router, Batch([], [], {}, {}), 0
        # Among copies of one line a client may get only one, however many it asks for, so look at few.
        span, may_copy = 64 + min(count, 4 * self._last_taken), self._copying_rule(taker, batch)
        try:
            chunks = (
                router.chunks(taker, min(span, count)) if router else board.sheet.chunks(WAITING, span=span)
            )
            for positions, lines, keys in board.offers(chunks):
                occupied = taker.holding + len(batch.keys)
                if board.is_busy(keys[0]) and not may_copy(keys[0]):
                    # One slot keeps the order of the file. And the lines above get their numbers first.
                    if (taker.slots == 1 and occupied) or (is_numbered and batch.keys):
                        break
                    self._set_aside(positions, keys[0], is_numbered)
                    continue
                allowed = self._allowance(
                    keys[: count - len(batch.keys)], lines, occupied, LEASE_BYTES - size
                )
                self._add_to(batch, positions[:allowed], lines[:allowed], keys[:allowed])
                if router:
                    router.note_started(allowed)
                size += sum(map(len, lines[:allowed]))
                if allowed < len(keys) or len(batch.keys) == count or size >= LEASE_BYTES:
                    break
                if self.is_last_chance(keys[0]):
                    break
        except Stale:
            self.board.outdate()
        self._last_taken = len(batch.keys) or self._last_taken
        return batch

    def _copying_rule(self, taker: Taker, batch: Batch) -> Callable[[bytes], bool]:
        """Whether the client may have a line of which a copy is busy."""
        if self._overlaps or not taker.runs_in_turn:
            return lambda _: self._overlaps
        own, others = set[bytes](), set[bytes]()

        def is_only_here(key: bytes) -> bool:
            if not (own or others):  # Who has what is worked out once, and only if there are copies.
                own.update(lease.runs[index] for lease in taker.leases for index in lease.indexes(OUT))
                elsewhere = self.board.busy.keys() - own - set(batch.keys)
                others.update(map(key_of_run, elsewhere | self.ledger.detached), [b""])
            return key not in others

        return is_only_here

    def _set_aside(self, positions: Sequence[int], key: bytes, is_numbered: bool) -> None:
        """Their results belong where one slot would have run them, so they get their numbers now."""
        board, ledger = self.board, self.ledger
        copies = board.block(positions, key) + ledger.failed.get(key, 0)
        if is_numbered:
            places = (board.busy[run] for run in board.runs_of(key))
            copies += sum(
                position != NOWHERE and board.sheet.mark(position) == BACKOFF for position in places
            )
            if (lacking := copies - len(ledger.kept_numbers.get(key, ()))) > 0:
                ledger.reserve_numbers([key], count=lacking)

    def is_last_chance(self, key: bytes) -> bool:
        """Such a line runs alone on its client, so that it is not failed for what a neighbour does."""
        return self.ledger.deaths.get(key) == MAX_DEATHS - 1

    def _allowance(self, keys: list[bytes], lines: list[bytes], occupied: int, room: int) -> int:
        if self.ledger.deaths:
            for index, key in enumerate(keys):
                if self.is_last_chance(key):
                    return index or int(not occupied)
        return len(keys) if len(lines[0]) <= room or room == LEASE_BYTES else 0

    def _add_to(self, batch: Batch, positions: Sequence[int], lines: list[bytes], keys: list[bytes]) -> None:
        copies, tries = self.board.start(positions, keys), self.ledger.tries
        runs = list(map(run_of, keys, copies)) if copies else keys
        batch.copies.update((index, copy) for index, copy in enumerate(copies, len(batch.keys)) if copy)
        texts, among = split_all(lines) if has_options(b"\n".join(lines)) else (lines, iter(()))
        if any(each.cron or _detail(each.id, each) for each in among) or (tries and tries.keys() & runs):
            for index, (line, key, run) in enumerate(zip(lines, keys, runs, strict=True), len(batch.texts)):
                _, line_id, options = split_options(line)
                detail = _detail(split_options(key)[1] if options.cron else line_id, options)
                if run in tries:
                    detail["attempt"] = self.attempt(run)
                if detail:
                    batch.details[index] = detail
        batch.texts.extend(texts)
        batch.keys.extend(keys)

    def attempt(self, run: bytes) -> int:
        return 1 + self.ledger.tries.get(run, (0, 0))[0]

    def succeed(self, lease: Lease, start: int, stop: int, now: float) -> None:
        """These lines, which are out, are done."""
        board, keys = self.board, lease.runs[start:stop]
        if not (board.firings or board.unplaced or self.ledger.detached):
            self.ledger.succeed(lease=lease.id, span=(start, stop))
            board.release(keys, DONE)
            return
        for index, key in enumerate(keys, start):
            position = board.busy[key]
            is_firing = self._end_firing(position, now)
            if position == NOWHERE and (absent := board.absent_firing(key)):
                is_firing = True
                self._count_on(*absent, now)
            # While a writer is refilling the file, the copy may yet come back.
            may_return = position == NOWHERE and not board.is_settled and key not in self.ledger.detached
            spent = is_firing or (position == NOWHERE and not may_return)
            self.ledger.succeed(lease=lease.id, span=(index, index + 1), spent=spent)
            if may_return:
                board.expect_copy(lease.keys[index])
            board.release([key], None if is_firing else DONE)

    def _end_firing(self, position: int, now: float) -> bool:
        if firing := self.board.firings.get(position):
            self._count_on(firing.name, firing.at, now)
        return firing is not None

    def _count_on(self, name: bytes, due: float, now: float) -> None:
        """Counting on from now skips every firing that fell due while this one was unfinished."""
        rely_on(self.ledger, max(now, due))
        self.ledger.set_fired([name], values=[max(now, due)])

    def fail(self, lease: Lease, index: int, now: float, failure: Failure) -> bool:
        """This line, which is out, has failed. Returns whether it will be tried again."""
        board, key, span = self.board, lease.runs[index], (index, index + 1)
        position, attempt = board.busy[key], self.attempt(key)
        may_retry = not (failure.is_final or failure.outcome == "lost" or position == NOWHERE)
        if will_retry := may_retry and attempt <= self._retries_of(position):
            wait = self._backoff * 2.0 ** min(attempt - 1, 64) * self._jitter.uniform(1, 1.25)
            rely_on(self.ledger, now)
            self.ledger.fail_attempt(
                lease=lease.id, span=span, retry_at=now + min(wait, MAX_BACKOFF), stays=True
            )
            board.back_off(key, position)
        elif self._end_firing(position, now) or position == NOWHERE:
            self.ledger.fail_attempt(lease=lease.id, span=span, retry_at=None, stays=False)
            board.release([key])
        else:
            self.ledger.fail_attempt(lease=lease.id, span=span, retry_at=None, stays=True, failure=failure)
            board.release([key], FAILED)
        return will_retry

    def postpone(self, lease: Lease, index: int, now: float, seconds: float) -> None:
        """This line, which is out, asks to run again later. That uses up no retry."""
        key = lease.runs[index]
        if (position := self.board.busy[key]) == NOWHERE:
            return self.close(lease, [index])
        rely_on(self.ledger, now)
        self.ledger.set_tries([key], values=[(self.attempt(key) - 1, now + seconds)])
        self._record_state(lease, [index], CLOSED)
        self.board.back_off(key, position)

    def _retries_of(self, position: int) -> int:
        try:
            own = self.board.sheet.options(position).retries
        except Stale:
            own = None
            self.board.outdate()
        return self._retries if own is None else own

    def close(self, lease: Lease, indexes: Sequence[int]) -> None:
        """These lines come back unharmed, whether out or lost."""
        self._move(lease, [index for index in indexes if not lease.has(CLOSED, index)], CLOSED)

    def close_lost(self, keys: Iterable[bytes]) -> None:
        """No late result for these lines will count, and a client that comes back stops running them."""
        for key in keys:
            for lease, index in self.ledger.lost.get(key, ()):
                self.close(lease, [index])

    def _move(self, lease: Lease, indexes: Sequence[int], state: Loan) -> None:
        out = [lease.runs[index] for index in indexes if lease.has(OUT, index)]
        self._record_state(lease, indexes, state)
        self.board.release(out)

    def _record_state(self, lease: Lease, indexes: Sequence[int], state: Loan) -> None:
        for span in spans_of(indexes):
            self.ledger.set_loan(lease=lease.id, span=span, state=state)

    def lose(self, lease: Lease, now: float) -> list[bytes]:
        """The client is gone. Its lines go to others, except those returned, which are now failed."""
        deaths, doomed = self.ledger.deaths, []
        # A late result for a further copy could not be told from that of the twin that has run since.
        runs = [(index, lease.runs[index]) for index in lease.indexes(OUT)]
        self.close(
            lease, [index for index, run in runs if run in self.ledger.detached or run != lease.keys[index]]
        )
        for index in lease.indexes(OUT):
            if self.is_last_chance(lease.keys[index]):
                doomed.append(lease.keys[index])
                self.fail(lease, index, now, Failure("lost", host=lease.host))
        if keys := [lease.keys[index] for index in lease.indexes(OUT)]:
            self._move(lease, lease.indexes(OUT), LOST)
            self.ledger.set_deaths(keys, values=[deaths.get(key, 0) + 1 for key in keys])
        return doomed

    def reclaim(self, lease: Lease, indexes: Sequence[int], finished: bool) -> list[tuple[Lease, int]]:
        """Give lost lines back to their client, where no other has taken them.

        If it has `finished` them it gets them in any case. Returns the other runs, which must then stop.
        """
        board, ledger = self.board, self.ledger
        lost = {lease.keys[index]: index for index in indexes if lease.has(LOST, index)}
        if not finished:
            lost = {
                key: index
                for key, index in lost.items()
                if not board.is_busy(key) and key not in ledger.failed
            }
        if not lost:
            return []
        out = () if board.busy.keys().isdisjoint(lost) else ledger.lines_out()
        rivals = [(other, index) for other, index in out if other.runs[index] in lost]
        for other, index in rivals:
            self._record_state(other, [index], CLOSED)
        if failed := [key for key in lost if key in ledger.failed and key not in board.busy]:
            ledger.unfail(failed)
            self.board.outdate()
        self._record_state(lease, sorted(lost.values()), OUT)
        try:
            board.take_up({key for key in lost if key not in board.busy})
        except Stale:
            self.board.outdate()
        return rivals

    def give_second_chance(self, key: bytes, position: int) -> None:
        """The line that has failed at this position may run again."""
        if self._is_failed_at(key, position):
            self.revive([key], [position])
        else:  # The file has been saved since.
            self.ledger.unfail([key])
            self.board.outdate()

    def _is_failed_at(self, key: bytes, position: int) -> bool:
        sheet = self.board.sheet
        try:
            return (
                0 <= position < len(sheet.marks)
                and sheet.mark(position) == FAILED
                and key_of(sheet.line(position)) == key
            )
        except Stale:
            return False

    def revive(self, keys: Sequence[bytes], positions: Sequence[int]) -> None:
        """Failed lines, and lines waiting out a backoff, may run at once."""
        board = self.board
        marks = [board.sheet.mark(position) for position in positions]
        keys = board.run_keys(positions, keys)
        if failed := [key for key, mark in zip(keys, marks, strict=True) if mark == FAILED]:
            self.ledger.unfail(failed)
            board.put_back(
                [position for position, mark in zip(positions, marks, strict=True) if mark == FAILED]
            )
        if waiting := [
            board.retrying_as(at) for at, mark in zip(positions, marks, strict=True) if mark == BACKOFF
        ]:
            self.ledger.set_tries(waiting, values=[(self.attempt(key) - 1, 0.0) for key in waiting])
            board.release(waiting)
