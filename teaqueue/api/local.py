"""The engine in this process, for a queue that no server has open."""

import contextlib
from collections import deque

from teaqueue.engine.engine import Engine
from teaqueue.engine.opening import prepare_folder, try_lock
from teaqueue.engine.requests import Requests, refusal
from teaqueue.engine.settings import Settings
from teaqueue.engine.world import World
from teaqueue.errors import Refused, Say
from teaqueue.protocol.frames import Message
from teaqueue.storage.disk import ReadOnlyDisk
from teaqueue.storage.paths import Paths

_CREATING_VERBS = ("add", "restore")


class LocalCall:
    """Looks like a channel to the caller, and like a peer to the engine."""

    def __init__(self) -> None:
        self._replies: deque[Message] = deque()
        self._requests: Requests | None = None

    @classmethod
    def attempt(cls, paths: Paths, request: Message, say: Say) -> "LocalCall | None":
        """None if a server or another verb has the queue. The lock is free again before any page is read."""
        world = World(say=lambda level, text: say(level, text) if level == "alert" else None)
        prepare_folder(world, paths, may_create=request.kind in _CREATING_VERBS)
        lock, is_free = try_lock(paths, "lock")
        if not is_free:
            return None
        try:
            return cls()._run(world, paths, None, request)
        finally:
            lock.release()

    @classmethod
    def dry(cls, paths: Paths, settings: Settings | None, request: Message) -> "LocalCall":
        """What a server started now would answer, with nothing written."""
        world = World(disk=ReadOnlyDisk())
        prepare_folder(world, paths)
        return cls()._run(world, paths, settings, request)

    def _run(self, world: World, paths: Paths, settings: Settings | None, request: Message) -> "LocalCall":
        try:
            engine = Engine(world, paths, settings)
        except (OSError, Refused) as error:
            self.send(refusal(error, paths.shown))
            return self
        if settings:
            engine.ledger.begin_run()
        self._requests = Requests(engine)
        self.queue(request)
        with contextlib.suppress(OSError):  # What a verb must make durable, it has.
            engine.close()
        return self

    def queue(self, message: Message) -> None:
        assert self._requests
        self._requests.handle(self, message)

    def next_message(self) -> Message:
        return self._replies.popleft()

    def send(self, message: Message) -> None:
        self._replies.append(message)

    def close(self) -> None:
        self._requests = None
