"""The slot that starts a process for each line."""

import contextlib
import os
import select
import stat
import time

from teaqueue.client.jobs import Job
from teaqueue.client.outcome import SUCCESS
from teaqueue.client.processes.command import BadLine
from teaqueue.client.processes.process import Process
from teaqueue.client.processes.relay import Relay, finish_together
from teaqueue.client.processes.slot import ProcessSlot
from teaqueue.core.text import encode, printable

_PIPE_READS = 17  # Enough to empty the largest pipe, but not to chase a child that goes on writing.


class SpawnSlot(ProcessSlot):
    _has_failed_unread = False  # A line has failed while nobody read our output.

    def work(self) -> None:
        options, is_shared = self.options, self.buffer.most_slots > 1
        with contextlib.ExitStack() as cleanup:
            self._nothing = cleanup.enter_context(open(os.devnull, "rb")).fileno()
            self._relays: dict[int, Relay] = {}
            self._poller = select.poll()
            for target in (1, 2) if is_shared or options.group or options.capture else ():
                relay = Relay(target, is_shared, options.group, options.capture)
                cleanup.callback(relay.close)
                self._relays[relay.read_end] = relay
                self._poller.register(relay.read_end, select.POLLIN)
            self._outputs = [relay.write_end for relay in self._relays.values()]
            while job := self.buffer.take(self.number):
                began = time.time()
                try:
                    self._run(job, began)
                except BadLine as error:
                    options.say("warning", f"Cannot run {printable(job.text, 80)}: {error}")
                    self.buffer.finish(job, "not started", time.time(), 0.0, stderr=encode(f"{error}\n"))

    def _run(self, job: Job, began: float) -> None:
        detail, started = job.detail, time.monotonic()
        stdin, feed, unsent = self._nothing, None, b""
        if self.options.command.uses_stdin:
            stdin, feed = os.pipe()
            unsent = job.text + b"\n"
            if len(unsent) <= select.PIPE_BUF:
                os.write(feed, unsent)
                os.close(feed)
                feed = None
        try:
            process = self.start([job], job.text, detail, [stdin, *self._outputs])
        except BaseException:
            if feed is not None:
                os.close(feed)
            raise
        finally:
            if stdin != self._nothing:
                os.close(stdin)
        timed_out = self._attend(
            process, feed, memoryview(unsent), detail.timeout and started + detail.timeout
        )
        status, seconds = self.reap(), time.monotonic() - started
        stdout, stderr = finish_together(list(self._relays.values())) or (b"", b"")
        self.await_own_signal(status, seconds)
        if status != SUCCESS and not self._relays and _has_lost_its_reader(1):
            # A worker that ignores SIGPIPE just fails. One failure may be the line's own, but hardly two.
            if status in ("SIGPIPE", "141") or self._has_failed_unread:
                raise BrokenPipeError  # As when we write the output ourselves.
            self._has_failed_unread = True
        self.buffer.finish(job, status, began, seconds, stdout, stderr, timed_out, self.was_signalled)

    def _attend(self, process: Process, feed: int | None, unsent: memoryview, deadline: float | None) -> bool:
        """Feed it and relay its output until it exits. Returns whether it ran out of time."""
        poller, timed_out, is_running = self._poller, False, True
        poller.register(process.exit_descriptor, select.POLLIN)
        if feed is not None:
            os.set_blocking(feed, False)
            poller.register(feed, select.POLLOUT)
        try:
            while is_running:
                # poll takes its milliseconds as a C int.
                patience = min(max(0.0, deadline - time.monotonic()), 3600) * 1000 if deadline else None
                for descriptor, _ in poller.poll(patience):
                    if descriptor == process.exit_descriptor:
                        is_running = False
                    elif descriptor != feed:
                        self._relays[descriptor].pump()
                    elif not (unsent := _send(feed, unsent)):
                        poller.unregister(feed)
                        os.close(feed)
                        feed = None
                # We may have been blocked on our own output while it exited in time.
                if is_running and deadline and time.monotonic() >= deadline and not process.has_exited():
                    timed_out, deadline = True, None
                    process.end()
        finally:
            poller.unregister(process.exit_descriptor)
            if feed is not None:
                poller.unregister(feed)
                os.close(feed)
        for _ in range(_PIPE_READS if self._relays else 0):
            if not [self._relays[descriptor].pump() for descriptor, _ in poller.poll(0)]:
                break
        return timed_out


def _has_lost_its_reader(descriptor: int) -> bool:
    (poller := select.poll()).register(descriptor, select.POLLOUT)
    is_broken = any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0))
    return is_broken and stat.S_ISFIFO(os.fstat(descriptor).st_mode)


def _send(feed: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(feed, unsent) :]
    except BlockingIOError:
        return unsent
    except BrokenPipeError:  # A worker need not read its input.
        return unsent[:0]
