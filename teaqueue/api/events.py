"""The live feed of what happens to lines."""

import contextlib
import math
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Collection
from typing import Any, Self

from teaqueue.api.caller import Caller, checked
from teaqueue.client.shortage import explaining_shortages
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
_followers: dict["weakref.ref[Events]", str] = {}  # Those of this process, with the path of their queue.


class Events:
    """An iterator that misses nothing from its creation until the server stops, or else raises Unreachable.

    With `follow` it waits for a server instead, and goes on with the next one.
    """

    def __init__(self, caller: Caller, follow: bool) -> None:
        self._caller = caller
        self._follow = follow
        self._ready: deque[EventDict] = deque()
        self._is_closed = False
        self._changed = threading.Event()
        self._lock = threading.Lock()
        self._channels: deque[Channel] = deque()  # The next server may be up before the last is read out.
        self._run: float | None = None
        if follow and caller.paths:
            _followers[weakref.ref(self, _followers.pop)] = caller.paths.queue
        self.subscribe()

    def subscribe(self) -> None:
        """Try for a server now. Safe to call from any thread."""
        if self._is_closed:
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
        return self._is_closed or not (self._channels or self._follow)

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
        try:
            with contextlib.suppress(TimedOut):
                message = checked(channels[0].next_message(time.monotonic() + _PAUSE_SECONDS))
                batch = read_event(message)
                # From the frame, so that the fields that only a newer server has are passed on too.
                fields = message.fields | {"time": format_time(batch.time)}
                self._ready += [fields | describe(key) for key in unjoin_lines(batch.body)] or [fields]
        except (Unreachable, OSError) as error:
            channels.popleft()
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


def call_back(events: Events, kinds: Collection[str], callback: Callable[[EventDict], object]) -> None:
    def deliver() -> None:
        for event in events:
            if event["event"] in kinds:
                try:
                    callback(event)
                except Exception as error:  # Reported as for any thread, but later events still arrive.
                    details = (type(error), error, error.__traceback__, threading.current_thread())
                    threading.excepthook(threading.ExceptHookArgs(details))

    with explaining_shortages():
        threading.Thread(target=deliver, name="teaqueue events", daemon=True).start()
