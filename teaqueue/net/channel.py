"""Messages over one socket, for an event loop or for a caller that waits."""

import contextlib
import select
import socket
import time
from collections import deque

from teaqueue.errors import TimedOut
from teaqueue.protocol.frames import Decoder, Message, encode_message

_RECORD_BYTES = 16384  # The most that one TLS record holds, so no read leaves bytes behind in OpenSSL.
_RECORDS_PER_TURN = 64
_WRITE_BYTES = 256 * 1024
_PING_SECONDS = 10.0
_SILENT_PINGS = 2


def tune(connection: socket.socket) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)


class Channel:
    """Any thread may `queue`. All else belongs to one thread at a time."""

    def __init__(self, connection: socket.socket) -> None:
        """It has TLS, unless both ends are in this process."""
        would_block: tuple[type[OSError], ...] = (BlockingIOError,)
        if connection.family != socket.AF_UNIX:
            import ssl

            would_block += (ssl.SSLWantReadError, ssl.SSLWantWriteError)
        self._until_it_would_block = contextlib.suppress(*would_block)
        connection.setblocking(False)
        self.socket = connection
        self.received: deque[Message] = deque()
        self.queued_bytes = self.sent_bytes = 0
        self._outgoing: deque[memoryview] = deque()
        self._decoder = Decoder()
        self._active_at = time.monotonic()
        self._unanswered_pings = 0

    @property
    def has_output(self) -> bool:
        return bool(self._outgoing)

    def queue(self, message: Message) -> None:
        data = encode_message(message)
        self.queued_bytes += len(data)
        self._outgoing.append(memoryview(data))

    def write(self) -> None:
        """Send what the socket will take."""
        with self._until_it_would_block:
            while self._outgoing:
                count = self.socket.send(self._outgoing[0][:_WRITE_BYTES])
                self.sent_bytes += count
                if rest := self._outgoing[0][count:]:
                    self._outgoing[0] = rest
                else:
                    self._outgoing.popleft()

    def read(self) -> None:
        """Add what has arrived to `received`. Raises OSError at the end of the connection."""
        with self._until_it_would_block:
            for _ in range(_RECORDS_PER_TURN):
                if not (data := self.socket.recv(_RECORD_BYTES)):
                    raise ConnectionResetError(0, "the server closed the connection")
                self.received.extend(self._decoder.feed(data))
                if len(data) < _RECORD_BYTES:
                    return

    def read_last_words(self) -> None:
        """A write can be the first to meet the end of the connection, with messages still unread."""
        with contextlib.suppress(OSError):
            while data := self.socket.recv(_RECORD_BYTES):
                self.received.extend(self._decoder.feed(data))

    def poll(self, seconds: float) -> bool:
        """Send and receive for at most so long. Returns whether the socket was ready."""
        try:
            self.write()
            poller = select.poll()
            poller.register(self.socket, select.POLLIN | (select.POLLOUT if self._outgoing else 0))
            if not poller.poll(max(0, seconds) * 1000):
                return False
            self.read()
        except OSError:
            self.read_last_words()
            if not self.received:
                raise
        return True

    def next_message(self, deadline: float | None = None) -> Message:
        """Wait until the monotonic `deadline`, for as long as the server still answers pings."""
        while True:
            while self.received:
                self._unanswered_pings = 0
                if (message := self.received.popleft()).kind != "pong":
                    return message
            now = time.monotonic()
            if self.poll(_PING_SECONDS if deadline is None else min(_PING_SECONDS, deadline - now)):
                self._active_at = time.monotonic()
            elif time.monotonic() - self._active_at >= _PING_SECONDS:
                if self._unanswered_pings >= _SILENT_PINGS:
                    raise ConnectionAbortedError(0, "the server has stopped answering")
                self._unanswered_pings, self._active_at = self._unanswered_pings + 1, time.monotonic()
                self.queue(Message("ping"))
            if deadline is not None and now > deadline and not self.received:
                raise TimedOut("the time to wait is up.")

    def close(self) -> None:
        self.socket.close()

    __del__ = close
