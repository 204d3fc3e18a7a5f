"""The runner for plain Python functions: a thread for each slot."""

import functools
import time
from collections.abc import Callable, Sequence

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.handlers.attempt import running
from teaqueue.client.handlers.calling import Handler, checked_output, finish_call, reader, traceback_of
from teaqueue.client.runner import JoinedQueue


class ThreadRunner:
    def __init__(self, handler: Handler, as_json: bool) -> None:
        self._handler = handler
        self._as_json = as_json

    def threads(self, buffer: JobBuffer, queue: JoinedQueue) -> Sequence[Callable[[], None]]:
        self._read = reader(self._as_json, queue.layout)
        return [functools.partial(self._work, buffer, slot) for slot in range(buffer.most_slots)]

    def _work(self, buffer: JobBuffer, slot: int) -> None:
        handler, read = self._handler, self._read
        while job := buffer.take(slot):
            running.set((job, buffer, began := time.time()))
            try:
                value = handler(read(job.text))
                output = b"" if value is None else checked_output(value)
            except BaseException as error:  # sys.exit() in a handler fails its line, like any exception.
                finish_call(buffer, job, began, trace=traceback_of(error))
            else:
                finish_call(buffer, job, began, output)

    def interrupt(self) -> None:
        """A thread cannot be ended. Its line stays with us, and no retry starts, until the handler returns."""

    def close(self) -> None:
        pass
