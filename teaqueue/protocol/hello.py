"""The first message in each direction. `frames.check_version` must pass before either is read."""

from teaqueue.protocol.frames import VERSION
from teaqueue.protocol.typed import Typed


class ClientHello(Typed):
    _kind = "hello"
    version: int = VERSION


class ServerHello(Typed):
    _kind = "hello"
    version: int
    queue_id: str  # The same across restarts and moves.
    path: str
    host: str
    listen: str
    done: str  # The path of the log.
    lost_after: float
