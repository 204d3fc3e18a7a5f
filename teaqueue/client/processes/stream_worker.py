"""One process of a stream worker, from its first line to its exit.

We cannot see whether a silent worker is busy, or is waiting for more input before it flushes. So we *offer* it
another line. If it reads that without answering, it *reads ahead*. If it does not, we take the line back.
"""

import math
import select
import time
from collections.abc import Sequence
from dataclasses import dataclass

from teaqueue.client.feeding.pacer import HAND_BACK_SECONDS, REPORT_SECONDS
from teaqueue.client.jobs import Detail, Job
from teaqueue.client.outcome import SUCCESS, outcome_of
from teaqueue.client.processes.answers import Reading, Unanswered, keep_results
from teaqueue.client.processes.inlet import Inlet
from teaqueue.client.processes.process import Run
from teaqueue.client.processes.slot import ProcessSlot
from teaqueue.client.processes.stream_output import StreamOutput
from teaqueue.client.processes.suspects import Suspects
from teaqueue.client.processes.usage import usage_of
from teaqueue.client.runner import UntrustedWorker
from teaqueue.client.suspension import working_time
from teaqueue.core.text import printable
from teaqueue.net.waker import Waker, wait_until_readable
from teaqueue.protocol.work import MAX_OUTPUT_BYTES, Facts

_MOST_IN_BATCH = 8192
_BATCH_BYTES = 1024 * 1024
_FIRST_OFFER_SECONDS = 0.05
_PROMPTED_SECONDS = 0.1
_LONG_SILENCE_SECONDS = 1.0
_READ_AHEAD_OFFER_SECONDS = 0.005
# A worker that takes longer to exit gets a word, so that it does not look like a hang.
_QUIET_FINISH_SECONDS = 5.0
_PAUSE_SECONDS = 0.3  # A worker may take so long to answer what it holds when the queue is paused.
_DRY_SECONDS = 0.1  # The queue has had nothing for us for so long, so there is nothing left to send.


@dataclass
class Habits:
    """What a slot has learnt about its program, which holds for the next process too."""

    reads_ahead: bool = False
    longest_answer: float | None = None  # Known once it has answered without being made to flush.
    gives_results: bool = False


