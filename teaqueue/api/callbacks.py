"""What `on` returns."""

import queue
import threading
from collections.abc import Callable
from typing import Self

from teaqueue.api.caller import Caller
from teaqueue.api.events import EventDict, Events
from teaqueue.client.shortage import explaining_shortages
from teaqueue.errors import Refused
from teaqueue.protocol.events import EVENTS

Callback = Callable[[EventDict], object]


def report_in_thread(error: BaseException) -> None:
    """As for any thread, but later events still arrive."""
    details = (type(error), error, error.__traceback__, threading.current_thread())
    threading.excepthook(threading.ExceptHookArgs(details))


def check_callback(callback: object) -> None:
    if not callable(callback):
        raise Refused(f"a callback is a function that takes the event, not {callback!r:.40}.")


def _started(task: Callable[[], None]) -> threading.Thread:
    with explaining_shortages():
        (thread := threading.Thread(target=task, name="teaqueue events", daemon=True)).start()
    return thread


class Listener:
    """Takes in events as they come, through restarts, since a server does not wait long for a slow reader."""

    def __init__(self, caller: Caller, event: str, hand_over: Callback) -> None:
        if event not in (*EVENTS, "*"):
            raise Refused(f"{event!r} is not an event. Use one of: {', '.join(EVENTS)}.")
        self._kinds = EVENTS if event == "*" else [event]
        self._hand_over = hand_over
        self._events = Events(caller, follow=True)
        self._thread = _started(self._listen)

    def _listen(self) -> None:
        with self._events as events:
            for event in events:
                if event["event"] in self._kinds:
                    self._hand_over(event)

    def finish(self) -> None:
        """Returns once all that has happened so far is handed over."""
        self._events.finish()
        self._thread.join()


class Subscription:
    """Calls back on a thread of its own, one call at a time."""

    def __init__(self, caller: Caller, event: str, callback: Callback) -> None:
        check_callback(callback)
        self._callback = callback
        self._behind: queue.SimpleQueue[EventDict | None] = queue.SimpleQueue()
        self._is_dropped = False
        self._listener = Listener(caller, event, self._behind.put)
        self._thread = _started(self._call_all)

    def _call_all(self) -> None:
        while not self._is_dropped and (event := self._behind.get()):
            try:
                self._callback(event)
            except Exception as error:
                report_in_thread(error)

    def close(self) -> None:
        """First make the calls for all that has happened so far. From a callback, make no further call."""
        self._listener.finish()
        self._behind.put(None)
        if threading.current_thread() is self._thread:
            self._is_dropped = True
        else:
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
