"""The thread that owns the sockets. It never waits for the disk, so heartbeats are always answered."""

import contextlib
import selectors
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from teaqueue import system
from teaqueue.engine.peers import Parting
from teaqueue.errors import TeaqueueError
from teaqueue.net.channel import Channel, tune
from teaqueue.net.door import Door
from teaqueue.net.finding import is_loopback
from teaqueue.net.waker import Waker
from teaqueue.protocol.frames import Message, ProtocolError, check_version
from teaqueue.protocol.hello import ClientHello
from teaqueue.protocol.replies import Error
from teaqueue.protocol.work import Closing, Pong
from teaqueue.storage.address import Address
from teaqueue.storage.ending import Ending

if TYPE_CHECKING:
    import ssl

HANDSHAKE_SECONDS = 10.0
MAX_STRANGERS = 256  # Connections that have not yet shown the token. The oldest makes way for a new one.
EVENT_BACKLOG_BYTES = 16 * 1024 * 1024
_ACCEPTS_PER_TURN = 16
_SWEEP_SECONDS = 0.25
_FAREWELL_SECONDS = 0.25
_UNSENT_SECONDS = 2.0  # For a reader of the events to catch up.
_PONG = Pong().frame()


class Connection:
    """`send` and `close` are for the engine's thread."""

    def __init__(self, channel: Channel, touch: Callable[["Connection"], None]) -> None:
        self.channel = channel
        self.heard_at = time.monotonic()
        self.events = selectors.EVENT_READ
        self.has_greeted = self.is_local = self.is_client = self.is_closing = self.is_closed = False
        self.socket_lock = threading.RLock()
        self._touch = touch

    def send(self, message: Message) -> None:
        if self.is_closing or self.is_closed:
            return
        if (
            message.kind == "event"
            and self.channel.queued_bytes - self.channel.sent_bytes > EVENT_BACKLOG_BYTES
        ):
            self.channel.queue(
                Error(message="the reader of the events fell 16 MiB behind. Read faster.").frame()
            )
            self.is_closing = True
        else:
            self.channel.queue(message)
        if self.is_closing or not self._write_now():
            self._touch(self)

    def _write_now(self) -> bool:
        """Whether all went out. Waking the network thread for it would take longer than the writing."""
        if not self.socket_lock.acquire(blocking=False):
            return False
        try:
            if not self.is_closed:
                self.channel.write()
            return not self.channel.has_output
        except OSError:  # The network thread meets it too, and ends the connection.
            return False
        finally:
            self.socket_lock.release()

    def close(self) -> None:
        self.is_closing = True
        self._touch(self)


def _is_within_this_host(connection: socket.socket) -> bool:
    return connection.family == socket.AF_UNIX or is_loopback(
        connection.getsockname()[0].removeprefix("::ffff:")
    )


# What the engine is told: a message, or how the connection ended.
Deliver = Callable[[Connection, Message | Parting], None]


