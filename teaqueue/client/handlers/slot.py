"""One slot's dealings with the buffer, whether its handler runs on a thread, as a task or in a process."""

import functools
from collections.abc import Sequence

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.handlers.attempt import Attempt
from teaqueue.client.handlers.calling import Calling
from teaqueue.client.handlers.endings import Ended, Ending, shown
from teaqueue.client.handlers.failure_log import log_failure, log_halving
from teaqueue.client.jobs import Job
from teaqueue.client.live import LiveRun
from teaqueue.client.outcome import SUCCESS
from teaqueue.client.processes.suspects import Suspects, shortest_timeout
from teaqueue.client.streak import Streak
from teaqueue.client.suspension import working_time
from teaqueue.protocol.work import Facts

_SMALL_BYTES = 1024
_NEWLINE = ord("\n")  # A number is quicker to look for than bytes.
_QUICK_SECONDS = 0.00005  # Slower lines take turns with those of other slots, and so make no streak.


class HandlerSlot:
    def __init__(self, number: int, buffer: JobBuffer, calling: Calling) -> None:
        self.number = number
        self.buffer = buffer
        # Those of the call that is going on. What a handler has left running may ask about earlier ones.
        self.jobs: Sequence[Job] = ()
        self._batch = calling.batch or 1
        self._show = calling.show
        self._live: list[LiveRun] = []
        self._streak: Streak | None = None
        self._seated: Job | None = None  # It has slot numbers, which only the buffer's own `finish` frees.
        self._suspects = Suspects(buffer)
        self._is_first_try = True
        if calling.batch:
            buffer.set_demand(number, calling.batch)  # So that the very first lease has a whole batch.

    def wants_value(self, job: Job) -> bool:
        return job.delivery.keeps_results or self._show is not None

    def take_batch(self) -> list[Job]:
        """Wait for the next half of a batch that has failed, or else a new one. Empty at the end."""
        jobs = self._suspects.await_next_group()
        self._is_first_try = not jobs
        if not jobs:
            jobs = self.buffer.take_batch(self.number, self._batch, is_exact=True)
            self._suspects.note_fresh_start()
        return jobs

    def give_up(self, jobs: Sequence[Job]) -> None:
        """The slot cannot go on, which is no fault of these."""
        self._end_call()
        self.buffer.hand_back(jobs)
        while group := self._suspects.next_group():
            self.buffer.hand_back(group)

    # While a call is going on.

    def attempt(self, jobs: Sequence[Job], started: float) -> Attempt:
        return Attempt(
            jobs[0].detail,
            functools.partial(self.should_stop, jobs, started),
            functools.partial(self.show_progress, jobs),
            lambda: self.numbers(jobs) if jobs is self.jobs else (self.number,),
        )

    def should_stop(self, jobs: Sequence[Job], started: float) -> bool:
        return any(map(self.buffer.is_stopped, jobs)) or _is_late(jobs, working_time() - started)

    def numbers(self, jobs: Sequence[Job]) -> tuple[int, ...]:
        wide = [job for job in jobs if job.delivery.has_wide_lines]
        self._seated = max(wide, key=lambda job: job.detail.slots) if wide else jobs[0]
        return self.buffer.slots_of(self.number, self._seated)

    def show_progress(self, jobs: Sequence[Job], fraction: float | None, text: str) -> None:
        if jobs is self.jobs:
            self._live = self._live or list(map(self.buffer.live.begin, jobs))
            for run in self._live:
                run.set_progress(fraction, text)

    # When it has ended.

    def _end_call(self) -> None:
        self.jobs = ()
        while self._live:
            self._live.pop().end()

    def finish(self, job: Job, began: float, seconds: float, ended: Ended) -> None:
        self.jobs, streak = (), self._streak
        if streak is not None:
            if streak.facts is not None:
                value = _small_output(ended, streak.facts)
                fits = value is not None
            else:
                value = ended  # type: ignore[assignment]
                fits = value is None or (type(value) is bytes and len(value) < _SMALL_BYTES)
            if (
                job.position == streak.position
                and job.delivery is streak.delivery
                and began + seconds < streak.limit
                and fits
                and not (self._live or job is self._seated or self.buffer.is_stopped(job))
            ):
                streak.position, streak.ended = job.position + 1, began + seconds
                streak.values.append(value)
                return
            streak.is_over, self._streak = True, None
        if self._live:
            self._end_call()
        timed_out = job.delivery.has_timeout and _is_late([job], seconds)
        if timed_out or type(ended) is Ending:
            self._finish_unusually(
                job, began, seconds, ended if isinstance(ended, Ending) else None, timed_out
            )
            if type(ended) is Ending and job.delivery.takes_outputs and _small_output(ended, ended.facts):
                self._begin_streak(job, began, seconds, ended.facts)
        elif self._show and not job.delivery.keeps_results:
            self._finish_by_showing(job, began, seconds, ended)  # type: ignore[arg-type]
        else:
            self.buffer.finish(job, SUCCESS, began, seconds, b"", b"", False, False, ended)  # type: ignore[arg-type]
            self._begin_streak(job, began, seconds)

    def _begin_streak(self, job: Job, began: float, seconds: float, facts: Facts | None = None) -> None:
        if seconds < _QUICK_SECONDS and not job.delivery.has_timeout:
            self._streak = Streak(job, began + seconds, facts)
            self.buffer.follow(self._streak)

    def _finish_by_showing(self, job: Job, began: float, seconds: float, value: bytes) -> None:
        try:
            if self._show and not self.buffer.is_stopped(job):
                self._show(value)
        except Exception:
            self.give_up([job])
            raise
        self._finish_unusually(job, began, seconds, shown(value), timed_out=False)

    def _finish_unusually(
        self, job: Job, began: float, seconds: float, ending: Ending | None, timed_out: bool
    ) -> None:
        if (timed_out or (ending and ending.status != SUCCESS)) and not self.buffer.is_stopped(job):
            log_failure(job, ending, timed_out)
        if ending and not timed_out:
            self.buffer.finish(
                job, ending.status, began, seconds, ending.output, ending.trace, facts=ending.facts
            )
        else:
            self.buffer.finish(job, "", began, seconds, b"", ending.trace if ending else b"", timed_out=True)

    def finish_batch(
        self, jobs: Sequence[Job], began: float, seconds: float, ended: Sequence[Ended] | Ending
    ) -> None:
        """An Ending is that of the whole call."""
        self._end_call()
        failure = ended if isinstance(ended, Ending) else None
        timed_out, each = _is_late(jobs, seconds), seconds / len(jobs)
        is_postponed = failure is not None and failure.facts.retry_after is not None
        if len(jobs) > 1 and (timed_out or (failure and not is_postponed)):
            if any(map(self.buffer.is_stopped, jobs)):
                self.buffer.finish_many(jobs, began, each, outcome="interrupted", status="")
                return
            if self._is_first_try:
                log_halving(jobs, failure, timed_out)
            self._suspects.split(jobs)
        else:
            for job, own in zip(
                jobs, [ended] * len(jobs) if isinstance(ended, Ending) else ended, strict=True
            ):
                self.finish(job, began, each, own)


def _small_output(ended: Ended, facts: Facts) -> bytes | None:
    """That of a success with these facts, if it can be a line of a report."""
    if type(ended) is Ending and ended.status == SUCCESS and ended.facts == facts:
        output = ended.output
        if len(output) < _SMALL_BYTES and _NEWLINE not in output and 0 not in output:
            return output
    return None


def _is_late(jobs: Sequence[Job], seconds: float) -> bool:
    return seconds > (shortest_timeout(jobs) or seconds)