class StreamWorker:
    def __init__(self, slot: ProcessSlot, waker: Waker, habits: Habits, suspects: Suspects) -> None:
        self._slot = slot
        self._waker = waker  # Wakes when the buffer changes.
        self._habits = habits
        self._buffer = slot.buffer
        self._suspects = suspects
        # It has a group of suspects, and gets nothing else until it has answered them.
        self._is_on_trial = False
        self._inlet = Inlet()
        self._output = StreamOutput(slot.plumbing, slot.buffer.live, self._take_output)
        self._unanswered = Unanswered()
        self._batch = self._offer_size = 1
        self._answered = 0
        self._patience = _FIRST_OFFER_SECONDS
        self._progress_at = self._sent_at = working_time()  # Progress: an answer, or the end of idling.
        self._is_offer_open = self._timed_out = self._has_withdrawn = False
        self._is_finishing = False  # Its input has ended, and it has answered every line.
        self._dry_since: float | None = None
        self._paused_at: float | None = None

    @property
    def _is_being_ended(self) -> bool:
        return (
            outcome_of(SUCCESS, self._buffer.is_aborted, self._timed_out, self._slot.was_signalled) != "done"
        )

    def close(self) -> None:
        self._want(0)
        try:
            self._slot.end_worker()  # First, or it would complain of a broken pipe.
        finally:
            self._inlet.close()
            self._output.abandon()

    def run(self, jobs: Sequence[Job], is_trial: bool) -> None:
        """Start with these. The lines that it leaves unanswered become suspects."""
        slot, output, began = self._slot, self._output, time.time()
        self._is_on_trial = is_trial
        self._send(jobs)
        streams = [self._inlet.read_end, output.stdout.write_end, output.stderr.write_end]
        process = slot.start(self._unanswered, slot.recipe.for_lines([], slot.number), Detail(), streams)
        poller = select.poll()
        for descriptor in (
            process.exit_descriptor,
            output.stdout.read_end,
            output.stderr.read_end,
            self._waker.fileno(),
        ):
            poller.register(descriptor, select.POLLIN)
        while process.exit_descriptor not in self._wait(poller):
            # Asked first. Otherwise a line that is read and answered in between would look read and unanswered.
            is_read = self._inlet.is_read()
            output.stdout.pump()
            self._feed(is_read, working_time())
            self._check_deadline(process, working_time())
            self._follow_pause(process)
        self._conclude(process, jobs[0], began)

    def _wait(self, poller: "select.poll") -> list[int]:
        inlet, stderr = self._inlet, self._output.stderr
        self._output.show_under(self._unanswered.oldest() if self._unanswered else None)
        if is_sending := inlet.is_open and bool(inlet.unsent):
            poller.register(inlet.write_end, select.POLLOUT)
        # Nothing signals that a pipe has been read, so we look, and less often the longer it takes.
        seconds = min(0.1, 0.001 + (working_time() - self._sent_at) / 8)
        is_idle = inlet.is_open and not (
            self._unanswered or self._is_on_trial or self._buffer.is_closed or self._buffer.waiting
        )
        ready = [
            descriptor
            for descriptor, _ in poller.poll(None if is_idle and self._dry_since else seconds * 1000)
        ]
        if is_sending:
            poller.unregister(inlet.write_end)
            inlet.flush()
        if self._waker.fileno() in ready:
            self._waker.clear()
        if stderr.read_end in ready:
            stderr.follow_size()
            stderr.pump()
        return ready

    def _take_output(self, data: bytes) -> None:
        buffer, reading = self._buffer, self._unanswered.read(data, self._inlet.unread())
        jobs, _, printed, repeated, long_answer = reading
        jobs = [long_answer.job, *jobs] if long_answer else jobs
        if repeated is not None and not self._is_being_ended:
            buffer.hand_back(jobs)  # Any of the answers that came with it may be false.
            raise UntrustedWorker(
                f"the worker answered the line {printable(repeated, 80)} twice, so some of its other output looks "
                "like answers. Lines that it answered just before may be logged as done wrongly: check them, and "
                "use teaqueue redo. Print each line back once, with any result after a tab, and the rest to stderr."
            )
        try:
            if printed:
                self._output.print(printed)  # First, so that no line is done whose result was lost.
        except BaseException:
            buffer.hand_back(jobs)
            raise
        if not jobs:
            return
        now = working_time()
        # An answer that only our offer has pushed out of its buffer was slow because we were patient.
        is_prompted = self._is_offer_open and now - self._sent_at < _PROMPTED_SECONDS
        waited, self._progress_at, self._is_offer_open = now - self._progress_at, now, False
        began, each = time.time() - waited, waited / len(jobs)
        needed = now - self._sent_at if is_prompted else waited
        if self._is_being_ended:
            self._unanswered.add(jobs)  # What a worker says while it is being ended does not count.
            return
        self._report(reading, began, each)
        if self._inlet.is_open:
            self._habits.longest_answer = max(self._habits.longest_answer or 0, needed)
        self._answered += len(jobs)
        # A batch takes about one report's time, and grows only as fast as the worker proves itself.
        limits = (
            REPORT_SECONDS * len(jobs) / max(needed, 1e-9),
            2 * self._answered,
            max(2, _BATCH_BYTES / (len(jobs[0].text) + 1)),
        )
        self._batch = max(1, int(min(_MOST_IN_BATCH, *limits)))

    def _report(self, reading: Reading, began: float, each: float) -> None:
        buffer, (jobs, results, _, _, long_answer) = self._buffer, reading
        if long_answer:
            buffer.finish_many([long_answer.job], began, each, values=[long_answer.collector.value()])
        values: Sequence[bytes] = ()
        if jobs and keep_results(jobs):
            from teaqueue.core.result_rows import NOTHING, of_answers

            values = of_answers(results) if results else [NOTHING] * len(jobs)
            self._habits.gives_results = self._habits.gives_results or values.count(NOTHING) < len(values)
            if not self._habits.gives_results:
                self._slot.plumbing.warn_once(
                    "The worker printed its line back with no result, so --results has null for it. "
                    "To give one, print line<TAB>result."
                )
        if self._slot.options.capture and results:
            for index, (job, result) in enumerate(zip(jobs, results, strict=True)):
                stdout = b"" if result is None else result + b"\n"
                facts = Facts(stdout_cut=(cut := max(0, len(stdout) - MAX_OUTPUT_BYTES)))
                buffer.finish_many(
                    [job], began, each, stdout[cut:], values=values[index : index + 1], facts=facts
                )
        elif jobs:
            buffer.finish_many(jobs, began, each, values=values)

    def _want(self, count: int) -> None:
        self._buffer.set_demand(self._slot.number, count)

    def _send(self, jobs: Sequence[Job]) -> None:
        self._sent_at, self._dry_since, self._has_withdrawn = working_time(), None, False
        if not self._unanswered:
            self._progress_at = self._sent_at
        self._unanswered.add(jobs)
        self._inlet.send(jobs)
        self._want(0)

    def _feed(self, is_read: bool, now: float) -> None:
        """Send more lines, take unread ones back, or end the input. `is_read`: the pipe is empty."""
        if not self._inlet.is_open:
            return
        if self._buffer.is_closed:
            if not self._has_withdrawn:
                self._withdraw(keep_one=False)
            if not self._inlet.unsent:
                self._end_input(now)
        elif self._is_on_trial:
            self._follow_trial(is_read, now)
        elif not is_read:
            self._want(0)
            if now - self._sent_at > HAND_BACK_SECONDS and not self._has_withdrawn:
                self._withdraw(
                    keep_one=self._habits.reads_ahead or not self._inlet.has_begun(len(self._unanswered))
                )
        elif len(self._unanswered) < self._batch:
            self._top_up(self._batch, now)
        else:
            self._offer(now)

    def _follow_trial(self, is_read: bool, now: float) -> None:
        if self._unanswered:
            # It may be waiting for more input, and that must not look like a timeout.
            allowed = 0 if self._habits.longest_answer is None else self._silence_allowed()
            allowed = min(allowed, (self._unanswered.oldest().detail.timeout or math.inf) / 2)
            if not self._inlet.unsent and now - self._progress_at >= allowed:
                self._end_input(now)
        elif is_read and not self._buffer.awaits_ack_of_failure:
            if group := self._suspects.next_group():
                self._send(group)
            else:
                self._is_on_trial = False

    def _withdraw(self, keep_one: bool) -> None:
        withdrawn = self._inlet.take_back(keep_one)
        self._unanswered.remove(withdrawn)
        self._buffer.hand_back(withdrawn)
        self._has_withdrawn, self._batch, self._offer_size = True, 1, 1
        if withdrawn and not keep_one:
            self._is_offer_open, self._sent_at = False, working_time()
            self._patience = min(4 * self._patience, _LONG_SILENCE_SECONDS)

    def _top_up(self, count: int, now: float) -> bool:
        if jobs := self._slot.fit_for_a_stream(self._buffer.take_ready(self._slot.number, count)):
            self._suspects.note_fresh_start()
            self._send(jobs)
            return True
        self._dry_since = self._dry_since or now
        if self._unanswered:
            self._want(count)
            silence = now - max(self._progress_at, self._sent_at)
            if now - self._dry_since > _DRY_SECONDS and silence > self._silence_allowed():
                self._end_input(now)
        else:
            self._want(0)
        return False

    def _silence_allowed(self) -> float:
        """Closing stdin makes a worker flush, but costs a restart, which may load a model."""
        return (
            0
            if self._habits.reads_ahead
            else max(_LONG_SILENCE_SECONDS, 4 * (self._habits.longest_answer or 0))
        )

    def _offer(self, now: float) -> None:
        if self._is_offer_open:  # It has read the offer, and still not answered.
            self._habits.reads_ahead, self._is_offer_open = True, False
            self._offer_size = (
                min(2 * self._offer_size, _MOST_IN_BATCH) if now - self._sent_at < REPORT_SECONDS else 1
            )
        patience = self._patience if self._habits.longest_answer is None else self._silence_allowed()
        if now - max(self._progress_at, self._sent_at) > (
            _READ_AHEAD_OFFER_SECONDS if self._habits.reads_ahead else patience
        ):
            self._is_offer_open = self._top_up(self._offer_size, now)

    def _end_input(self, now: float) -> None:
        self._inlet.end()
        self._sent_at = now
        self._want(0)

    def _follow_pause(self, process: Run) -> None:
        """A worker whose lines were quick has many in its own buffer, out of our reach. If they have turned slow, we
        keep it from answering, which stops it between two lines. Ending it could lose what it has not flushed.
        """
        buffer, stderr = self._buffer, self._output.stderr
        self._paused_at = (self._paused_at or working_time()) if buffer.is_paused else None
        if self._paused_at is None or working_time() - self._paused_at < _PAUSE_SECONDS:
            return
        # One that reads ahead of its own accord is working on all that it has.
        if len(self._unanswered) < 2 or self._habits.reads_ahead or buffer.is_closed or self._is_being_ended:
            return
        self._withdraw(keep_one=False)
        with self._output.plugged():
            while buffer.is_paused and not (buffer.is_closed or self._is_being_ended or process.has_exited()):
                wait_until_readable([self._waker.fileno(), stderr.read_end], 0.1)
                self._waker.clear()
                stderr.pump()
            self._progress_at = self._sent_at = working_time()

    def _check_deadline(self, process: Run, now: float) -> None:
        if self._unanswered:
            if (timeout := self._unanswered.oldest().detail.timeout) and now - self._progress_at > timeout:
                self._timed_out = True
                process.end()
        elif not (self._inlet.is_open or self._is_being_ended):
            self._is_finishing = True
            if now - max(self._progress_at, self._sent_at) > _QUIET_FINISH_SECONDS:
                self._slot.plumbing.warn_once(
                    "Waiting for the worker to exit, now that its input has ended. Ctrl-C twice ends it."
                )

    def _conclude(self, process: Run, first: Job, began: float) -> None:
        slot, buffer, output = self._slot, self._buffer, self._output
        status = slot.reap()
        output.seal()
        if self._unanswered.is_mid_line:
            if status == SUCCESS:  # Only a clean exit shows that a last line without a newline is whole.
                self._take_output(b"\n")
            elif partial := self._unanswered.take_partial():
                output.print(partial + b"\n")
        stderr, stderr_cut = output.close()
        self._inlet.end()
        # A worker that answers nothing is blamed for its first line, read or not. Otherwise it would restart for ever.
        unread = [job for job in self._inlet.take_back(keep_one=False) if self._answered or job is not first]
        left = {id(job): job for job in self._unanswered}
        buffer.hand_back([job for job in unread if left.pop(id(job), None)])
        jobs, seconds = list(left.values()), max(0.0, time.time() - began)
        if jobs or status != SUCCESS:
            slot.await_own_signal(status, seconds)
        if not jobs:
            self._judge_exit(status)
        if buffer.is_aborted or slot.was_signalled:
            buffer.hand_back(jobs)
        elif len(jobs) == 1 and not self._answered:
            status = "no answer" if status == SUCCESS else status
            facts = Facts(*usage_of(process.usage), stderr_cut=stderr_cut)
            buffer.finish(jobs[0], status, began, seconds, b"", stderr, self._timed_out, facts=facts)
        else:
            # A worker that answers line by line has most likely died of the next.
            is_prompt = self._answered and not self._habits.reads_ahead
            self._suspects.split(jobs, first_size=1 if is_prompt else None)

    def _judge_exit(self, status: str) -> None:
        """Its lines stay done. But it may have had more to do, such as writing a summary."""
        if self._slot.was_signalled and self._is_finishing:
            self._slot.plumbing.warn_once(
                "The worker had answered its lines, but was ended before it had finished."
            )
        elif status != SUCCESS and not self._is_being_ended:
            how = f"exit {status}" if status.isdecimal() else status
            self._slot.plumbing.warn_once(f"The worker answered its lines, and then failed with {how}.")
        else:
            return
        self._buffer.note_failed_worker()
