"""`teaqueue.start` and `teaqueue.work`, which take a handler for each of several queues."""

from collections.abc import Mapping
from typing import Any

from teaqueue.api.queue import Queue
from teaqueue.api.station import Assignment
from teaqueue.api.totals import Counts
from teaqueue.api.work_options import WorkOptions
from teaqueue.api.working import Work
from teaqueue.client.handlers.calling import Handler
from teaqueue.core.declaring import function_takes
from teaqueue.errors import Refused


def _work_for(handlers: Mapping[Any, Handler], options: Mapping[str, Any]) -> Work:
    if not (isinstance(handlers, Mapping) and handlers):
        raise Refused('give a handler for each queue, like {"emails.txt": send}.')
    queues = [name if isinstance(name, Queue) else Queue(name) for name in handlers]
    pairs = zip(queues, handlers.values(), strict=True)
    return Work(
        [Assignment(queue.caller, queue.on_message, handler) for queue, handler in pairs],
        WorkOptions(**options),
    )


@function_takes(lambda: WorkOptions)
def start(handlers: Mapping[Any, Handler], **options: Any) -> Work:
    """Begin running a handler for each queue, given by its path or as a Queue."""
    return _work_for(handlers, options).begin(is_unattended=True)


@function_takes(lambda: WorkOptions)
def work(handlers: Mapping[Any, Handler], **options: Any) -> Counts:
    """Run a handler for each queue until the work ends."""
    return _work_for(handlers, options).run()
