"""The feeder's decisions: how many lines to hold, and when to report, hand back, abort and leave.

There is no I/O and no clock here. Each `now` is the feeder's monotonic time.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.feeding.pacer import HAND_BACK_SECONDS, REPORT_SECONDS, Pacer
from teaqueue.client.feeding.plan import Plan, Tally
from teaqueue.client.jobs import Delivery
from teaqueue.protocol.frames import ProtocolError
from teaqueue.protocol.work import FAILURES, LeaseMessage, Result, StopRuns

NO_SERVER_SECONDS = 300.0
_TICK_SECONDS = 0.1


class Standing(NamedTuple):
    """What each report says besides its results."""

    window: int = 0
    slots: int = 0
    parked: int = 0
    obstacle: str | None = None


_NOTHING_ANNOUNCED = Standing()


class Policy:
    def __init__(self, plan: Plan, buffer: JobBuffer, now: float) -> None:
        self.tally = Tally()
        self._plan = plan
        self._buffer = buffer
        self._pacer = Pacer(plan.slots, plan.most_slots, plan.min_rate)
        self._deliveries: dict[str, Delivery] = {}
        # For each lease, a 1 for each line that has no result yet.
        self._unreported: dict[str, bytearray] = {}
        self._holding = 0  # How many such lines there are.
        self._announced = _NOTHING_ANNOUNCED
        self._obstacle: str | None = None
        self._follows_rate = bool(plan.min_rate)
        self._is_connected = self._is_stopping = self._has_interrupted = False
        self._expects_server = True
        self._abort_at: float | None = None
        self._parked, self._parked_at = 0, now
        self._alone_since = self._progress_at = self._reported_at = now

    @property
    def is_working(self) -> bool:
        return self._holding > 0

    @property
    def is_stopping(self) -> bool:
        return self._is_stopping

    def stop(self, abort_at: float | None = None) -> None:
        """Take no more lines, and at that time end those that run. Safe from any thread or a signal handler."""
        self._is_stopping = True
        if abort_at is not None:
            self._abort_at = abort_at if self._abort_at is None else min(self._abort_at, abort_at)

    # The connection.

    def needs_server(self, owes_results: bool) -> bool:
        """A client that is leaving needs one only to report to."""
        return self._expects_server and (not self._is_stopping or self.is_working or owes_results)

    def expect_no_server(self) -> None:
        self._expects_server = False

    def note_connected(self) -> None:
        self._is_connected, self._announced = True, _NOTHING_ANNOUNCED

    def note_disconnected(self, now: float) -> None:
        self._is_connected, self._alone_since = False, now

    @property
    def may_miss_the_end(self) -> bool:
        """It is to leave when the queue is drained, and has no server to tell it so."""
        return self._plan.exit_when_done and not (self._is_connected or self._is_stopping)

    def has_waited_too_long(self, now: float) -> bool:
        return self.may_miss_the_end and now - self._alone_since > NO_SERVER_SECONDS

    def holding(self) -> dict[str, list[int]]:
        return {
            lease: list(itertools.compress(itertools.count(), unreported))
            for lease, unreported in self._unreported.items()
        }

    # What the server says.

    def accept(self, message: LeaseMessage, now: float) -> None:
        if message.lease in self._deliveries:
            raise ProtocolError("a lease has come twice.")
        self._deliveries[message.lease] = delivery = Delivery(message, now)
        self._unreported[message.lease] = bytearray(b"\1") * len(message.texts)
        self._holding += len(message.texts)
        if gate := self._plan.gate:
            for _ in range(self._runs(len(message.texts))):
                gate.note_start(now)
        self._buffer.put(delivery.jobs())

    def set_slots(self, count: int) -> None:
        """It takes the place of a range too."""
        self._follows_rate = False
        if not self._buffer.is_closed:
            self.hand_back_waiting()  # They may be copies of one line, or more than fit now.
            self._buffer.set_slots(count)

    def stop_runs(self, message: StopRuns) -> bool:
        """Returns whether the runner must interrupt."""
        if delivery := self._deliveries.get(message.lease):
            delivery.stop(message.indexes)
            self.hand_back_waiting()
        return delivery is not None

    def recall(self) -> None:
        self._buffer.note_recall()
        self.hand_back_waiting()

    def note_round_trip(self, seconds: float) -> None:
        self._pacer.note_round_trip(seconds)

    def note_end(self, failed: int) -> None:
        """The queue is drained or has halted."""
        self.tally.failed_in_queue = failed
        if self._plan.exit_when_done:
            self.stop()

    # Each turn of the feeder.

    def steer(self, now: float) -> bool:
        """Do to the buffer what is due by now. Returns whether the runner must interrupt."""
        buffer = self._buffer
        if self._is_stopping:
            buffer.close()
        if (since := buffer.waiting_since) is not None:
            is_overdue = now - since > HAND_BACK_SECONDS + 2 * self._pacer.round_trip
            if is_overdue or buffer.is_closed or not self._is_connected:
                self.hand_back_waiting()
        if self._follows_rate and not buffer.is_closed:
            # A slot is idle, so more of them would not help.
            if self._holding - buffer.parked < buffer.slots:
                self._progress_at = now
            buffer.set_slots(self._pacer.slots(now - self._progress_at))
        return self._abort_if_due(now)

    def _abort_if_due(self, now: float) -> bool:
        if self._abort_at is None or self._has_interrupted:
            return False
        self._buffer.announce_abort()
        if now >= self._abort_at:
            self._buffer.abort()
            self._has_interrupted = True
        return self._has_interrupted

    def hand_back_waiting(self) -> None:
        self._buffer.hand_back_waiting()
        self._pacer.slow_down()

    def is_report_due(self, now: float) -> bool:
        """While every slot has its next job, a report on each turn would only trade tiny batches."""
        buffer = self._buffer
        return not buffer.waiting or buffer.awaits_ack_of_failure or now - self._reported_at >= REPORT_SECONDS

    def texts_of(self, result: Result) -> Sequence[bytes]:
        """Known until the result is settled."""
        return self._deliveries[result.lease].texts[result.start : result.stop]

    def settle(self, results: Sequence[Result], now: float) -> None:
        """Count what the buffer has collected."""
        # Lines that wait to be printed have no result yet. Unless they count, each would need a lease of its own.
        if (newly_parked := self._buffer.parked - self._parked) > 0 and not results:
            self._pacer.note_runs(newly_parked, (now - self._parked_at) * self._buffer.slots / newly_parked)
        if newly_parked or results:
            self._parked, self._parked_at = self._parked + newly_parked, now
        self._reported_at = now
        self.tally.failed_workers = self._buffer.failed_workers
        self.tally.unread_runs = self._buffer.unread_runs
        for result in results:
            if result.outcome in FAILURES:
                self.tally.has_failed_comment |= self.texts_of(result)[0].startswith(b"#")
                self.tally.has_broken_pipe |= result.status == "141"
            unreported, count = self._unreported[result.lease], result.stop - result.start
            unreported[result.start : result.stop] = bytes(count)
            if 1 not in unreported:
                del self._unreported[result.lease], self._deliveries[result.lease]
            self._holding -= count
            self.tally.done += count * (result.outcome == "done")
            self.tally.failed += count * (result.outcome in FAILURES)
        if results:
            self._pacer.observe(results)
            self._progress_at = now

    def window(self, now: float) -> int:
        """How many lines the client wants to hold."""
        buffer, gate = self._buffer, self._plan.gate
        if buffer.is_closed or buffer.awaits_ack_of_hand_back:
            return 0
        demand, batch, ahead = buffer.demand, buffer.batch_size, self._pacer.ahead(buffer.slots)
        wanted = self._holding - buffer.waiting + demand if demand or batch > 1 else 0
        window = max(buffer.slots + (parked := buffer.parked), wanted)
        self._obstacle = None
        if gate is None or gate.has_room_for(
            buffer.slots, running := self._runs(self._holding - parked), now
        ):
            return window + ahead - ahead % batch
        if self._holding < window:  # One run at a time, since each changes what the gate measures.
            self._obstacle = gate.obstacle(running, now)
        return self._holding if self._obstacle else min(window, self._holding + batch)

    def _runs(self, lines: int) -> int:
        """How many run at once, for so many lines."""
        return min(self._buffer.slots, math.ceil(max(0, lines) / self._buffer.batch_size))

    def _standing(self, window: int) -> Standing:
        return Standing(window, self._buffer.slots, self._buffer.parked, self._obstacle)

    def is_news(self, window: int) -> bool:
        """Whether it is worth a report of its own."""
        return self._is_connected and self._standing(window) != self._announced

    def announce(self, window: int) -> Standing:
        self._announced = self._standing(window)
        return self._announced

    def patience(self, now: float, ping_at: float) -> float:
        """How long the feeder may sleep, if nothing wakes it."""
        if self._buffer.waiting or self._buffer.has_results or (self._buffer.demand and self.is_working):
            return max(0.0, self._reported_at + REPORT_SECONDS - now)
        if self._follows_rate or self._plan.gate or self._abort_at is not None or not self._is_connected:
            return _TICK_SECONDS
        return max(0.01, ping_at - now)
