"""The first message in each direction. `frames.check_version` must pass before either is read."""

from typing import Self

from teaqueue.core.columns import PLAIN, Layout
from teaqueue.protocol.frames import VERSION, Message, ProtocolError
from teaqueue.protocol.typed import Typed, read_fields


class ClientHello(Typed):
    _kind = "hello"
    version: int = VERSION
    boot: str = ""  # Of its host.


class ServerHello(Typed):
    _kind = "hello"
    version: int
    queue_id: str  # The same across restarts and moves.
    path: str
    host: str
    listen: str
    done: str  # The path of the log.
    lost_after: float
    layout: Layout = PLAIN  # It holds for as long as this server runs.

    def frame(self) -> Message:
        message = super().frame()
        del message.fields["layout"]
        if self.layout != PLAIN:
            message.fields["layout"] = self.layout._asdict()
        return message

    @classmethod
    def read(cls, message: Message) -> Self:
        hello = super().read(message._replace(fields=message.fields | {"layout": _read_layout(message)}))
        if not 0 < hello.lost_after < 1 << 62:
            raise ProtocolError("'hello' has the wrong kind of 'lost_after'.")
        return hello


def _read_layout(hello: Message) -> Layout:
    if isinstance(fields := hello.fields.get("layout") or {}, dict):
        layout = Layout(**read_fields(Message(hello.kind, fields), Layout))
        has_separator = layout.separator is None or len(layout.separator) == 1
        if has_separator and all(isinstance(name, str) for name in layout.names):
            return layout
    raise ProtocolError("'hello' has the wrong kind of 'layout'.")
