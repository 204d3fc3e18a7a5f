"""The way in to a server for callers in its own process. It needs no token, no TLS and no network."""

import os
import socket
import threading
import weakref
from collections.abc import Callable

from teaqueue.storage.address import Address

_doors: "weakref.WeakValueDictionary[Address, Door]" = weakref.WeakValueDictionary()


class Door:
    def __init__(self, address: Address, knock: Callable[[], None]) -> None:
        self._knock = knock
        self._lock = threading.Lock()
        self._arrivals: list[socket.socket] = []
        self._is_open = True
        _doors[address] = self

    def enter(self) -> socket.socket:
        """From any thread."""
        with self._lock:
            if not self._is_open:
                raise ConnectionRefusedError(0, "the server has stopped")
            inside, outside = socket.socketpair()
            self._arrivals.append(inside)
        self._knock()
        return outside

    def take_arrivals(self) -> list[socket.socket]:
        with self._lock:
            arrivals, self._arrivals = self._arrivals, []
        return arrivals

    def close(self) -> None:
        with self._lock:
            self._is_open = False  # It stays listed, so that a late caller does not try the port.
        for connection in self.take_arrivals():
            connection.close()


def door_to(address: Address) -> Door | None:
    """A forked child has the doors of its parent, but nobody behind them."""
    return _doors.get(address) if address.pid == os.getpid() else None
