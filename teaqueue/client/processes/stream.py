"""The runner for long-lived workers, which read many lines and print each back when it is done.

We cannot see whether a silent worker is busy or is waiting for more input before it flushes. So we offer
it another line: if it reads that without answering, it reads ahead, and if not, we take the line back.
"""

import contextlib
import os
import select
import time
from collections import deque
from collections.abc import Sequence

from teaqueue.client.feeding.pacer import HAND_BACK_SECONDS, REPORT_SECONDS
from teaqueue.client.processes.relay import READ_BYTES, Relay
from teaqueue.client.processes.sessions import KILL_AFTER_SECONDS
from teaqueue.client.processes.slot import ProcessSlot
from teaqueue.client.processes.stream_pipes import Inlet, Unanswered
from teaqueue.client.tray import Detail, Job
from teaqueue.net.waker import Waker
from teaqueue.protocol.work import MAX_OUTPUT_BYTES

_MOST_IN_BATCH = 8192
_BATCH_BYTES = 1024 * 1024
_FIRST_OFFER_SECONDS = 0.05
_LONG_SILENCE_SECONDS = 1.0
_READ_AHEAD_OFFER_SECONDS = 0.005
_DRY_SECONDS = 0.1  # The queue has had nothing for us for so long, so there is nothing left to send.


class StreamSlot(ProcessSlot):
    reads_ahead = False
    longest_answer: float | None = None  # Known once the worker has answered without being made to flush.

    def work(self) -> None:
        self.waker = Waker()
        self.tray.listeners.append(self.waker.wake)
        is_shared = self.tray.most_slots > 1
        suspects: deque[Job] = deque()
        with contextlib.ExitStack() as cleanup:
            self.printed = cleanup.enter_context(contextlib.closing(Relay(1, is_shared)))
            self.errors = (
                cleanup.enter_context(contextlib.closing(Relay(2, is_shared))) if is_shared else None
            )
            while not self.tray.is_closed:
                is_alone = bool(suspects)
                if job := suspects.popleft() if suspects else self.tray.take(self.number):
                    recalls = self.tray.recalls
                    with contextlib.closing(_Life(self, is_alone)) as life:
                        suspects += life.run(job)
                    self.tray.wait_until_heard()
                    if self.tray.recalls != recalls:
                        self.tray.hand_back(list(suspects))
                        suspects.clear()
                        self.tray.waker.wake()
        self.tray.hand_back(list(suspects))