class Network:
    def __init__(
        self,
        listener: socket.socket,
        address: Address,
        context: "Callable[[], ssl.SSLContext]",
        hello: Message,
        lost_after: float,
        deliver: Deliver,
    ) -> None:
        self._listener = listener
        self._context = context
        self._hello = hello
        self._lost_after = lost_after
        self._deliver = deliver
        self._selector = selectors.DefaultSelector()
        self._waker = Waker()
        self._strangers: dict[Connection, ssl.SSLSocket] = {}  # Oldest first.
        self._trusted: set[Connection] = set()
        self._touched: deque[Connection] = deque()
        self._farewell: Message | None = None
        self._all_heard_since = 0.0  # So that a sweep need not visit a thousand connections.
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ)
        self._selector.register(self._waker, selectors.EVENT_READ)
        self._door = Door(address, self._waker.wake)

    def _touch(self, connection: Connection) -> None:
        self._touched.append(connection)
        self._waker.wake()

    def close(self, ending: Ending | None = None) -> None:
        """The `ending` also reaches the clients that join too late to hear anything from the engine."""
        self._door.close()
        self._farewell = self._farewell or (Closing(*ending) if ending else Closing()).frame()
        self._waker.wake()

    def run(self) -> None:
        swept_at = time.monotonic()
        try:
            while not self._farewell:
                self._serve(_SWEEP_SECONDS)
                if (gap := time.monotonic() - swept_at) >= _SWEEP_SECONDS:
                    self._sweep(deaf_for=gap if gap > 4 * _SWEEP_SECONDS else 0)
                    swept_at += gap
            self._say_farewell(self._farewell)
        finally:
            for connection in [*self._strangers, *self._trusted]:
                self._drop(connection)
            self._listener.close()
            self._selector.close()

    def _say_farewell(self, farewell: Message) -> None:
        self._selector.unregister(self._listener)
        self._listener.close()
        began, told = time.monotonic(), set[Connection]()
        # Closing first could reset the connection and discard what the peer has not read yet.
        while self._trusted:
            for connection in self._trusted - told:  # Also one whose handshake has only just ended.
                connection.send(farewell)
                told.add(connection)
            has_unsent = any(connection.channel.has_output for connection in self._trusted)
            deadline = began + (_UNSENT_SECONDS if has_unsent else _FAREWELL_SECONDS)
            if (left := deadline - time.monotonic()) <= 0:
                break
            self._serve(left)

    def _serve(self, seconds: float) -> None:
        for key, events in self._selector.select(seconds):
            if key.fileobj is self._listener:
                self._accept()
            elif key.fileobj is self._waker:
                self._waker.clear()
                self._let_in()
            else:
                with key.data.socket_lock:
                    self._attend(key.data, bool(events & selectors.EVENT_READ))
        for connection in {self._touched.popleft() for _ in range(len(self._touched))}:
            with connection.socket_lock:
                self._attend(connection, is_readable=False)

    def _let_in(self) -> None:
        for arrival in self._door.take_arrivals():
            connection = Connection(Channel(arrival), self._touch)
            self._selector.register(arrival, connection.events, connection)
            self._trust(connection)
            self._touched.append(connection)

    def _trust(self, connection: Connection) -> None:
        self._trusted.add(connection)
        connection.channel.queue(self._hello)

    def _accept(self) -> None:
        for _ in range(_ACCEPTS_PER_TURN):
            try:
                plain, _ = self._listener.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError:  # Out of descriptors.
                if self._strangers:
                    self._drop(next(iter(self._strangers)))
                else:
                    time.sleep(0.01)
                return
            # A host on which TLS cannot be set up can still run its own lines. The caller meets the same trouble.
            with plain, contextlib.suppress(OSError, TeaqueueError):
                tune(plain)
                plain.setblocking(False)
                secured = self._context().wrap_socket(plain, server_side=True, do_handshake_on_connect=False)
                connection = Connection(Channel(secured), self._touch)
                self._selector.register(secured, connection.events, connection)
                self._strangers[connection] = secured
            if len(self._strangers) > MAX_STRANGERS:
                self._drop(next(iter(self._strangers)))

    def _attend(self, connection: Connection, is_readable: bool) -> None:
        if connection.is_closed:
            return
        channel = connection.channel
        try:
            if connection in self._strangers and not self._shakes_hands(connection):
                return
            if is_readable:
                self._read(connection)
            channel.write()
            self._wait_for(connection, writable=channel.has_output)
        except OSError:
            self._drop(connection)
        if connection.is_closing and not channel.has_output:
            self._drop(connection)

    def _shakes_hands(self, stranger: Connection) -> bool:
        """Whether that is finished."""
        import ssl

        try:
            self._strangers[stranger].do_handshake()
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as wanted:
            self._wait_for(stranger, writable=isinstance(wanted, ssl.SSLWantWriteError))
            return False
        del self._strangers[stranger]
        self._trust(stranger)
        return True

    def _read(self, connection: Connection) -> None:
        connection.heard_at = time.monotonic()
        try:
            try:
                connection.channel.read()
            finally:  # What came before the end of the connection still counts.
                while connection.channel.received and not connection.is_closing:
                    self._receive(connection, connection.channel.received.popleft())
                connection.channel.received.clear()
        except ProtocolError as error:
            connection.send(Error(message=str(error)).frame())
            connection.close()

    def _receive(self, connection: Connection, message: Message) -> None:
        if not connection.has_greeted:
            check_version(message, "client")
            connection.has_greeted = True
            # A tunnel looks like loopback, and copies of a running virtual machine share a boot, so it takes both.
            has_our_boot = ClientHello.read(message).boot == system.boot_id() != ""
            connection.is_local = has_our_boot and _is_within_this_host(connection.channel.socket)
        elif message.kind == "ping":
            connection.channel.queue(_PONG)
        else:
            connection.is_client |= message.kind == "join"
            self._deliver(connection, message)

    def _wait_for(self, connection: Connection, writable: bool) -> None:
        events = selectors.EVENT_READ | (selectors.EVENT_WRITE if writable else 0)
        if events != connection.events:
            connection.events = events
            self._selector.modify(connection.channel.socket, events, connection)

    def _sweep(self, deaf_for: float) -> None:
        """Time in which we were stopped or asleep is not held against anybody."""
        now = time.monotonic()
        for connection in [*self._strangers, *self._trusted] if deaf_for else ():
            connection.heard_at = min(now, connection.heard_at + deaf_for)
        for connection in [c for c in self._strangers if now - c.heard_at > HANDSHAKE_SECONDS]:
            self._drop(connection)
        if (oldest := now - self._lost_after) > self._all_heard_since:
            clients = [connection for connection in self._trusted if connection.is_client]
            self._all_heard_since = min((connection.heard_at for connection in clients), default=now)
            for connection in clients:
                if connection.heard_at < oldest:
                    self._drop(connection, "silent")

    def _drop(self, connection: Connection, how: Parting = "closed") -> None:
        if connection.is_closed:
            return
        connection.is_closed = True
        self._selector.unregister(connection.channel.socket)
        with connection.socket_lock:
            connection.channel.close()
        self._strangers.pop(connection, None)
        if connection in self._trusted:
            self._trusted.remove(connection)
            self._deliver(connection, how)
