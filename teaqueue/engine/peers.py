"""Who is connected, and telling them what happens."""

from typing import Literal, Protocol

from teaqueue.protocol.events import Event
from teaqueue.protocol.frames import Message

# How a connection ended. "silent" is for a client that has used up --lost-after.
Parting = Literal["goodbye", "closed", "silent"]


class Peer(Protocol):
    """One connection. Neither method blocks."""

    is_local: bool  # Its other end is on this host.

    def send(self, message: Message) -> None: ...

    def close(self) -> None: ...


class EventFeed:
    def __init__(self) -> None:
        self._subscribers: set[Peer] = set()

    @property
    def is_followed(self) -> bool:
        return bool(self._subscribers)

    def subscribe(self, peer: Peer) -> None:
        self._subscribers.add(peer)

    def unsubscribe(self, peer: Peer) -> None:
        self._subscribers.discard(peer)

    def emit(self, event: Event) -> None:
        message = event.frame()
        for peer in self._subscribers:
            peer.send(message)