class _Life:
    """One worker process, from its first line to its exit."""

    def __init__(self, slot: StreamSlot, is_alone: bool) -> None:
        self._slot = slot
        self._tray = slot.tray
        self._is_alone = is_alone
        self._inlet = Inlet()
        self._output, self._output_end = os.pipe()
        os.set_blocking(self._output, False)
        self._unanswered = Unanswered()
        slot.jobs = self._unanswered
        self._batch = self._offer_size = 1
        self._answered = 0
        self._patience = _FIRST_OFFER_SECONDS
        self._progress_at = self._sent_at = time.monotonic()  # Progress: an answer, or the end of idling.
        self._is_offer_open = self._timed_out = self._has_withdrawn = False
        self._dry_since: float | None = None

    def close(self) -> None:
        self._tray.demand.pop(self._slot.number, None)
        self._slot.jobs = []
        self._inlet.close()
        os.close(self._output)
        os.close(self._output_end)

    def run(self, job: Job) -> list[Job]:
        """Returns the lines that were left unanswered and must each be tried alone."""
        slot, began = self._slot, time.time()
        self._send([job])
        streams = [self._inlet.read_end, self._output_end, *([slot.errors.write_end] if slot.errors else [])]
        process = slot.start(b"", job[0].detail(job[1]) if self._is_alone else Detail(), streams)
        poller = select.poll()
        for descriptor in (process.exit_descriptor, self._output, slot.waker.fileno()):
            poller.register(descriptor, select.POLLIN)
        if slot.errors:
            poller.register(slot.errors.read_end, select.POLLIN)
        while process.exit_descriptor not in self._wait(poller):
            is_read = self._inlet.is_read()  # Before the answers, or one could slip in between.
            self._read_answers()
            self._feed(is_read, time.monotonic())
            self._check_deadline(time.monotonic())
        return self._conclude(job, began)

    def _wait(self, poller: "select.poll") -> list[int]:
        inlet, slot = self._inlet, self._slot
        if is_sending := inlet.is_open and bool(inlet.unsent):
            poller.register(inlet.write_end, select.POLLOUT)
        # Nothing signals that a pipe has been read, so we look, and less often the longer it takes.
        seconds = min(0.1, 0.001 + (time.monotonic() - self._sent_at) / 8)
        is_idle = inlet.is_open and not self._unanswered and not self._tray.is_closed and not self._tray.jobs
        ready = [
            descriptor
            for descriptor, _ in poller.poll(None if is_idle and self._dry_since else seconds * 1000)
        ]
        if is_sending:
            poller.unregister(inlet.write_end)
            inlet.flush()
        if slot.waker.fileno() in ready:
            slot.waker.clear()
        if slot.errors and slot.errors.read_end in ready:
            slot.errors.pump()
        return ready

    def _read_answers(self) -> bool:
        try:
            data = os.read(self._output, READ_BYTES)
        except BlockingIOError:
            return False
        self._take_output(data)
        return True

    def _take_output(self, data: bytes) -> None:
        slot, tray = self._slot, self._tray
        jobs, results, printed = self._unanswered.read(data, self._inlet.unread())
        try:
            if printed:
                slot.printed.feed(printed)  # First, so that no line is done whose result was lost.
        except BaseException:
            tray.hand_back(jobs)
            raise
        if not jobs:
            return
        now = time.monotonic()
        waited, self._progress_at, self._is_offer_open = now - self._progress_at, now, False
        began, each = time.time() - waited, waited / len(jobs)
        if self._timed_out or tray.is_aborted or slot.is_interrupted:
            self._unanswered.add(jobs)  # What a worker says while it is being ended does not count.
            return
        if slot.options.capture and any(results):
            for job, result in zip(jobs, results, strict=True):
                tray.finish(job, "done", "0", began, each, result[-MAX_OUTPUT_BYTES:])
        else:
            tray.finish_many(jobs, "done", began, each)
        if self._inlet.is_open:
            slot.longest_answer = max(slot.longest_answer or 0, waited)
        self._answered += len(jobs)
        limits = (REPORT_SECONDS / max(each, 1e-9), 2 * self._answered, _BATCH_BYTES / (len(jobs[0][2]) + 1))
        self._batch = max(1, int(min(_MOST_IN_BATCH, *limits)))

    def _send(self, jobs: Sequence[Job]) -> None:
        self._sent_at, self._dry_since, self._has_withdrawn = time.monotonic(), None, False
        if not self._unanswered:
            self._progress_at = self._sent_at
        self._unanswered.add(jobs)
        self._inlet.send(jobs)
        self._tray.demand.pop(self._slot.number, None)

    def _feed(self, is_read: bool, now: float) -> None:
        if not self._inlet.is_open:
            return
        if self._is_alone or self._tray.is_closed:
            if not (self._is_alone or self._has_withdrawn):
                self._withdraw(keep_one=False)
            if not self._inlet.unsent:
                self._end_input(now)
        elif not is_read:
            self._tray.demand.pop(self._slot.number, None)
            if now - self._sent_at > HAND_BACK_SECONDS and not self._has_withdrawn:
                self._withdraw(
                    keep_one=self._slot.reads_ahead or not self._inlet.has_begun(len(self._unanswered))
                )
        elif len(self._unanswered) < self._batch:
            self._top_up(self._batch, now)
        else:
            self._offer(now)

    def _withdraw(self, keep_one: bool) -> None:
        withdrawn = self._inlet.take_back(keep_one)
        self._unanswered.remove(withdrawn)
        self._tray.hand_back(withdrawn)
        self._tray.waker.wake()
        self._has_withdrawn, self._batch, self._offer_size = True, 1, 1
        if withdrawn and not keep_one:
            self._is_offer_open, self._sent_at = False, time.monotonic()
            self._patience = min(4 * self._patience, _LONG_SILENCE_SECONDS)

    def _top_up(self, count: int, now: float) -> bool:
        if jobs := self._tray.take_many(self._slot.number, count, wait=False):
            self._send(jobs)
            return True
        self._dry_since = self._dry_since or now
        if self._unanswered:
            self._tray.demand[self._slot.number] = count
            silence = now - max(self._progress_at, self._sent_at)
            if now - self._dry_since > _DRY_SECONDS and silence > self._silence_allowed():
                self._end_input(now)
        else:
            self._tray.demand.pop(self._slot.number, None)
        return False

    def _silence_allowed(self) -> float:
        """Closing stdin makes a worker flush, but costs a restart, which may load a model."""
        return (
            0 if self._slot.reads_ahead else max(_LONG_SILENCE_SECONDS, 4 * (self._slot.longest_answer or 0))
        )

    def _offer(self, now: float) -> None:
        slot = self._slot
        if self._is_offer_open:
            slot.reads_ahead, self._is_offer_open = True, False
            self._offer_size = (
                min(2 * self._offer_size, _MOST_IN_BATCH) if now - self._sent_at < REPORT_SECONDS else 1
            )
        patience = self._patience if slot.longest_answer is None else self._silence_allowed()
        if now - max(self._progress_at, self._sent_at) > (
            _READ_AHEAD_OFFER_SECONDS if slot.reads_ahead else patience
        ):
            self._is_offer_open = self._top_up(self._offer_size, now)

    def _end_input(self, now: float) -> None:
        self._inlet.end()
        self._sent_at = now
        self._tray.demand.pop(self._slot.number, None)

    def _check_deadline(self, now: float) -> None:
        assert self._slot.process
        if self._unanswered:
            lease, index, _ = self._unanswered.oldest()
            if (timeout := lease.detail(index).timeout) and now - self._progress_at > timeout:
                self._timed_out = True
                self._slot.process.end()
        elif not self._inlet.is_open and now - max(self._progress_at, self._sent_at) > KILL_AFTER_SECONDS:
            self._slot.process.end()

    def _conclude(self, first: Job, began: float) -> list[Job]:
        slot, tray = self._slot, self._tray
        status = slot.reap()
        for _ in range(16):
            if not (self._read_answers() | bool(slot.errors and slot.errors.pump())):
                break
        if partial := self._unanswered.take_partial():
            # Only a clean exit shows that a last line without a newline is whole.
            (self._take_output if status == "0" else slot.printed.feed)(partial + b"\n")
        for relay in filter(None, (slot.printed, slot.errors)):
            relay.finish()
        self._inlet.end()
        unread = [job for job in self._inlet.take_back(keep_one=False) if self._answered or job is not first]
        left = {id(job): job for job in self._unanswered}
        tray.hand_back([job for job in unread if left.pop(id(job), None)])
        jobs, seconds = list(left.values()), max(0.0, time.time() - began)
        if jobs:
            slot.await_own_signal(status, seconds)
        if tray.is_aborted or slot.is_interrupted:
            tray.hand_back(jobs)
        elif len(jobs) == 1 and not self._answered:
            outcome = "timeout" if self._timed_out else "failed"
            tray.finish(jobs[0], outcome, "no answer" if status == "0" else status, began, seconds)
        else:
            return jobs
        return []
