"""The client's main loop: the socket, the clock and the slots' threads. Its decisions are in policy.py."""

import functools
import os
import select
import time
from collections.abc import Callable, Sequence

from teaqueue import system
from teaqueue.client.background import start_thread
from teaqueue.client.buffer import JobBuffer
from teaqueue.client.feeding.dialer import Dialer
from teaqueue.client.feeding.heartbeat import Heartbeat
from teaqueue.client.feeding.outbox import Outbox
from teaqueue.client.feeding.pacer import REPORT_SECONDS
from teaqueue.client.feeding.plan import Plan, Tally
from teaqueue.client.feeding.policy import Policy
from teaqueue.client.feeding.uploader import Uploader
from teaqueue.client.questions import ANSWERS
from teaqueue.client.runner import JoinedQueue, Runner, UntrustedWorker
from teaqueue.client.suspension import working_time
from teaqueue.core.text import printable
from teaqueue.core.values import plural
from teaqueue.errors import Refused, Say, TeaqueueError, Unreachable
from teaqueue.net.channel import Channel
from teaqueue.net.finding import Link
from teaqueue.net.waker import Waker
from teaqueue.protocol import work
from teaqueue.protocol.peeking import Glimpses, Peek
from teaqueue.protocol.replies import Error
from teaqueue.protocol.work import Result

_LAST_REPORT_SECONDS = 5.0


