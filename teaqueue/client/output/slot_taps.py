"""The stdout and stderr of one slot's runs.

Each run has taps of its own, so that what its background children print is never taken for the next run's. Only
quick runs share those whose output is simply passed on, since new ones would slow them.
"""

import contextlib
import select
import time

from teaqueue.client.live import LiveRun
from teaqueue.client.output.keeping import PASSING_ON, Keeping
from teaqueue.client.output.plumbing import Plumbing
from teaqueue.client.output.relay import BLOCK_BYTES
from teaqueue.client.output.tap import LAST_WORDS_SECONDS, Tap
from teaqueue.errors import Refused
from teaqueue.net.waker import wait_until_readable

_LITTLE_BYTES = 2048  # Any pipe or terminal holds this.
_SMALL_RUNS = 20
_NOTHING = (b"", 0)
_HEADER_SECONDS = 0.02
_START_SECONDS = 0.005  # A worker that another slot is starting holds all our descriptors, until its exec.


class SlotTaps:
    def __init__(self, plumbing: Plumbing) -> None:
        self.poller = select.poll()
        self.write_ends: list[int] = []
        self.stdout: Tap  # These two while there are write ends. They may be the same.
        self.stderr: Tap
        self.can_wait = True  # The latest runs wrote so little that the next is unlikely to fill a tap.
        self._small_runs = _SMALL_RUNS  # In a row.
        self._plumbing = plumbing
        self._taps: dict[int, Tap] = {}
        self._keeping = PASSING_ON
        self._is_shared = False

    def open(self, keeping: Keeping) -> None:
        plumbing = self._plumbing
        if self._taps:
            are_fit = self._is_shared or not plumbing.is_shared
            if are_fit and keeping is self._keeping is PASSING_ON:
                return
            if not (are_fit and keeping.passes_stderr_on and self._keeping is not PASSING_ON):
                self.close()
        self._keeping, self._is_shared = keeping, plumbing.is_shared
        if not self._taps:
            self.stderr = self._add(plumbing.printing_tap(plumbing.stderr, keeping.tag, keeping.stderr))
        self.stdout = self.stderr
        if keeping.keepers:
            self.stdout = self._add(plumbing.keeping_tap(keeping.keepers))
        elif keeping.stdout or not plumbing.needs_one_tap:
            self.stdout = self._add(plumbing.printing_tap(plumbing.stdout, keeping.tag, keeping.stdout))
        self.write_ends = [self.stdout.write_end, self.stderr.write_end]

    def _add(self, tap: Tap) -> Tap:
        self._taps[tap.read_end] = tap
        self.poller.register(tap.read_end, select.POLLIN)
        return tap

    def show_in(self, live: LiveRun | None) -> None:
        self.stdout.live = self.stderr.live = live

    def pump(self, descriptor: int, exit_descriptor: int) -> int:
        tap = self._taps[descriptor]
        tap.follow_size()
        if tap.size or tap is self.stderr or not self._is_shared:
            return tap.pump()
        # Binary data often starts with a line of text. Passed on alone, that would be parted from the rest.
        data, deadline = tap.read(), time.monotonic() + _HEADER_SECONDS
        while len(data) < BLOCK_BYTES and 0 not in data and not tap.has_ended:
            left = deadline - time.monotonic()
            if left <= 0 or wait_until_readable([descriptor, exit_descriptor], left) != [descriptor]:
                break
            data += tap.read()
        return tap.pump(data)

    def conclude(self, has_failed: bool, may_share: bool) -> tuple[bytes, int, bytes, int]:
        """The worker has exited. Returns the kept end of stdout and the bytes before it, and the same of stderr."""
        stdout, stderr = self.stdout, self.stderr
        if is_sharing := may_share and not has_failed and self._keeping.passes_stderr_on:
            if self._keeping is not PASSING_ON and stdout is not stderr:
                stdout.seal(_START_SECONDS)
            for descriptor, _ in self.poller.poll(0):
                if not (tap := self._taps[descriptor]).has_ended:
                    tap.drain()
        else:
            for tap in self._taps.values():
                tap.seal(LAST_WORDS_SECONDS if has_failed else _START_SECONDS)
        self._small_runs = 0 if stdout.size + stderr.size > _LITTLE_BYTES else self._small_runs + 1
        self.can_wait = self._small_runs >= _SMALL_RUNS
        # First, since one tap for both counts as stderr.
        of_stderr = stderr.finish() if stderr.size else _NOTHING
        of_stdout = stdout.finish() if stdout.size else _NOTHING
        if not is_sharing:
            self.close()
        elif stdout.write_end < 0:
            self._close(stdout)
        return of_stdout + of_stderr

    def close(self) -> None:
        """Children that still have a tap open keep it."""
        for tap in list(self._taps.values()):
            self._close(tap)

    def _close(self, tap: Tap) -> None:
        if tap.write_end >= 0:
            tap.seal(_START_SECONDS)
        tap.finish()
        self._forget(tap)
        if tap is self.stderr:
            self._plumbing.retire(tap, self._plumbing.stderr, self._keeping.tag)
        elif self._keeping.must_be_whole:
            tap.close()
        else:
            self._plumbing.retire(tap, self._plumbing.stdout, self._keeping.tag)

    def abandon(self) -> None:
        """After an error."""
        for tap in list(self._taps.values()):
            with contextlib.suppress(OSError, Refused):
                tap.finish()
            self._forget(tap)
            tap.close()

    def _forget(self, tap: Tap) -> None:
        self.poller.unregister(tap.read_end)
        del self._taps[tap.read_end]
