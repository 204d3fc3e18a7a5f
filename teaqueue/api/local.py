"""The engine in this process, for a queue that no server has open."""

import contextlib
import time
from collections import deque

from teaqueue.core.columns import PLAIN
from teaqueue.engine.engine import Engine
from teaqueue.engine.opening import check_queue, foreign_claim, prepare_folder, try_lock
from teaqueue.engine.requests import Requests, refusal
from teaqueue.engine.settings import Settings
from teaqueue.engine.world import World
from teaqueue.errors import Busy, Refused, Say, explain, say_nothing
from teaqueue.net.finding import running_address
from teaqueue.protocol.frames import Message
from teaqueue.storage.aliases import first_name, leave_pointer
from teaqueue.storage.disk import Disk
from teaqueue.storage.lock import Lock, NameLock
from teaqueue.storage.overlay import OverlayDisk
from teaqueue.storage.paths import Paths

_LOOKING_VERBS = ("status", "state", "list", "history", "wait", "stop", "peek", "get")
_CREATING_VERBS = ("add", "restore")
_PAUSING_VERBS = ("pause", "resume")
_BRIEF_WRITER_SECONDS = 0.7  # After this, an add leaves its lines in the journal.
_PAUSE_SECONDS = 0.02


class LocalCall:
    """Looks like a channel to the caller, and like a peer to the engine."""

    is_local = True

    def __init__(self) -> None:
        self._replies: deque[Message] = deque()
        self._requests: Requests | None = None
        self.layout = PLAIN  # Known if the request had the queue read.

    @classmethod
    def attempt(cls, paths: Paths, request: Message, say: Say, must_exist: bool) -> "LocalCall | None":
        """None if a server or another verb has the queue. The lock is free again before any page is read."""
        disk = Disk(paths := first_name(paths))
        if NameLock(disk, paths).is_taken():
            return None
        may_create = request.kind in _CREATING_VERBS or (request.kind in _PAUSING_VERBS and not must_exist)
        is_imagined = not (must_exist or may_create or check_queue(disk, paths))  # It counts as empty.
        only_looks = is_imagined or request.kind in _LOOKING_VERBS
        world = World(
            say=lambda level, text: say(level, text) if level == "alert" else None,
            disk=OverlayDisk(disk) if only_looks else disk,
        )
        lock = Lock(disk, paths.in_state("lock"))
        try:
            if is_imagined or (
                request.kind in _PAUSING_VERBS and may_create and not check_queue(disk, paths)
            ):
                world.disk.append(paths.queue, b"", sync=False)
            prepare_folder(world.disk, paths, may_create)
            if not (lock.share() if only_looks else try_lock(lock)):
                if (advice := foreign_claim(lock, paths)) and not running_address(paths):
                    raise Busy(advice)
                return None
            leave_pointer(world.disk, paths)
            return cls()._run(world, paths, None, request)
        except OSError as error:  # The caller would take it for a lost connection, and try again.
            raise Refused(f"cannot use {explain(error)}. Check the path and its permissions.") from None
        finally:
            lock.release()

    @classmethod
    def dry(cls, paths: Paths, settings: Settings | None, request: Message) -> "LocalCall":
        """What a server started now would answer, with nothing written."""
        world = World(say_nothing, Disk(paths := first_name(paths))).for_a_look()
        prepare_folder(world.disk, paths)
        return cls()._run(world, paths, settings, request)

    def _run(self, world: World, paths: Paths, settings: Settings | None, request: Message) -> "LocalCall":
        try:
            engine = Engine(world, paths, settings)
        except (OSError, Refused) as error:
            self.send(refusal(error, paths.shown))
            return self
        if settings:
            engine.begin_run()
        self._requests, was_deferred = Requests(engine), bool(engine.ledger.deferred)
        self.queue(request)
        deadline = time.monotonic() + (_BRIEF_WRITER_SECONDS if world.disk.keeps_writes else 0)
        # This engine has watched the file, so it can tell sooner than a new one that a writer has ended.
        while self._replies[0].fields.get("busy") and time.monotonic() < deadline:
            time.sleep(_PAUSE_SECONDS)
            self._replies.clear()
            self.queue(request)
        if engine.follower.is_current:
            self.layout = engine.layout
            if settings:
                engine.follower.layouts.check(engine.follower.file)
        with contextlib.suppress(OSError):  # What a verb must make durable, it has.
            while engine.ledger.deferred and not was_deferred and time.monotonic() < deadline:
                time.sleep(_PAUSE_SECONDS)
                engine.adder.catch_up()
            if world.disk.keeps_writes:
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
