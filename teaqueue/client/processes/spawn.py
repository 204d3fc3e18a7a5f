"""The runner that starts a process for each line."""

import contextlib
import os
import select
import stat
import time

from teaqueue.client.processes.command import BadLine
from teaqueue.client.processes.process import Process
from teaqueue.client.processes.relay import Relay, finish_together
from teaqueue.client.processes.slot import ProcessSlot
from teaqueue.client.tray import Job

_PIPE_READS = 17  # Enough to empty the largest pipe, but not to chase a child that goes on writing.


class SpawnSlot(ProcessSlot):
    _has_failed_unread = False  # A line has failed while nobody read our output.

    def work(self) -> None:
        options, is_shared = self.options, self.tray.most_slots > 1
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
            while job := self.tray.take(self.number):
                self.jobs = [job]
                began = time.time()
                try:
                    self._run(job, began)
                except BadLine as error:
                    self.fail_unstarted(job, error)
                self.jobs = []

    def _run(self, job: Job, began: float) -> None:
        detail, started = job[0].detail(job[1]), time.monotonic()
        stdin, feed, unsent = self._nothing, None, b""
        if self.options.command.uses_stdin:
            stdin, feed = os.pipe()
            unsent = job[2] + b"\n"
            if len(unsent) <= select.PIPE_BUF:
                os.write(feed, unsent)
                os.close(feed)
                feed = None
        try:
            process = self.start(job[2], detail, [stdin, *self._outputs])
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
        outputs = finish_together(list(self._relays.values()))
        self.await_own_signal(status, seconds)
        if status != "0" and not self._relays and _has_lost_its_reader(1):
            # Some workers get a plain error for it. One such failure may be the line's own, but hardly two.
            if status in ("SIGPIPE", "141") or self._has_failed_unread:
                raise BrokenPipeError  # As a relay would.
            self._has_failed_unread = True
        if status == "0" and not (timed_out or any(outputs) or self.tray.is_stopped(job)):
            self.tray.quick.append((job, began, began + seconds))
        else:
            ending = "interrupted" if self.is_interrupted else "done" if status == "0" else "failed"
            outcome = "timeout" if timed_out else ending
            self.tray.finish(job, outcome, status, began, seconds, *outputs)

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
