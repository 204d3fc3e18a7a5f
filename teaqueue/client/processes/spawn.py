"""The slot that starts a process for each line."""

import contextlib
import os
import select
import stat
import time
from collections.abc import Sequence

from teaqueue.client.commands.recipe import BadLine, Invocation
from teaqueue.client.feeding.plan import MOST_UNREAD_RUNS
from teaqueue.client.jobs import Detail, Job
from teaqueue.client.outcome import SUCCESS
from teaqueue.client.processes.feed import Feed
from teaqueue.client.processes.process import Run
from teaqueue.client.processes.relay import READ_BYTES, Relay, finish_together
from teaqueue.client.processes.slot import ProcessSlot
from teaqueue.client.runner import UntrustedWorker
from teaqueue.core.text import printable
from teaqueue.net.waker import wait_until_readable

_PIPE_READS = 17  # Enough to empty the largest pipe, but not to chase a child that goes on writing.
_GATHER_SECONDS = 0.002


class SpawnSlot(ProcessSlot):
    _holds_stdout = False
    _has_failed_unread = False  # A line has failed while nobody read our output.
    _reads_stdin = False  # A run has, so one that does not has its reasons.
    _has_judged_worker = False  # As to whether it wants an argument in place of stdin.

    def work(self) -> None:
        options, is_shared = self.options, self.buffer.most_slots > 1
        with contextlib.ExitStack() as cleanup:
            self._nothing = cleanup.enter_context(open(os.devnull, "rb")).fileno()
            self._relays: dict[int, Relay] = {}
            self._poller = select.poll()
            for target, holds in ((1, options.group or self._holds_stdout), (2, options.group)):
                if is_shared or holds or options.capture:
                    relay = Relay(target, is_shared, holds, options.capture)
                    cleanup.callback(relay.close)
                    self._relays[relay.read_end] = relay
                    self._poller.register(relay.read_end, select.POLLIN)
            self._outputs = [relay.write_end for relay in self._relays.values()]
            self._run_jobs()

    def _run_jobs(self) -> None:
        buffer, relays = self.buffer, list(self._relays.values())
        while job := buffer.take(self.number):
            began, lines = time.time(), [job.text]
            try:
                invocation = self.recipe.for_lines(lines, self.number)
                status, seconds, timed_out = self._run([job], lines, invocation, job.detail)
            except BadLine as error:
                self.fail_unstarted(job, error)
            else:
                stdout, stderr = finish_together(relays)
                buffer.finish(job, status, began, seconds, stdout, stderr, timed_out, self.was_signalled)

    def _run(
        self, jobs: Sequence[Job], lines: Sequence[bytes], invocation: Invocation, detail: Detail
    ) -> tuple[str, float, bool]:
        """Returns the status, the seconds that it took, and whether it ran out of time."""
        started, is_unread = time.monotonic(), False
        deadline = detail.timeout and started + detail.timeout
        if self.recipe.uses_stdin:
            timed_out, is_unread = self._run_fed(
                jobs, b"\n".join(lines) + b"\n", invocation, detail, deadline
            )
        else:
            process = self.start(jobs, invocation, detail, [self._nothing, *self._outputs])
            timed_out = self._attend(process, None, deadline)
        status, seconds = self.reap(), time.monotonic() - started
        self.await_own_signal(status, seconds)
        if status != SUCCESS and not self._relays and _has_lost_its_reader(1):
            # A worker that ignores SIGPIPE just fails. One failure may be the line's own, but hardly two.
            if status in ("SIGPIPE", "141") or self._has_failed_unread:
                raise BrokenPipeError  # As when we write the output ourselves.
            self._has_failed_unread = True
        if is_unread and not (timed_out or self.was_signalled):
            self._note_unread(jobs)
        return status, seconds, timed_out

    def _run_fed(
        self, jobs: Sequence[Job], data: bytes, invocation: Invocation, detail: Detail, deadline: float | None
    ) -> tuple[bool, bool]:
        """Returns whether it ran out of time, and whether it is known to have read none of its stdin."""
        is_watched = not self._reads_stdin and self.buffer.unread_runs < MOST_UNREAD_RUNS
        feed = Feed(data)
        try:
            process = self.start(jobs, invocation, detail, [feed.read_end, *self._outputs])
            if not is_watched:
                feed.let_go()
            timed_out, is_unread = self._attend(process, feed, deadline), is_watched and feed.is_unread()
        finally:
            feed.close()
        self._reads_stdin |= is_watched and not is_unread
        return timed_out, is_unread

    def _note_unread(self, jobs: Sequence[Job]) -> None:
        command = self.options.command
        if not self._has_judged_worker:
            from teaqueue.client.commands.first_argument import uses_missing_argument

            if uses_missing_argument(command.words, command.style.shell):
                self.buffer.hand_back(jobs)
                raise UntrustedWorker(
                    "the worker uses its first argument and was given none. The line was on stdin, which it did "
                    f"not read, so it does not count as done. Make the worker: {printable(command.with_placeholder)}"
                )
            self._has_judged_worker = True
        self.buffer.note_unread_run()

    def _attend(self, process: Run, feed: Feed | None, deadline: float | None) -> bool:
        """Feed it and relay its output until it exits. Returns whether it ran out of time."""
        poller, timed_out, is_running = self._poller, False, True
        poller.register(process.exit_descriptor, select.POLLIN)
        if (inlet := feed.write_end if feed else None) is not None:
            poller.register(inlet, select.POLLOUT)
        try:
            while is_running:
                # poll takes its milliseconds as a C int.
                patience = min(max(0.0, deadline - time.monotonic()), 3600) * 1000 if deadline else None
                for descriptor, _ in poller.poll(patience):
                    if descriptor == process.exit_descriptor:
                        is_running = False
                    elif descriptor != inlet:
                        if self._relays[descriptor].pump() < READ_BYTES // 4 and self._holds_stdout:
                            # Many programs write each line on its own, and waking for each costs more than they do.
                            wait_until_readable([process.exit_descriptor], _GATHER_SECONDS)
                    elif feed and feed.send():
                        poller.unregister(descriptor)
                        inlet = None
                # We may have been blocked on our own output while it exited in time.
                if is_running and deadline and time.monotonic() >= deadline and not process.has_exited():
                    timed_out, deadline = True, None
                    process.end()
        finally:
            poller.unregister(process.exit_descriptor)
            if inlet is not None:
                poller.unregister(inlet)
        for _ in range(_PIPE_READS if self._relays else 0):
            if not [self._relays[descriptor].pump() for descriptor, _ in poller.poll(0)]:
                break
        return timed_out


def _has_lost_its_reader(descriptor: int) -> bool:
    (poller := select.poll()).register(descriptor, select.POLLOUT)
    is_broken = any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0))
    return is_broken and stat.S_ISFIFO(os.fstat(descriptor).st_mode)
