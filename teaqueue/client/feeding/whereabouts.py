"""Where a client's queue is now. Once it has been found in a folder, the client stays with that folder."""

import os
import time

from teaqueue.net.finding import Target
from teaqueue.storage.anchor import Anchor
from teaqueue.storage.paths import Paths

# A look for each run would slow quick lines, and a worker takes about this long to use the name anyway.
_FRESH_SECONDS = 0.02


class Whereabouts:
    def __init__(self, target: Target) -> None:
        self._is_found = False
        self._look_again_at = 0.0
        self._hold(target)

    def _hold(self, target: Target) -> None:
        self._target, anchor = target, None
        if target.queue and not target.host:
            self._paths = Paths(target.queue)
            anchor = Anchor(self._paths.folder)
        self._anchor = anchor

    def note_found(self, target: Target) -> None:
        # The folder may have been renamed this very moment, and then only the anchor that we have knows it.
        if not self._anchor or os.path.exists(Paths(target.queue or "").folder):
            self._hold(target)
        self._is_found = True

    def target(self) -> Target:
        """Until the queue is found, the name that was given counts for as long as it leads anywhere."""
        if self._anchor and (self._is_found or not os.path.exists(self._paths.folder)):
            path = self._queue_file(self._anchor)
            if path != Paths(self._paths.shown).queue:  # Otherwise messages can call it what the user did.
                return Target(path)
        return self._target.or_default()

    def variable(self) -> tuple[str, str]:
        """The one that tells a worker. It is asked for each run, from any thread."""
        if (now := time.monotonic()) >= self._look_again_at:
            if anchor := self._anchor:
                self._variable = "TEAQUEUE_QUEUE", self._queue_file(anchor)
            else:
                self._variable = "TEAQUEUE_HOST", self._target.host or ""
            self._look_again_at = now + _FRESH_SECONDS
        return self._variable

    def _queue_file(self, anchor: Anchor) -> str:
        return os.path.join(anchor.locate() or self._paths.folder, self._paths.name)
