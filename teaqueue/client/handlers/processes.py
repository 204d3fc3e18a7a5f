"""The runner for handlers that need a core each: a Python process for each slot, which can be killed."""

import sys
import time
from collections import deque
from collections.abc import Callable, Sequence

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.handlers.calling import Calling
from teaqueue.client.handlers.endings import RAISED, Ending
from teaqueue.client.handlers.parcels import Parcels
from teaqueue.client.handlers.process import HandlerProcess
from teaqueue.client.handlers.process_link import Brief, Order, Progress, Through
from teaqueue.client.handlers.slot import HandlerSlot
from teaqueue.client.jobs import Job
from teaqueue.client.processes.watchdog import Watchdog, start_watchdog
from teaqueue.client.runner import JoinedQueue
from teaqueue.client.slot_values import SlotValues
from teaqueue.client.suspension import working_time
from teaqueue.core.columns import Layout

# A round trip takes longer than a quick line, so a process gets several at once. It still runs and reports each
# by itself, and those that turn out to be stuck behind a slow one go back to the queue.
_ORDER_SECONDS = 0.01
_LATEST_START_SECONDS = 0.05
_MOST_IN_AN_ORDER = 1000
_MOST_WITHOUT_A_NAP = 16
# What a line costs both processes, however quick its handler. Or the feeder would fetch more than can start.
_LEAST_LINE_SECONDS = 1e-5


class ProcessHandlerRunner:
    def __init__(self, calling: Calling, values: SlotValues | None) -> None:
        self._calling = calling
        self._values = values
        self._parcels = Parcels(calling.handler, calling.setup)
        self._watchdog: Watchdog | None = None

    def threads(self, buffer: JobBuffer, queue: JoinedQueue) -> Sequence[Callable[[], None]]:
        self._buffer, self._layout = buffer, queue.layout
        self._watchdog = start_watchdog(buffer.most_slots)
        return self.more_threads(range(buffer.most_slots))

    def more_threads(self, numbers: range) -> Sequence[Callable[[], None]]:
        assert self._watchdog
        shared = (self._calling, self._parcels, self._values, self._layout, self._watchdog)
        return [
            _Overseer(HandlerSlot(number, self._buffer, self._calling), *shared).work for number in numbers
        ]

    def interrupt(self) -> None:
        """Nothing to do: a slot checks whether its job is stopped while it waits for the reply."""

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.dismiss()