class Feeder:
    def __init__(self, plan: Plan, runner: Runner, say: Say) -> None:
        self.id = f"{system.this_process()}/{os.urandom(6).hex()}"
        self._plan = plan
        self._runner = runner
        self._say = say
        self._waker = Waker()
        self._buffer = JobBuffer(
            plan.slots, plan.most_slots, self._waker.wake, plan.keeps_order, len(plan.slot_values)
        )
        self._policy = Policy(plan, self._buffer, working_time())
        self._dialer = Dialer(plan.target, plan.token, say, self._waker.wake, plan.began or time.time())
        self._outbox = Outbox(say)
        self._uploader = Uploader(self._outbox.next_number)
        self._channel: Channel | None = None
        self._heartbeat: Heartbeat  # For as long as there is a channel.
        self._has_started_threads = self._has_own_server = False
        self._running_threads: set[object] = set()
        self._failure: BaseException | None = None

    @property
    def tally(self) -> Tally:
        return self._policy.tally

    @property
    def wakeup_descriptor(self) -> int:
        """Writing to it wakes `run`. It never blocks, so it suits signal.set_wakeup_fd."""
        return self._waker.write_end

    @property
    def is_working(self) -> bool:
        return self._policy.is_working

    @property
    def finds_no_server(self) -> bool:
        """It would take lines, and its latest try to connect has failed."""
        return self._dialer.has_failed and not self._policy.is_stopping

    @property
    def _is_over(self) -> bool:
        if self._running_threads or not self._buffer.is_closed:
            return False
        may_upload = self._channel and not self._buffer.is_aborted
        return not (may_upload and (self._uploader or self._buffer.has_results))

    def stop(self, abort_after: float | None = None) -> None:
        """Take no more lines, and after so many seconds end those that run. Safe in a signal handler."""
        self._policy.stop(None if abort_after is None else working_time() + abort_after)
        if abort_after == 0:
            self._buffer.abort()  # Without waiting for the next turn, so that no run succeeds meanwhile.
        self._waker.wake()

    def expect_own_server(self) -> None:
        """No other will take its place, so once it has closed there is nobody to dial."""
        self._has_own_server = True

    def server_has_ended(self) -> None:
        self._policy.expect_no_server()
        self.stop()

    def run(self) -> Tally:
        """Work until stopped. A slot's error is raised only after running lines have ended and been reported.

        If this thread itself runs out of memory, the workers are killed, and their lines go back as after a crash.
        """
        try:
            while not self._is_over:
                try:
                    self._turn()
                except TeaqueueError as error:
                    self._fail(error)
            self._take_leave()
        finally:
            self._buffer.close()
            self._dialer.cancel()
            self._runner.close()  # This kills the workers, if an error has left any running.
            self._disconnect()
        if self._failure:
            raise self._failure
        return self.tally

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self.stop(abort_after=0 if isinstance(error, BrokenPipeError | UntrustedWorker) else None)

    def _turn(self) -> None:
        policy, now = self._policy, working_time()
        if not self._channel and policy.needs_server(bool(self._outbox)):
            self._connect()
        if policy.may_miss_the_end:
            self._consider_leaving(now)
        if policy.steer(now):
            self._runner.interrupt()
        if policy.is_report_due(now):
            self._report(now)
        self._buffer.questions.send(self._channel.queue if self._channel else None)
        while self._channel and (piece := self._uploader.next_piece()):
            self._channel.queue(piece.frame())
        if arrived := self._uploader.take_arrived():
            self._report(now, arrived)
            self._waker.wake()  # For the next upload.
        if not self._is_over:
            ping_at = self._heartbeat.due(self.is_working) if self._channel else now
            self._exchange(policy.patience(now, ping_at))

    def _connect(self) -> None:
        try:
            link = self._dialer.poll()
        except Exception as error:  # It would fail the same way again, so results go to disk from here on.
            self._policy.expect_no_server()
            self._fail(error)
        else:
            if link:
                self._join(link)

    def _consider_leaving(self, now: float) -> None:
        if ending := self._dialer.missed_ending():
            self._say("info", "The server has finished without this client.")
            self._policy.note_end(ending.failed)
        elif self._policy.has_waited_too_long(now):
            self._say("info", "No server for 5 minutes, so leaving.")
            self._policy.stop()

    def _join(self, link: Link) -> None:
        self._channel = link.channel
        self._policy.note_connected()
        self._heartbeat = Heartbeat(link.channel, link.hello.lost_after)
        if not self._has_started_threads:
            self._has_started_threads = True
            queue = JoinedQueue(link.hello.layout, self._dialer.whereabouts.variable)
            self._start_threads(self._runner.threads(self._buffer, queue))
        self._uploader.restart()
        # Results come before the join, since the server takes back every line that a join does not name.
        if owed := self._outbox.take_all(link.hello.queue_id):
            self._send_report(owed, window=0)
        plan, holding = self._plan, self._policy.holding()
        join = work.Join(
            self.id,
            os.uname().nodename,
            self._buffer.slots,
            holding,
            plan.command,
            plan.has,
            plan.slot_values,
            plan.is_serial and plan.slots == plan.most_slots,
        )
        self._channel.queue(join.frame())

    def _start_threads(self, tasks: Sequence[Callable[[], None]]) -> None:
        for task in tasks:
            self._running_threads.add(token := object())
            try:
                start_thread("slot", task, functools.partial(self._note_thread_end, token))
            except Refused:
                self._running_threads.discard(token)
                raise

    def _set_slots(self, count: int) -> None:
        count, threads = count or system.usable_cores(), self._buffer.most_slots
        self._say("info", f"Now running {plural(count)} at once.")
        self._policy.set_slots(count)
        if self._buffer.most_slots > threads:
            self._start_threads(self._runner.more_threads(range(threads, count)))

    def _note_thread_end(self, token: object, error: BaseException | None) -> None:
        try:
            if error:
                self._fail(error)
        finally:
            self._running_threads.discard(token)
            self._waker.wake()

    def _report(self, now: float, uploaded: Sequence[Result] = (), is_last: bool = False) -> None:
        results, uploads = self._buffer.collect()
        self._uploader.add(uploads)
        results += [*uploaded, *(self._uploader.give_up() if is_last else ())]
        for result in results if self._plan.logs_lines else ():
            for text in self._policy.texts_of(result):
                self._say(
                    "detail",
                    f"{result.outcome.capitalize()} after {result.seconds:.2f}s: {printable(text, 200)}",
                )
        self._policy.settle(results, now)
        window = self._policy.window(now)
        if results or self._policy.is_news(window):
            self._send_report(results, window)
        self._note_owed()

    def _note_owed(self) -> None:
        self._buffer.note_owed(self._outbox.size + self._uploader.size)

    def _send_report(self, results: list[Result], window: int) -> None:
        number = self._outbox.add(results)
        if self._channel:
            self._channel.queue(work.Report(number, results, *self._policy.announce(window)).frame())
            self._heartbeat.sent()
        else:
            self._outbox.keep_on_disk()

    def _exchange(self, seconds: float) -> None:
        """Send, wait, and deal with what arrives."""
        channel, poller = self._channel, select.poll()
        poller.register(self._waker, select.POLLIN)
        try:
            if channel:
                self._heartbeat.beat(self.is_working)
                channel.write()
                poller.register(channel.socket, select.POLLIN | (select.POLLOUT if channel.has_output else 0))
            for descriptor, events in poller.poll(0 if channel and channel.received else seconds * 1000):
                if descriptor == self._waker.fileno():
                    self._waker.clear()
                elif channel:
                    self._heartbeat.heard()
                    if events != select.POLLOUT:
                        channel.read()
        except OSError:
            if channel:
                channel.read_last_words()
            self._disconnect()
        while channel and channel.received:
            if (message := channel.received.popleft()).kind in ANSWERS:
                self._buffer.questions.answer(message)
            else:
                self._receive(work.read_from_server(message))

    def _receive(self, message: work.FromServer | None) -> None:
        policy = self._policy
        match message:
            case work.LeaseMessage():
                policy.accept(message, working_time())
            case work.Ack(number=number):
                self._buffer.acknowledge(self._outbox.acknowledge(number, bool(self._channel)))
                self._uploader.acknowledge(number)
                self._note_owed()
            case work.Paused(is_paused=is_paused):
                self._buffer.set_paused(is_paused)
            case work.SetSlots(count=count):
                self._set_slots(count)
            case Peek() if self._channel:
                self._channel.queue(
                    Glimpses(self._buffer.live.glimpses(message), number=message.number).frame()
                )
            case work.StopRuns():
                if policy.stop_runs(message):
                    self._runner.interrupt()
            case work.Pong():
                policy.note_round_trip(working_time() - self._heartbeat.pinged_at)
            case work.Recall():
                policy.recall()
            case work.Drained(failed=failed):
                policy.note_end(failed)
            case work.Closing():
                if message.failed is not None:
                    policy.note_end(message.failed)
                if self._has_own_server:
                    policy.expect_no_server()
                self._disconnect()
            case Error(message=reason):
                policy.expect_no_server()
                raise Unreachable(f"the server refused this client: {reason}")

    def _disconnect(self) -> None:
        if self._channel:
            self._channel.close()
            self._channel = None
            self._buffer.questions.send(None)
            self._buffer.set_paused(False)
            self._policy.note_disconnected(working_time())
            self._outbox.keep_on_disk()

    def _take_leave(self) -> None:
        deadline = working_time() + _LAST_REPORT_SECONDS
        self._policy.hand_back_waiting()
        self._report(working_time(), is_last=True)
        if self._channel:
            self._channel.queue(work.Bye().frame())
        while self._channel and (self._outbox or self._channel.has_output) and working_time() < deadline:
            self._exchange(REPORT_SECONDS)
        self._disconnect()
        self._outbox.tell_what_is_left()
