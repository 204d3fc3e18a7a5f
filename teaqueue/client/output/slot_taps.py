"""The stdout and stderr of one slot's runs.

Each run has taps of its own, so that what its background children print is never taken for the next run's. Only
quick runs whose output is simply passed on share theirs, since new ones would slow them.
"""

import contextlib
import select
import time

from teaqueue.client.live import LiveRun
from teaqueue.client.output.keeping import PASSING_ON, Keeping
from teaqueue.client.output.plumbing import Plumbing
from teaqueue.client.output.relay import BLOCK_BYTES
from teaqueue.client.output.tap import Tap
from teaqueue.errors import Refused
from teaqueue.net.waker import wait_until_readable

_HEADER_SECONDS = 0.02
_START_SECONDS = 0.005  # A worker that another slot is starting holds all our descriptors, until its exec.


class SlotTaps:
    def __init__(self, plumbing: Plumbing) -> None:
        self.poller = select.poll()
        self.write_ends: list[int] = []
        self.stdout: Tap  # These two while there are write ends. They may be the same.
        self.stderr: Tap
        self._plumbing = plumbing
        self._taps: dict[int, Tap] = {}
        self._keeping = PASSING_ON
        self._is_shared = False

    def open(self, keeping: Keeping) -> None:
        plumbing = self._plumbing
        if self._taps:
            if keeping is PASSING_ON and (self._is_shared or not plumbing.is_shared):
                return
            self.close()
        self._keeping, self._is_shared = keeping, plumbing.is_shared
        self.stdout = self.stderr = self._add(
            plumbing.printing_tap(plumbing.stderr, keeping.tag, keeping.stderr)
        )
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

    def drain(self) -> None:
        """After a run that shares its taps with the next."""
        for descriptor, _ in self.poller.poll(0):
            self._taps[descriptor].drain()

    def seal(self, patience: float = _START_SECONDS) -> None:
        for tap in self._taps.values():
            tap.seal(patience)

    def close(self) -> None:
        """Children that still have a tap open keep it."""
        for tap in list(self._taps.values()):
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
