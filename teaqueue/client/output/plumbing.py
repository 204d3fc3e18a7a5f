"""Making the taps for a client's workers, and deciding where each leads."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.output.held import Held
from teaqueue.client.output.outlet import Outlet
from teaqueue.client.output.relay import Relay
from teaqueue.client.output.tagging import Tagger
from teaqueue.client.output.tap import Tap, Write
from teaqueue.errors import Say
from teaqueue.protocol.work import MAX_OUTPUT_BYTES

if TYPE_CHECKING:
    from teaqueue.client.output.stragglers import Stragglers

_KEPT_BYTES = 4096  # The end of stderr, and of a stdout that is withheld, is kept to say why a run failed.
Finishes = list[Callable[[], None]]


class Plumbing:
    """All slots share it."""

    def __init__(self, buffer: JobBuffer, say: Say, captures: bool, keeps_order: bool) -> None:
        self.stdout, self.stderr = Outlet(1, buffer, may_drop=not keeps_order), Outlet(2, buffer)
        self._are_one_file = os.path.sameopenfile(1, 2) and not os.path.samestat(
            os.fstat(1), os.stat(os.devnull)
        )
        self._buffer = buffer
        self._say = say
        self._captures = captures
        self._keeps_order = keeps_order
        self._said: set[str] = set()
        self._stragglers: Stragglers | None = None
        self._lock = threading.Lock()

    @property
    def is_shared(self) -> bool:
        return self._buffer.most_slots > 1

    @property
    def needs_one_tap(self) -> bool:
        """Only that keeps a plain run's stdout and stderr in the order in which it wrote them."""
        return self._are_one_file and not (self.is_shared or self._captures)

    def warn_once(self, warning: str, topic: str = "") -> None:
        with self._lock:
            is_new = (topic or warning) not in self._said
            self._said.add(topic or warning)
        if is_new:
            self._say("warning", warning)

    def _warn_of_split_binary(self) -> None:
        self.warn_once(
            "A worker's output began as text and went on as binary data, and another's has come in between. "
            "To keep each in one piece, run again with --group."
        )

    def way_to(
        self, outlet: Outlet, tag: bytes | None = None, held: Held | None = None, is_endless: bool = False
    ) -> tuple[Write, Finishes]:
        """What to call with output that is to be printed, and what at the end of the run."""
        finishes: Finishes = []
        if held:
            write: Write = held.write
        elif self.is_shared:
            relay = Relay(outlet, None if is_endless else self._warn_of_split_binary)
            write, finishes = relay.write, [relay.finish]
        else:
            write = outlet.write
        if tag is None:
            return write, finishes
        tagger = Tagger(tag, outlet, write)
        return tagger.write, [tagger.finish, *finishes]

    def printing_tap(
        self, outlet: Outlet, tag: bytes | None = None, held: Held | None = None, is_endless: bool = False
    ) -> Tap:
        write, finishes = self.way_to(outlet, tag, held, is_endless)
        if outlet is self.stderr:
            kept_bytes, is_terminal = _KEPT_BYTES, outlet.is_terminal
        else:
            kept_bytes = _KEPT_BYTES if held and self._keeps_order else 0
            is_terminal = outlet.is_terminal and not (self.is_shared or held or tag)
        kept_bytes = MAX_OUTPUT_BYTES if self._captures else kept_bytes
        return Tap([write], finishes, kept_bytes, outlet.descriptor if is_terminal else None)

    def keeping_tap(self, writes: Sequence[Write]) -> Tap:
        """For a stdout that is not printed."""
        return Tap(writes, (), MAX_OUTPUT_BYTES if self._captures else _KEPT_BYTES)

    def retire(self, tap: Tap, outlet: Outlet, tag: bytes | None = None) -> None:
        """For a tap that is sealed and finished."""
        if tap.has_ended:
            return tap.close()
        from teaqueue.client.output.stragglers import Stragglers

        write, finishes = self.way_to(outlet, tag, is_endless=True)
        tap.lead_to([write], finishes)
        with self._lock:
            self._stragglers = self._stragglers or Stragglers()
        self._stragglers.adopt(tap, outlet)

    def close(self) -> None:
        if self._stragglers:
            self._stragglers.leave()
