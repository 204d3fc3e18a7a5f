"""The messages between a slot and its handler process, and the two pipes that carry them."""

import os
import pickle
import select
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from teaqueue.client.jobs import Detail
from teaqueue.core.columns import Layout
from teaqueue.storage.disk import write_all

_HEAD = struct.Struct("<Qd")  # The size of the body, and the seconds that a value took, or _PICKLED.
_PICKLED = -1.0
SMALL_VALUE_BYTES = select.PIPE_BUF - _HEAD.size
_READ_BYTES = 128 * 1024  # More than a pipe holds, so one read has all that was written before it.


class Brief(NamedTuple):
    """The first message to a process. Parcels follow, until it answers Ready."""

    argv: list[str]
    as_json: bool
    layout: Layout
    is_batch: bool
    slots: tuple[int, ...]


class Order(NamedTuple):
    """Lines to run. Each ending comes back as a plain tuple of its seconds and itself, and then Through."""

    texts: Sequence[bytes]
    details: Sequence[Detail]
    slots: tuple[int, ...]
    as_value: bool
    deadline: float  # The monotonic time after which no further line may start.


class Ready(NamedTuple):
    pass


class Unready(NamedTuple):
    trace: bytes
    is_setup: bool  # Otherwise the parcel did not open.


class Progress(NamedTuple):
    fraction: float | None
    text: str


class Through(NamedTuple):
    """The order is over, also if its deadline has left some lines out."""

    seconds: float


class Link:
    def __init__(self, reading: int, writing: int) -> None:
        self._reading = reading
        self._writing = writing
        self._unread = bytearray()
        self._awaited_bytes = 0
        self._poller = select.poll()
        self._poller.register(reading, select.POLLIN)

    def send(self, message: object) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        write_all(self._writing, _HEAD.pack(len(data), _PICKLED) + data)

    def send_small_value(self, seconds: float, value: bytes) -> None:
        """Like sending the pair, but quicker. A pipe takes so little in one write."""
        os.write(self._writing, _HEAD.pack(len(value), seconds) + value)

    def receive(self, seconds: float | None) -> list[Any]:
        """What arrives within that time. Raises EOFError once the other side has gone and all is read."""
        if not self._poller.poll(None if seconds is None else seconds * 1000):
            return []
        if not (data := os.read(self._reading, _READ_BYTES)):
            raise EOFError
        self._unread += data
        if len(self._unread) < self._awaited_bytes:
            return []
        unread, messages, start, stop = bytes(self._unread), list[Any](), 0, 0
        size, unpack = len(unread), _HEAD.unpack_from
        while (body := start + _HEAD.size) <= size:
            length, seconds = unpack(unread, start)
            if (stop := body + length) > size:
                break
            messages.append(
                pickle.loads(unread[body:stop]) if seconds == _PICKLED else (seconds, unread[body:stop])
            )
            start = stop
        del self._unread[:start]
        self._awaited_bytes = stop - start
        return messages

    def is_hung_up(self) -> bool:
        """Safe in a signal handler."""
        poller = select.poll()
        poller.register(self._reading, select.POLLIN)
        return any(events & select.POLLHUP for _, events in poller.poll(0))

    def close(self) -> None:
        os.close(self._reading)
        os.close(self._writing)
