"""The runner for plain Python functions: a thread for each slot."""

import functools
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.handlers.attempt import running
from teaqueue.client.handlers.calling import Calling, SetupFailed, reader, with_setup
from teaqueue.client.handlers.endings import Ended, Ending, raised, returned_for_batch, returning
from teaqueue.client.handlers.slot import HandlerSlot
from teaqueue.client.jobs import Job
from teaqueue.client.runner import JoinedQueue
from teaqueue.client.suspension import working_time


class ThreadRunner:
    def __init__(self, calling: Calling) -> None:
        self._calling = calling

    def threads(self, buffer: JobBuffer, queue: JoinedQueue) -> Sequence[Callable[[], None]]:
        self._buffer = buffer
        self._read = reader(self._calling.as_json, queue.layout)
        return self.more_threads(range(buffer.most_slots))

    def more_threads(self, numbers: range) -> Sequence[Callable[[], None]]:
        work = self._run_batches if self._calling.batch else self._run_lines
        return [
            functools.partial(work, HandlerSlot(number, self._buffer, self._calling)) for number in numbers
        ]

    def _set_up(self, slot: HandlerSlot, jobs: Sequence[Job]) -> Callable[[Any], Any]:
        """Only once it has work, so that an idle slot loads nothing."""
        if self._calling.setup is None:
            return self._calling.handler
        slot.jobs = jobs
        running.set((slot, jobs, math.inf))
        try:
            return with_setup(self._calling.handler, self._calling.setup())
        except BaseException as error:
            slot.give_up(jobs)
            raise SetupFailed(raised(error).trace) from None

    def _run_lines(self, slot: HandlerSlot) -> None:
        take, number, read = self._buffer.take, slot.number, self._read
        if (job := take(number)) is None:
            return
        call, delivery = self._set_up(slot, [job]), None
        while job:
            if job.delivery is not delivery:
                delivery, returned = job.delivery, returning(slot.wants_value(job))
                # Only a timeout needs the clock that stops for Ctrl-Z, and reading that slows a quick line.
                clock = working_time if delivery.has_timeout else time.monotonic
            slot.jobs = jobs = (job,)
            began, started = time.time(), clock()
            running.set((slot, jobs, started))
            try:
                ended = returned(call(read(job.text)))
            except BaseException as error:  # sys.exit() in a handler fails its line, like any exception.
                ended = raised(error)
            slot.finish(job, began, clock() - started, ended)
            job = take(number)

    def _run_batches(self, slot: HandlerSlot) -> None:
        call = None
        while jobs := slot.take_batch():
            call = call or self._set_up(slot, jobs)
            slot.jobs, began, started = jobs, time.time(), working_time()
            running.set((slot, jobs, started))
            ended: list[Ended] | Ending
            try:
                values = call([self._read(job.text) for job in jobs])
                ended = returned_for_batch(values, len(jobs), slot.wants_value(jobs[0]))
            except BaseException as error:
                ended = raised(error)
            slot.finish_batch(jobs, began, working_time() - started, ended)

    def interrupt(self) -> None:
        """A thread cannot be ended. Its line stays with us, and no retry starts, until the handler returns."""

    def close(self) -> None:
        pass
