"""One call reaches the engine: over TLS if a server has the queue, and otherwise in this process."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from teaqueue.errors import Busy, Refused, Say, TimedOut, Unreachable, explain
from teaqueue.net.channel import Channel
from teaqueue.net.finding import ServerIsStopped, Target, connect, running_address
from teaqueue.protocol.frames import Message, check_size
from teaqueue.protocol.requests import More
from teaqueue.storage.paths import DEFAULT_QUEUE, Paths

if TYPE_CHECKING:
    from teaqueue.api.local import LocalCall

_BUSY_SECONDS = 2.0
_RESTART_SECONDS = 10.0
_LOCK_SECONDS = 600.0
_IDLE_CHANNELS = 32  # As many as asyncio has threads. A new one costs as much as five adds.
_LOOK_SECONDS = 0.1
_LISTING_TRIES = 5

IsLate = Callable[[], bool] | None  # Not a time, since another thread may call a wait off.


class Caller:
    """Safe to share between threads, and across a fork."""

    def __init__(self, target: Target, say: Say) -> None:
        self.paths = None if target.host else Paths(target.queue or DEFAULT_QUEUE)
        self.target = target
        # For the commands, where a missing queue is more likely a wrong name than empty.
        self.must_exist = False
        self._say = say
        self._idle: list[Channel] = []
        self._pid = os.getpid()

    def call(self, request: Message, is_late: IsLate = None) -> Message:
        channel, reply = self._begin(request, is_late)
        self._put_away(channel)
        return reply

    def pages(self, request: Message) -> Iterator[Message]:
        """A refusal is raised here and now, not on the first step of the iterator."""
        return read_pages(*self._begin(request, None), self._put_away)

    def all_pages(self, request: Message) -> list[Message]:
        """If the server ends between two pages, it starts again."""
        for _ in range(_LISTING_TRIES - 1):
            pages = self.pages(request)
            with contextlib.suppress(Unreachable):
                return list(pages)
        return list(self.pages(request))

    def connect(self) -> Channel:
        if self._pid != os.getpid():
            self._idle, self._pid = [], os.getpid()
        with contextlib.suppress(IndexError):
            while True:
                channel = self._idle.pop()
                with contextlib.suppress(OSError):
                    if not channel.poll(0):  # Anything to read means that the server has gone.
                        return channel
        return connect(self.paths or self.target).channel

    def close(self) -> None:
        self._idle = []

    def _put_away(self, channel: "Channel | LocalCall") -> None:
        if isinstance(channel, Channel) and len(self._idle) < _IDLE_CHANNELS:
            self._idle.append(channel)
        else:
            channel.close()

    def _begin(self, request: Message, is_late: IsLate) -> tuple["Channel | LocalCall", Message]:
        check_size(len(request.body))
        first = locked_at = time.monotonic()
        reached_at = None
        while True:
            started = time.monotonic()
            try:
                channel, reply = self._try(request, is_late)
                return channel, checked(reply)
            except Busy:
                if started - first > _BUSY_SECONDS:
                    raise
            except OSError as error:
                # Every request but this one can be sent twice.
                if isinstance(error, TimedOut) or request.kind == "restore":
                    raise error if isinstance(error, TimedOut) else _lost(error) from None
                reached_at = time.monotonic()
                if reached_at - first > _LOCK_SECONDS and request.kind != "wait":
                    raise _lost(error) from None
                started = reached_at
            except Unreachable as error:
                if isinstance(error, ServerIsStopped) and request.kind != "wait":
                    raise
                now = time.monotonic()
                if self.paths and not running_address(self.paths):
                    locked_at = now  # By a verb, or by a server that is starting.
                    is_hopeless = now - (reached_at or first) >= _LOCK_SECONDS
                else:
                    may_return = self.paths or reached_at
                    is_hopeless = (
                        not may_return or now - max(reached_at or first, locked_at) >= _RESTART_SECONDS
                    )
                if is_hopeless and not isinstance(error, ServerIsStopped):
                    raise
            if is_late and is_late():
                raise TimedOut("the queue did not answer in time.")
            time.sleep(min(1.0, max(0.005, time.monotonic() - started, (started - first) / 20)))

    def _try(self, request: Message, is_late: IsLate) -> tuple["Channel | LocalCall", Message]:
        try:
            channel = self.connect()
        except Unreachable:
            if self.paths is None:
                raise
            from teaqueue.api.local import LocalCall  # The engine is slow to import, and often not needed.

            if (local := LocalCall.attempt(self.paths, request, self._say, self.must_exist)) is None:
                raise
            return local, local.next_message()
        channel.queue(request)
        reply = _await_reply(channel, is_late)
        if reply.kind == "closing" and request.kind == "wait" and reply.fields.get("drained"):
            return channel, Message("ok", reply.fields)
        if reply.kind == "closing":  # It did nothing that it has not answered.
            raise ConnectionResetError(0, "the server has stopped")
        return channel, reply


def _await_reply(channel: Channel, is_late: IsLate) -> Message:
    while True:
        try:
            return channel.next_message(time.monotonic() + _LOOK_SECONDS if is_late else None)
        except TimedOut:
            if is_late and is_late():
                raise


def _lost(error: OSError) -> Unreachable:
    return Unreachable(f"lost the server ({explain(error)}). Run it again when the server is back.")


def checked(reply: Message) -> Message:
    if reply.kind == "error":
        raise (Busy if reply.fields.get("busy") else Refused)(reply.need("message", str))
    if reply.kind == "closing":
        raise Unreachable("the server has stopped. Run it again.")
    return reply


def read_pages(
    channel: "Channel | LocalCall", reply: Message, when_done: Callable[["Channel | LocalCall"], None]
) -> Iterator[Message]:
    while reply.kind == "page":
        channel.queue(More().frame())
        yield reply
        try:
            reply = checked(channel.next_message())
        except OSError as error:
            raise _lost(error) from None
    when_done(channel)