class _Overseer:
    """One slot's thread, with the process that it has at the moment."""

    def __init__(
        self,
        slot: HandlerSlot,
        calling: Calling,
        parcels: Parcels,
        values: SlotValues | None,
        layout: Layout,
        watchdog: Watchdog,
    ) -> None:
        self._slot = slot
        self._buffer = slot.buffer
        self._calling = calling
        self._parcels = parcels
        self._values = values
        self._layout = layout
        self._watchdog = watchdog
        self._process: HandlerProcess | None = None
        self._order_size = 1
        self._line_seconds = 0.0

    def work(self) -> None:
        try:
            while jobs := self._slot.take_batch() if self._calling.batch else self._take_lines():
                numbers, process = self._slot.numbers(jobs), None
                try:
                    process = self._process_for(numbers)
                finally:
                    if process is None:
                        self._slot.give_up(jobs)
                if process:
                    self._run(process, jobs, numbers)
        finally:
            self._end_process(is_gentle=True)

    def _take_lines(self) -> list[Job]:
        buffer = self._buffer
        if (job := buffer.take(self._slot.number)) is None:
            return []
        more = min(self._order_size - 1, buffer.waiting // max(1, buffer.slots))
        # A lone slot keeps the file's order, which handing lines back would break. After a failure that may halt
        # the queue nothing may start. Slot values are for one line.
        if (
            not more
            or buffer.most_slots == 1
            or job.delivery.may_halt
            or self._values
            or job.detail.slots > 1
        ):
            return [job]
        return [job, *buffer.take_ready(self._slot.number, more)]

    def _process_for(self, numbers: tuple[int, ...]) -> HandlerProcess | None:
        """None if the work was aborted meanwhile. One that has died while it was idle fails no line."""
        variables = {self._values.name: self._values.of(numbers)} if self._values else {}
        if self._process and (self._process.variables != variables or not self._process.is_alive):
            self._end_process(is_gentle=True)
        if self._process is None:
            self._process = HandlerProcess(self._slot.number, self._watchdog, variables)
            brief = Brief(sys.argv, self._calling.as_json, self._layout, bool(self._calling.batch), numbers)
            if not self._process.prepare(brief, self._parcels, lambda: self._buffer.is_aborted):
                self._end_process(is_gentle=False)
        return self._process

    def _end_process(self, is_gentle: bool) -> int:
        process, self._process = self._process, None
        return process.end((lambda: not self._buffer.is_aborted) if is_gentle else None) if process else 0

    def _run(self, process: HandlerProcess, jobs: Sequence[Job], numbers: tuple[int, ...]) -> None:
        slot, deadline = self._slot, time.monotonic() + _LATEST_START_SECONDS
        texts, details = [job.text for job in jobs], [job.delivery.detail(job.position) for job in jobs]
        process.send(Order(texts, details, numbers, slot.wants_value(jobs[0]), deadline))
        calls = _Calls(slot, jobs, bool(self._calling.batch))
        try:
            while True:
                if calls.left > _MOST_WITHOUT_A_NAP:  # Or this thread would wake for each line.
                    time.sleep(min(calls.left * self._line_seconds, _ORDER_SECONDS))
                is_overdue = time.monotonic() > deadline
                if through := calls.take_in(process.receive()):
                    self._adjust_order_size(through.seconds / (len(jobs) - calls.left - calls.handed_back))
                    calls.hand_back(keeps_running=False)
                    return
                if is_overdue:
                    calls.hand_back(keeps_running=True)
                if calls.should_stop():
                    break
        except EOFError:
            pass
        except BaseException:
            calls.hand_back(keeps_running=False)
            raise
        self._order_size = 1
        calls.hand_back(keeps_running=True)
        trace = b"The handler's process ended with status %d.\n" % self._end_process(is_gentle=False)
        calls.fail(Ending(RAISED, trace=trace))

    def _adjust_order_size(self, line_seconds: float) -> None:
        self._line_seconds = line_seconds
        fitting = int(_ORDER_SECONDS / max(line_seconds, 1e-7))
        self._order_size = max(1, min(fitting, 4 * self._order_size, _MOST_IN_AN_ORDER))


class _Calls:
    """The calls of one order that have not ended. The first of them is the one that runs."""

    def __init__(self, slot: HandlerSlot, jobs: Sequence[Job], is_batch: bool) -> None:
        self.handed_back = 0
        self._slot = slot
        self._batch = jobs if is_batch else None
        self._jobs = deque(jobs[:1] if is_batch else jobs)
        self._began = time.time()
        self._ordered = self._started = working_time()

    @property
    def left(self) -> int:
        return len(self._jobs)

    def _running(self) -> Sequence[Job]:
        if not self._slot.jobs:
            self._slot.jobs = self._batch or [self._jobs[0]]
        return self._slot.jobs

    def should_stop(self) -> bool:
        return bool(self._jobs) and self._slot.should_stop(self._running(), self._started)

    def take_in(self, messages: Sequence[object]) -> Through | None:
        slot, left = self._slot, len(self._jobs)
        longest = working_time() - self._ordered  # The process's own clock runs on during Ctrl-Z.
        for message in messages:
            if type(message) is tuple:
                (seconds, ended), job = message, self._jobs.popleft()
                seconds = seconds if seconds < longest else longest
                if self._batch:
                    slot.finish_batch(self._batch, self._began, seconds, ended)
                else:
                    slot.finish(job, self._began, seconds, ended)
                self._began += seconds if seconds > _LEAST_LINE_SECONDS else _LEAST_LINE_SECONDS
            elif isinstance(message, Through):
                return message
            elif isinstance(message, Progress) and self._jobs:
                slot.show_progress(self._running(), *message)
        if len(self._jobs) < left:
            self._started = working_time()
        return None

    def hand_back(self, keeps_running: bool) -> None:
        if (count := len(self._jobs) - keeps_running) > 0:
            self._slot.buffer.hand_back(self._batch or [self._jobs.pop() for _ in range(count)][::-1])
            self.handed_back += count
            if not keeps_running:
                self._slot.jobs = ()

    def fail(self, ending: Ending) -> None:
        seconds = working_time() - self._started
        if self._jobs and self._batch:
            self._slot.finish_batch(self._batch, self._began, seconds, ending)
        elif self._jobs:
            self._slot.finish(self._jobs[0], self._began, seconds, ending)
