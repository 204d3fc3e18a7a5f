"""The moves of a line: handed out, done, failed, handed back, lost and claimed again."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from teaqueue.core.board import NOWHERE, Board
from teaqueue.core.clock import rely_on
from teaqueue.core.failures import Failure
from teaqueue.core.lease import CLOSED, LOST, OUT, Lease, Loan, spans_of
from teaqueue.core.lines import has_options, key_of, split_all, split_options
from teaqueue.core.marks import BACKOFF, DONE, FAILED
from teaqueue.core.options import Options
from teaqueue.core.sheet import Stale

MAX_DEATHS = 5
MAX_BACKOFF = 3600.0
LEASE_BYTES = 4 * 1024 * 1024


@dataclass
class Batch:
    """Lines that were just taken for a client."""

    keys: list[bytes] = field(default_factory=list)
    texts: list[bytes] = field(default_factory=list)
    # The id, meta, timeout and attempt, for lines that are not plain first tries.
    details: dict[int, dict[str, Any]] = field(default_factory=dict)


def _detail(line_id: str | None, options: Options) -> dict[str, Any]:
    """What a client must know about a line, besides its text."""
    detail: dict[str, Any] = {} if line_id is None else {"id": line_id}
    if options.meta:
        detail["meta"] = options.meta
    if options.timeout is not None:
        detail["timeout"] = options.timeout
    return detail


class Scheduler:
    """Each board has its own."""

    def __init__(self, board: Board, retries: int, backoff: float, jitter: random.Random) -> None:
        self.board = board
        self.ledger = board.ledger
        self._retries = retries
        self._backoff = backoff
        self._jitter = jitter
        self._last_taken = 0

    def take(self, count: int, holding: int, in_order: bool, is_numbered: bool) -> Batch:
        """Start up to `count` lines for a client that holds `holding` already.

        With `in_order`, a line is not fetched ahead past a copy that cannot start yet.
        """
        board, batch, size = self.board, Batch(), 0
        try:
            # Among copies of one line a client gets one, however many it asks for, so look at few.
            for positions, lines, keys in board.candidates(span=64 + min(count, 4 * self._last_taken)):
                occupied = holding + len(batch.keys)
                if keys[0] in board.busy:
                    # The lines above must get their numbers before these copies do.
                    if (in_order and occupied) or (is_numbered and batch.keys):
                        break
                    self._set_aside(positions, keys[0], is_numbered)
                    continue
                allowed = self._allowance(
                    keys[: count - len(batch.keys)], lines, occupied, LEASE_BYTES - size
                )
                self._add_to(batch, lines[:allowed], keys[:allowed])
                board.start(positions[:allowed], keys[:allowed])
                size += sum(map(len, lines[:allowed]))
                if allowed < len(keys) or len(batch.keys) == count or size >= LEASE_BYTES:
                    break
                if self.is_last_chance(keys[0]):
                    break
        except Stale:
            self.board.outdate()
        self._last_taken = len(batch.keys) or self._last_taken
        return batch

    def _set_aside(self, positions: Sequence[int], key: bytes, is_numbered: bool) -> None:
        """Their results belong where one slot would have run them, so they get their numbers now."""
        board, ledger = self.board, self.ledger
        copies = board.block(positions, key) + ledger.failed.get(key, 0)
        copies += board.busy[key] != NOWHERE and board.sheet.mark(board.busy[key]) == BACKOFF
        if is_numbered and (lacking := copies - len(ledger.kept_numbers.get(key, ()))) > 0:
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

    def _add_to(self, batch: Batch, lines: list[bytes], keys: list[bytes]) -> None:
        tries = self.ledger.tries
        texts, among = split_all(lines) if has_options(b"\n".join(lines)) else (lines, iter(()))
        if any(each.cron or _detail(each.id, each) for each in among) or (tries and tries.keys() & keys):
            for index, (line, key) in enumerate(zip(lines, keys, strict=True), len(batch.texts)):
                _, line_id, options = split_options(line)
                detail = _detail(split_options(key)[1] if options.cron else line_id, options)
                if key in tries:
                    detail["attempt"] = self.attempt(key)
                if detail:
                    batch.details[index] = detail
        batch.texts += texts
        batch.keys += keys

    def attempt(self, key: bytes) -> int:
        return 1 + self.ledger.tries.get(key, (0, 0))[0]

    def succeed(self, lease: Lease, start: int, stop: int, now: float) -> None:
        """These lines, which are out, are done."""
        board, keys = self.board, lease.keys[start:stop]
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
                board.expect_copy(key)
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
        board, key, span = self.board, lease.keys[index], (index, index + 1)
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
        key = lease.keys[index]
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
        out = [lease.keys[index] for index in indexes if lease.has(OUT, index)]
        self._record_state(lease, indexes, state)
        self.board.release(out)

    def _record_state(self, lease: Lease, indexes: Sequence[int], state: Loan) -> None:
        for span in spans_of(indexes):
            self.ledger.set_loan(lease=lease.id, span=span, state=state)

    def lose(self, lease: Lease, now: float) -> list[bytes]:
        """The client is gone. Its lines go to others, except those returned, which are now failed."""
        deaths, doomed = self.ledger.deaths, []
        self.close(
            lease, [index for index in lease.indexes(OUT) if lease.keys[index] in self.ledger.detached]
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
                if key not in board.busy and key not in ledger.failed
            }
        if not lost:
            return []
        out = () if board.busy.keys().isdisjoint(lost) else ledger.lines_out()
        rivals = [(other, index) for other, index in out if other.keys[index] in lost]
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
        if waiting := [key for key, mark in zip(keys, marks, strict=True) if mark == BACKOFF]:
            self.ledger.set_tries(waiting, values=[(self.attempt(key) - 1, 0.0) for key in waiting])
            board.release(waiting)
