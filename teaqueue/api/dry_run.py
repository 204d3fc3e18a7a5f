"""What would run, found without writing anything."""

from collections.abc import Iterator

from teaqueue.api.caller import Caller, checked, read_pages
from teaqueue.api.listing import list_request
from teaqueue.api.local import LocalCall
from teaqueue.core.columns import Layout
from teaqueue.engine.settings import Settings
from teaqueue.errors import say_nothing
from teaqueue.net.finding import Target, connect
from teaqueue.protocol.frames import Message
from teaqueue.storage.paths import DEFAULT_QUEUE, Paths


def lines_without_writing(target: Target, settings: Settings | None) -> tuple[Layout, Iterator[list[bytes]]]:
    """The lines that would run, in batches, after how they split."""
    request = list_request(["waiting", "delayed"])
    if target.host:
        link = connect(target)
        link.channel.close()
        return link.hello.layout, map(Message.lines, Caller(target, say_nothing).pages(request))
    call = LocalCall.dry(Paths(target.queue or DEFAULT_QUEUE), settings, request)
    return call.layout, map(Message.lines, read_pages(call, checked(call.next_message()), lambda _: None))
