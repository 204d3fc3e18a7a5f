"""One process's run, from its start until its output has been dealt with."""

import select
import time
from collections.abc import Sequence
from typing import NamedTuple

from teaqueue.client.commands.recipe import Invocation
from teaqueue.client.feeding.plan import MOST_UNREAD_RUNS
from teaqueue.client.jobs import Detail, Job
from teaqueue.client.live import LiveRun
from teaqueue.client.outcome import SUCCESS
from teaqueue.client.output.keeping import Keeping
from teaqueue.client.output.slot_taps import SlotTaps
from teaqueue.client.output.tap import READ_BYTES
from teaqueue.client.processes.deadline import Deadline
from teaqueue.client.processes.feed import Feed
from teaqueue.client.processes.process import Run
from teaqueue.client.processes.slot import Equipment, ProcessSlot
from teaqueue.client.processes.spawner import Spawner
from teaqueue.client.processes.usage import usage_of
from teaqueue.client.runner import UntrustedWorker
from teaqueue.client.suspension import working_time
from teaqueue.client.values import TOO_LARGE, TOO_LARGE_REASON, Value
from teaqueue.core.line_values import BadLine
from teaqueue.core.text import printable
from teaqueue.net.waker import wait_until_readable
from teaqueue.protocol.work import MAX_OUTPUT_BYTES, Facts

# At first we wait only for the exit, which saves a quick run the waking for its output.
_QUICK_MILLISECONDS = 5
_GATHER_SECONDS = 0.002
_QUIET_WAIT_SECONDS = 5.0


class Ending(NamedTuple):
    """The arguments of `JobBuffer.finish`."""

    status: str
    began: float
    seconds: float
    stdout: bytes
    stderr: bytes
    timed_out: bool
    was_signalled: bool
    value: Value | None
    facts: Facts

    def without_output(self) -> "Ending":
        """For a success, unless it is captured."""
        return self._replace(stdout=b"", stderr=b"", facts=self.facts._replace(stdout_cut=0, stderr_cut=0))

    def with_fault(self, status: str, reason: bytes) -> "Ending":
        """The reason becomes the last line of stderr, which is what the summary shows."""
        stderr = self.stderr + b"\n" * (self.stderr[-1:] not in (b"", b"\n")) + reason
        cut = max(0, len(stderr) - MAX_OUTPUT_BYTES)
        facts = self.facts._replace(stderr_cut=self.facts.stderr_cut + cut)
        return self._replace(status=status, stderr=stderr[cut:], facts=facts)


