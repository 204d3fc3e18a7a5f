"""Requests that slots put to the server through the feeder's connection. It answers them in order."""

import queue
from collections import deque
from collections.abc import Callable

from teaqueue.protocol.frames import Message

ANSWERS = ("claimed",)  # The kinds of message that are for a slot.


class Questions:
    def __init__(self, wake_feeder: Callable[[], None]) -> None:
        self._wake_feeder = wake_feeder
        self._unsent: deque[tuple[Message, queue.SimpleQueue[Message | None]]] = deque()
        self._unanswered: deque[queue.SimpleQueue[Message | None]] = deque()

    def ask(self, request: Message) -> Message | None:
        """On a slot's thread. None if there is no server."""
        self._unsent.append((request, mailbox := queue.SimpleQueue[Message | None]()))
        self._wake_feeder()
        return mailbox.get()

    def send(self, send: Callable[[Message], None] | None) -> None:
        """With no way to send, all that are open get None."""
        while self._unsent:
            request, mailbox = self._unsent.popleft()
            self._unanswered.append(mailbox)
            if send:
                send(request)
        while self._unanswered and not send:
            self.answer(None)

    def answer(self, reply: Message | None) -> None:
        if self._unanswered:
            self._unanswered.popleft().put(reply)
