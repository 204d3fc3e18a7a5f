"""The live feed of what happens to lines."""

import math
import threading
import time
import weakref
from collections import deque
from typing import Any, Self

from teaqueue.api.caller import Caller, checked
from teaqueue.core.joined import unjoin_lines
from teaqueue.core.lines import describe
from teaqueue.core.values import format_time
from teaqueue.errors import TimedOut, Unreachable
from teaqueue.net.channel import Channel
from teaqueue.protocol.events import read_event
from teaqueue.protocol.replies import SubscribeReply
from teaqueue.protocol.requests import Subscribe

EventDict = dict[str, Any]
_PAUSE_SECONDS = 0.2
_LAST_EVENTS_SECONDS = 10.0
_followers: dict["weakref.ref[Events]", str] = {}  # Those of this process, with the path of their queue.


class Events:
    """An iterator that misses nothing from its creation until the server stops, or else raises Unreachable.

    With `follow` it waits for a server instead, and goes on with the next one.
    """

    def __init__(self, caller: Caller, follow: bool) -> None:
        self._caller = caller
        self._follow = follow
        self._ready: deque[EventDict] = deque()
        self._is_closed = self._is_finishing = False
        self._has_asked_for_end = False
        self._changed = threading.Event()
        self._lock = threading.Lock()
        self._channels: deque[Channel] = deque()  # The next server may be up before the last is read out.
        self._run: float | None = None
        if follow and caller.paths:
            _followers[weakref.ref(self, _followers.pop)] = caller.paths.queue
        self.subscribe()

    def subscribe(self) -> None:
        """Try for a server now. Safe to call from any thread."""
        if self._is_closed or self._is_finishing:
            return
        try:
            channel = self._caller.connect()
            channel.queue(Subscribe().frame())
            run = SubscribeReply.read(checked(channel.next_message())).run
            with self._lock:
                if not self._channels or run != self._run:
                    self._channels.append(channel)
                    self._run = run
            self._changed.set()
        except (Unreachable, OSError) as error:
            if not self._follow:
                raise Unreachable(str(error)) from None

    def close(self) -> None:
        """Safe to call from any thread."""
        self._is_closed = True
        self._changed.set()

    def finish(self) -> None:
        """End after the events that have happened by now. Safe to call from any thread."""
        self._is_finishing = True
        self._changed.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self._channels = deque()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> EventDict:
        if not self._fill():
            raise StopIteration
        return self._ready.popleft()

    @property
    def has_ended(self) -> bool:
        return self._is_closed or not (self._channels or (self._follow and not self._is_finishing))

    def next_batch(self, seconds: float = math.inf) -> list[EventDict]:
        """At least one event, unless it has ended or the time is up."""
        self._fill(time.monotonic() + seconds)
        batch, self._ready = list(self._ready), deque()
        return batch

    def _fill(self, deadline: float = math.inf) -> bool:
        while not (self._ready or self.has_ended) and time.monotonic() < deadline:
            if channels := self._channels:
                self._read(channels)
            elif self._changed.wait(_PAUSE_SECONDS):
                self._changed.clear()
            else:
                self.subscribe()
        return bool(self._ready)

    def _read(self, channels: deque[Channel]) -> None:
        if self._is_finishing and not self._has_asked_for_end:
            channels[0].queue(Subscribe().frame())  # Its reply comes after every event so far.
            self._has_asked_for_end = True
        try:
            try:
                patience = _LAST_EVENTS_SECONDS if self._has_asked_for_end else _PAUSE_SECONDS
                message = checked(channels[0].next_message(time.monotonic() + patience))
            except TimedOut:
                message = None
            if self._has_asked_for_end and (message is None or message.kind != "event"):
                raise Unreachable("that was the last event")
            if message:
                batch = read_event(message)
                # From the frame, so that the fields that only a newer server has are passed on too.
                fields = message.fields | {"time": format_time(batch.time)}
                self._ready += [fields | describe(key) for key in unjoin_lines(batch.body)] or [fields]
        except (Unreachable, OSError) as error:
            channels.popleft()
            self._has_asked_for_end = False
            if isinstance(error, OSError) and not self._follow:
                raise Unreachable(
                    "the events broke off, so the last ones may be missing. "
                    "The server has crashed, or could not wait for this reader."
                ) from None


def subscribe_followers(path: str) -> None:
    """Connect the followers of a queue that this process now serves. A short run could end before they look."""
    for reference, followed in _followers.copy().items():
        if followed == path and (events := reference()):
            events.subscribe()