class AttendingSlot(ProcessSlot):
    """A slot that waits for each process that it starts."""

    _gathers_output = False

    def __init__(self, number: int, equipment: Equipment, spawner: Spawner) -> None:
        super().__init__(number, equipment, spawner)
        self._nothing: int  # A descriptor of /dev/null, during `work`.
        self._taps = SlotTaps(self.plumbing)
        self._exit_poller = select.poll()
        self._live: LiveRun | None = None
        self._last_seconds: float | None = None
        self._reads_stdin = False  # A run has, so one that does not has its reasons.
        self._has_judged_worker = False  # As to whether it wants an argument in place of stdin.

    def _run(
        self,
        jobs: Sequence[Job],
        lines: Sequence[bytes],
        invocation: Invocation,
        detail: Detail,
        keeping: Keeping,
    ) -> Ending:
        taps, began, started, feed = self._taps, time.time(), working_time(), None
        slots = self.buffer.slots_of(self.number, jobs[0]) if self._takes_seats else ()
        try:
            taps.open(keeping)
            if self.recipe.uses_stdin:
                feed = Feed(b"\n".join(lines) + b"\n")
            stdin = feed.read_end if feed else self._nothing
            process = self.start(jobs, invocation, detail, [stdin, *taps.write_ends], slots)
            is_watched = feed is not None and self._watches(feed)
            deadline, timed_out = detail.timeout and started + detail.timeout, False
            if not (is_quick := taps.can_wait and self._exits_quickly(process, feed)):
                timed_out = self._attend(process, jobs[0], feed, deadline)
            is_unread = is_watched and feed is not None and feed.is_unread()
            if keeping.must_be_whole and not timed_out:
                timed_out = self._await_children(process, jobs[0], keeping, deadline)
            status = self.reap()
            self._last_seconds = seconds = working_time() - started
            may_share = is_quick and self.buffer.waiting > 0
            stdout, stdout_cut, stderr, stderr_cut = taps.conclude(status != SUCCESS, may_share)
        except BadLine:
            taps.close()
            raise
        except BaseException:
            taps.abandon()
            self.end_worker()
            raise
        finally:
            if feed:
                feed.close()
            if self._live:
                self._live.end()
                self._live = None
        is_too_large = keeping.collector and keeping.collector.is_too_large
        if not (is_too_large or (is_quick and status == SUCCESS)):
            self.await_own_signal(status, seconds)
        if is_watched:
            self._judge_reading(jobs, is_unread, timed_out)
        facts = Facts(*usage_of(process.usage), stdout_cut, stderr_cut)
        ending = Ending(status, began, seconds, stdout, stderr, timed_out, self._was_signalled, None, facts)
        return ending.with_fault(TOO_LARGE, TOO_LARGE_REASON) if is_too_large else ending

    def _exits_quickly(self, process: Run, feed: Feed | None) -> bool:
        if feed and feed.write_end is not None:
            return False
        self._exit_poller.register(process.exit_descriptor, select.POLLIN)
        ready = self._exit_poller.poll(_QUICK_MILLISECONDS)
        self._exit_poller.unregister(process.exit_descriptor)
        return bool(ready)

    def _go_live(self, job: Job) -> None:
        self._live = self._live or self.buffer.live.begin(job)
        self._taps.show_in(self._live)

    def _attend(self, process: Run, job: Job, feed: Feed | None, ends_at: float | None) -> bool:
        """Feed it and relay its output until it exits. Returns whether it ran out of time."""
        poller, exit_descriptor, is_running = self._taps.poller, process.exit_descriptor, True
        deadline = Deadline(ends_at, process) if ends_at else None
        self._go_live(job)
        poller.register(exit_descriptor, select.POLLIN)
        if (inlet := feed.write_end if feed else None) is not None:
            poller.register(inlet, select.POLLOUT)
        try:
            while is_running:
                for descriptor, _ in poller.poll(deadline.seconds_left() * 1000 if deadline else None):
                    if descriptor == exit_descriptor:
                        is_running = False
                    elif descriptor != inlet:
                        if deadline:
                            deadline.watch_from_a_thread()
                        self._pump(descriptor, exit_descriptor)
                    elif feed and feed.send():
                        poller.unregister(descriptor)
                        inlet = None
                if deadline:
                    deadline.strike_if_due()
        finally:
            if deadline:
                deadline.cancel()
            poller.unregister(exit_descriptor)
            if inlet is not None:
                poller.unregister(inlet)
        return bool(deadline and deadline.has_struck)

    def _pump(self, descriptor: int, exit_descriptor: int) -> None:
        if self._taps.pump(descriptor, exit_descriptor) < READ_BYTES // 4 and self._gathers_output:
            # Many programs write each line on its own, and waking for each costs more than they do.
            wait_until_readable([exit_descriptor], _GATHER_SECONDS)

    def _await_children(self, process: Run, job: Job, keeping: Keeping, deadline: float | None) -> bool:
        """As `$(...)` does, since a child may have more to add. Returns whether it ran out of time."""
        taps, since = self._taps, working_time()
        for tap in [taps.stdout, taps.stderr] if keeping.writes_a_file else [taps.stdout]:
            tap.seal()
            while not (tap.has_ended or self._was_signalled):
                self._go_live(job)
                if deadline and working_time() >= deadline:
                    process.end()
                    return True
                if working_time() - since > _QUIET_WAIT_SECONDS:
                    self.plumbing.warn_once(
                        f"The worker for {printable(job.text, 80)} has exited, but something that it started still "
                        "has its output, so the line waits. If that is to stay running, start it with >/dev/null 2>&1.",
                        "open output",
                    )
                open_ends = {each.read_end for each in (taps.stdout, taps.stderr) if not each.has_ended}
                for descriptor in wait_until_readable(open_ends, 0.1):
                    taps.pump(descriptor, process.exit_descriptor)
        return False

    def _watches(self, feed: Feed) -> bool:
        """Whether to keep its read end, to see afterwards if the worker has read it."""
        if self._reads_stdin or self.recipe.uses_out or self.buffer.unread_runs >= MOST_UNREAD_RUNS:
            feed.let_go()
            return False
        return True

    def _judge_reading(self, jobs: Sequence[Job], is_unread: bool, timed_out: bool) -> None:
        self._reads_stdin = not is_unread
        if self._reads_stdin or timed_out or self._was_signalled:
            return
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
