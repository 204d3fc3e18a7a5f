"""Who is connected, and telling them what happens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from teaqueue.core.joined import join_lines
from teaqueue.protocol.frames import Message


class Peer(Protocol):
    """One connection. Neither method blocks."""

    def send(self, message: Message) -> None: ...

    def close(self) -> None: ...


@dataclass(eq=False)
class Client:
    id: str  # Its process, then "/" and a random part.
    host: str
    slots: int
    peer: Peer
    window: int = 0  # How many lines it wants to hold.
    done: int = 0
    failed: int = 0


class Events:
    def __init__(self) -> None:
        self.subscribers: set[Peer] = set()

    def emit(self, event: str, now: float, keys: Sequence[bytes] = (), **fields: Any) -> None:
        """One message for the whole batch. Readers turn it into an event for each line."""
        if self.subscribers:
            message = Message("event", {"event": event, "time": now, **fields}, join_lines(keys))
            for peer in self.subscribers:
                peer.send(message)
