"""What would run, found without writing anything."""

from collections.abc import Iterator

from teaqueue.api.caller import Caller, checked, read_pages
from teaqueue.api.listing import list_request
from teaqueue.api.local import LocalCall
from teaqueue.engine.settings import Settings
from teaqueue.errors import say_nothing
from teaqueue.net.finding import Target
from teaqueue.protocol.frames import Message
from teaqueue.storage.paths import DEFAULT_QUEUE, Paths


def pages_without_writing(target: Target, settings: Settings | None) -> Iterator[Message]:
    """The lines that would run, for a dry run."""
    request = list_request(["waiting", "delayed"])
    if target.host:
        return Caller(target, say_nothing).pages(request)
    call = LocalCall.dry(Paths(target.queue or DEFAULT_QUEUE), settings, request)
    return read_pages(call, checked(call.next_message()), lambda _: None)
