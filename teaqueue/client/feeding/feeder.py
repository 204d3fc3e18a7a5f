"""Fetching lines, handing them back and reporting on them, the same for every kind of worker."""

import contextlib
import itertools
import os
import select
import threading
import time
from collections.abc import Callable

from teaqueue import system
from teaqueue.client.feeding.dialer import Dialer
from teaqueue.client.feeding.heartbeat import Heartbeat
from teaqueue.client.feeding.outbox import Outbox
from teaqueue.client.feeding.pacer import HAND_BACK_SECONDS, REPORT_SECONDS, Pacer
from teaqueue.client.feeding.plan import Plan, Tally
from teaqueue.client.tray import Lease, Runner, Tray
from teaqueue.core.text import printable
from teaqueue.errors import Refused, Say, TeaqueueError, Unreachable
from teaqueue.net.channel import Channel
from teaqueue.net.finding import Link
from teaqueue.protocol.frames import Message
from teaqueue.protocol.work import FAILURES, Result, report

NO_SERVER_SECONDS = 300.0
_LAST_REPORT_SECONDS = 5.0


class Feeder:
    def __init__(self, plan: Plan, runner: Runner, say: Say) -> None:
        self.tally = Tally()
        self.tray = Tray(plan.slots, plan.most_slots)
        self._plan = plan
        self._runner = runner
        self._say = say
        self.id = f"{system.this_process()}/{os.urandom(6).hex()}"
        self._pacer = Pacer(plan.slots, plan.most_slots, plan.min_rate)
        self._dialer = Dialer(plan.target, plan.token, say, self.tray.waker.wake, plan.began)
        self._channel: Channel | None = None
        self._heartbeat: Heartbeat  # For as long as there is a channel.
        self._outbox = Outbox(say)
        self._leases: dict[str, Lease] = {}
        self._holding = 0
        self._announced = (0, 0)  # The window and slots that the server knows.
        self._running_threads: set[int] = set()
        self._failure: BaseException | None = None
        self._is_stopping = self._expects_server_end = self._has_threads = self._has_interrupted = False
        # One slot keeps the order of the file. Until a hand-back is acknowledged, a lease would overtake it.
        self._refuses_leases = False
        self._abort_at: float | None = None
        self._alone_since = self._progress_at = self._reported_at = time.monotonic()

    @property
    def is_working(self) -> bool:
        return self._holding > 0

    @property
    def finds_no_server(self) -> bool:
        """It would take lines, and has tried in vain since it heard the last of a server."""
        return self._dialer.has_failed and not self._is_stopping

    @property
    def _needs_server(self) -> bool:
        """A client that is leaving needs one only to report to."""
        return not self._expects_server_end and (
            not self._is_stopping or self.is_working or bool(self._outbox)
        )

    def stop(self, abort_after: float | None = None) -> None:
        """Take no more lines, and after so many seconds end those that run. Safe in a signal handler."""
        self._is_stopping = True
        if abort_after is not None:
            self._abort_at = min(self._abort_at or float("inf"), time.monotonic() + abort_after)
            self.tray.is_aborted |= not abort_after
        self.tray.waker.wake()

    def server_has_ended(self) -> None:
        self._expects_server_end = True
        self.stop()

    def run(self) -> Tally:
        """Work until stopped. An error is raised only after running lines have ended and been reported."""
        try:
            while not self.tray.is_closed or self._running_threads:
                try:
                    self._step()
                except TeaqueueError as error:
                    self._failure = self._failure or error
                    self.stop()
            self._take_leave()
        finally:
            self._dialer.cancel()
            self._runner.close()
            self._disconnect()
        if self._failure:
            raise self._failure
        return self.tally

    def _step(self) -> None:
        now = time.monotonic()
        if self._channel is None and self._needs_server and (link := self._dialer.poll()):
            self._join(link)
        if self._plan.exit_when_done and self._channel is None and not self._is_stopping:
            self._consider_leaving(now)
        self._obey(now)
        # While every slot has its next line, a report on each wake would only start an exchange of tiny batches.
        if not self.tray.jobs or self.tray.unheard or now - self._reported_at >= REPORT_SECONDS:
            self._report(now)
        if not self.tray.is_closed or self._running_threads:
            self._exchange(self._patience(now))

    def _consider_leaving(self, now: float) -> None:
        if ending := self._dialer.missed_ending():
            self._say("info", "The server has finished without this client.")
            self._note_end(ending.failed)
        elif now - self._alone_since > NO_SERVER_SECONDS:
            self._say("info", "No server for 5 minutes, so leaving.")
            self._is_stopping = True

    def _obey(self, now: float) -> None:
        tray = self.tray
        if self._is_stopping and not tray.is_closed:
            tray.close()
        if self._abort_at is not None:
            tray.abort_is_due.set()
            if now >= self._abort_at and not self._has_interrupted:
                tray.is_aborted = self._has_interrupted = True
                self._runner.interrupt()
        with contextlib.suppress(IndexError):  # Nothing is waiting for a slot.
            is_overdue = now - tray.jobs[0][0].received_at > HAND_BACK_SECONDS + 2 * self._pacer.round_trip
            if is_overdue or tray.is_closed or self._channel is None:
                self._recall()
        if self._plan.min_rate and not tray.is_closed:
            if self._holding < tray.slots:
                self._progress_at = now
            if tray.slots != (slots := self._pacer.slots(now - self._progress_at)):
                tray.slots = slots
                tray.notify()

    def _recall(self) -> None:
        if jobs := self.tray.withdraw():
            self.tray.hand_back(jobs)
            self._refuses_leases = self.tray.most_slots == 1
        self._pacer.slow_down()

    def _patience(self, now: float) -> float:
        if self.tray.jobs or self.tray.has_results or self.tray.demand:
            return max(0.0, self._reported_at + REPORT_SECONDS - now)
        if self._plan.min_rate or self._abort_at or not self._channel:
            return 0.1
        return max(0.01, self._heartbeat.due(self.is_working) - now)

    def _join(self, link: Link) -> None:
        self._channel, self._announced = link.channel, (0, 0)
        self._heartbeat = Heartbeat(link.channel, link.hello.lost_after)
        if not self._has_threads:
            self._has_threads = True
            self._start_threads()
        # Results come before the join, which hands back whatever it does not name.
        if owed := self._outbox.take_all(link.hello.queue_id):
            self._send_report(owed, window=0)
        holding = {
            lease.id: list(itertools.compress(itertools.count(), lease.unreported))
            for lease in self._leases.values()
        }
        fields = {
            "client": self.id,
            "host": os.uname().nodename,
            "slots": self.tray.slots,
            "holding": holding,
        }
        self._channel.queue(Message("join", fields))

    def _start_threads(self) -> None:
        queue, host = self._dialer.target
        variables = {"TEAQUEUE_HOST": host} if host else {"TEAQUEUE_QUEUE": os.path.abspath(queue or "")}
        for number, work in enumerate(self._runner.threads(self.tray, variables)):
            thread = threading.Thread(
                target=self._run_thread, args=(number, work), name="teaqueue slot", daemon=True
            )
            self._running_threads.add(number)
            try:
                thread.start()
            except RuntimeError:
                self._running_threads.discard(number)
                raise Refused(f"cannot start {self._plan.most_slots} slots on this host. Lower -j.") from None

    def _run_thread(self, number: int, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:
            self._failure = self._failure or error
            self.stop(abort_after=0 if isinstance(error, BrokenPipeError) else None)
        finally:
            self._running_threads.discard(number)
            self.tray.waker.wake()

    def _report(self, now: float) -> None:
        tray, results, self._reported_at = self.tray, self.tray.collect(), now
        for result in results:
            lease, count = self._leases[result.lease], result.stop - result.start
            lease.unreported[result.start : result.stop] = bytes(count)
            self._holding -= count
            if self._plan.logs_lines:
                for text in lease.texts[result.start : result.stop]:
                    self._say(
                        "detail",
                        f"{result.outcome.capitalize()} after {result.seconds:.2f}s: {printable(text, 200)}",
                    )
            if 1 not in lease.unreported:
                del self._leases[lease.id]
            self.tally.done += count * (result.outcome == "done")
            self.tally.failed += count * (result.outcome in FAILURES)
        if results:
            self._pacer.observe(results)
            self._progress_at = now
        wanted = self._holding - len(tray.jobs) + sum(tray.demand.copy().values()) if tray.demand else 0
        is_open = tray.slots and not self._refuses_leases
        window = max(tray.slots, wanted) + self._pacer.ahead(tray.slots) if is_open else 0
        if results or (self._channel and (window, tray.slots) != self._announced):
            self._send_report(results, window)

    def _send_report(self, results: list[Result], window: int) -> None:
        number = self._outbox.add(results)
        if self._channel:
            self._channel.queue(report(number, results, window, self.tray.slots))
            self._announced = (window, self.tray.slots)
            self._heartbeat.sent()
        else:
            self._outbox.keep_on_disk()

    def _exchange(self, seconds: float) -> None:
        """Send, wait, and deal with what arrives."""
        channel, poller = self._channel, select.poll()
        poller.register(self.tray.waker, select.POLLIN)
        try:
            if channel:
                self._heartbeat.beat(self.is_working)
                channel.write()
                poller.register(channel.socket, select.POLLIN | (select.POLLOUT if channel.has_output else 0))
            for descriptor, events in poller.poll(0 if channel and channel.received else seconds * 1000):
                if descriptor == self.tray.waker.fileno():
                    self.tray.waker.clear()
                elif channel:
                    self._heartbeat.heard()
                    if events != select.POLLOUT:
                        channel.read()
        except OSError:
            if channel:
                channel.read_last_words()
            self._disconnect()
        while channel and channel.received:
            self._receive(channel.received.popleft())

    def _receive(self, message: Message) -> None:
        match message.kind:
            case "lease":
                lease = Lease(message)
                self._leases[lease.id] = lease
                self._holding += len(lease.texts)
                jobs = zip(itertools.repeat(lease), itertools.count(), lease.texts, strict=False)
                if self._refuses_leases:
                    self.tray.hand_back(list(jobs))
                else:
                    self.tray.put(jobs)
            case "ack":
                heard = self._outbox.acknowledge(message.need("number", int), bool(self._channel))
                self.tray.note_heard(heard)
                self._refuses_leases &= bool(self._outbox) or self.tray.has_results
            case "stop" if stopped := self._leases.get(message.need("lease", str)):
                stopped.stopped.update(message.need("indexes", list))
                self._recall()
                self._runner.interrupt()
            case "pong":
                self._pacer.note_round_trip(time.monotonic() - self._heartbeat.pinged_at)
            case "recall":
                self.tray.recalls += 1
                self._recall()
            case "drained":
                self._note_end(message.need("failed", int))
            case "closing":
                if "failed" in message.fields:
                    self._note_end(message.need("failed", int))
                self._disconnect()
            case "error":
                self._expects_server_end = True
                raise Unreachable(f"the server refused this client: {message.need('message', str)}")

    def _note_end(self, failed: int) -> None:
        self.tally.failed_in_queue = failed
        self._is_stopping |= self._plan.exit_when_done

    def _disconnect(self) -> None:
        if self._channel:
            self._channel.close()
            self._channel, self._alone_since = None, time.monotonic()
            self._outbox.keep_on_disk()

    def _take_leave(self) -> None:
        deadline = time.monotonic() + _LAST_REPORT_SECONDS
        self._recall()
        self._report(time.monotonic())
        if self._channel:
            self._channel.queue(Message("bye"))
        while self._channel and (self._outbox or self._channel.has_output) and time.monotonic() < deadline:
            self._exchange(REPORT_SECONDS)
        self._disconnect()
        self._outbox.tell_what_is_left()
