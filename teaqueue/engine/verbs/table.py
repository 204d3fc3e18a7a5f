"""Which function answers each verb. Many a run is asked none, so this is imported by the first."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from teaqueue.engine.engine import Engine
from teaqueue.engine.verbs import add, change, configure, control, history, listing, results, status
from teaqueue.protocol import requests
from teaqueue.protocol.configuring import Configure
from teaqueue.protocol.frames import Message
from teaqueue.protocol.history import ListHistory
from teaqueue.protocol.items import Get
from teaqueue.protocol.results import GetResults
from teaqueue.protocol.slots import ChangeSlots
from teaqueue.protocol.status import Status
from teaqueue.protocol.typed import Typed

Request = TypeVar("Request", bound=Typed)
Reply = Typed | Status | Iterator[Typed]  # The last is pages.


def _verb(
    kind: type[Request], answer: Callable[[Engine, Request], Reply]
) -> Callable[[Engine, Message], Reply]:
    return lambda engine, message: answer(engine, kind.read(message))


def _get(engine: Engine, message: Message) -> Reply:
    from teaqueue.engine.verbs.get import get

    return get(engine, Get.read(message))


VERBS = {
    "add": _verb(requests.Add, add.add),
    "redo": _verb(requests.Redo, add.redo),
    "restore": _verb(requests.Restore, add.restore),
    "cancel": _verb(requests.Cancel, change.cancel),
    "retry": _verb(requests.Retry, change.retry),
    "front": _verb(requests.Front, change.front),
    "put_back": _verb(requests.PutBack, change.put_back),
    "tidy": _verb(requests.Tidy, change.tidy),
    "pause": _verb(requests.Pause, control.pause_or_resume),
    "resume": _verb(requests.Resume, control.pause_or_resume),
    "stop": _verb(requests.Stop, control.stop),
    "jobs": _verb(ChangeSlots, control.change_slots),
    "configure": _verb(Configure, configure.configure),
    "get": _get,
    "list": _verb(requests.ListLines, listing.list_lines),
    "history": _verb(ListHistory, history.history),
    "results": _verb(GetResults, results.results),
    "status": _verb(requests.GetStatus, status.status),
    "state": _verb(requests.GetState, status.state),
}
