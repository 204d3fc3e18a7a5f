"""Finding a queue's server and greeting it."""

import contextlib
import os
import re
import socket
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from teaqueue import system
from teaqueue.core.fields import Fields
from teaqueue.errors import Refused, Unreachable, WrongToken, explain
from teaqueue.net.channel import Channel, tune
from teaqueue.net.door import door_to
from teaqueue.net.token import VARIABLE, load_token
from teaqueue.protocol.frames import Message, check_version
from teaqueue.protocol.hello import ClientHello, ServerHello
from teaqueue.storage.address import Address, read_address
from teaqueue.storage.aliases import first_name
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import DEFAULT_QUEUE, Paths

if TYPE_CHECKING:
    import ssl

DEFAULT_PORT = 8327
EVERY_ADDRESS = ("", "0.0.0.0", "::")
_CONNECT_SECONDS = 1.0
_HANDSHAKE_SECONDS = 10.0
_LOOK_SECONDS = 0.25


class Target(NamedTuple):
    """Which queue. With both parts, the queue on that host must have that name."""

    queue: str | None = None
    host: str | None = None

    @classmethod
    def choose(cls, queue: str | os.PathLike[str] | None, host: str | None) -> "Target":
        if queue is None and host is None:
            queue, host = os.environ.get("TEAQUEUE_QUEUE") or None, os.environ.get("TEAQUEUE_HOST") or None
        if host is not None:
            split_host(host)
        return cls(None if queue is None else os.fspath(queue), host)

    def or_default(self) -> "Target":
        """Where a client looks when it was told nothing."""
        if self.queue is not None or self.host is not None:
            return self
        return Target(DEFAULT_QUEUE) if os.path.exists(DEFAULT_QUEUE) else Target(host="localhost")


class Link(Fields):
    channel: Channel
    hello: ServerHello


def split_host(text: str) -> tuple[str, int]:
    match = re.fullmatch(
        r"\[([\w.]+|[\w.%]*:[\w:.%]*)\](?::([0-9]{1,9}))?|([\w.-]+)(?::([0-9]{1,9}))?|([\w.%]*:[\w.%]*:[\w:.%]*)",
        text,
    )
    port = int(match[2] or match[4] or DEFAULT_PORT) if match else 0
    if not match or not 0 < port < 65536:
        raise Refused(f"{text!r:.80} is not a host. Write it like box, box:8327 or [::1]:8327.")
    return match[1] or match[3] or match[5], port


def join_host(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or host.startswith("127.")


def connect(target: Target | Paths, token: str | None = None) -> Link:
    if isinstance(target, Paths):
        return _connect_by_folder(target, token)
    if target.host is None:
        return _connect_by_folder(Paths(target.queue or DEFAULT_QUEUE), token)
    link = _dial(*split_host(target.host), token)
    served = os.path.basename(link.hello.path)
    if target.queue is not None and served != os.path.basename(target.queue):
        raise OtherQueue(
            f"{target.host} serves {served}, not {target.queue}. Check the port, or leave out -q."
        )
    return link


class OtherQueue(Refused):
    """The server that answered has a different queue."""


class ServerIsStopped(Unreachable):
    """Its process is on this host, and stands still until somebody continues it."""


class _NoAnswer(Unreachable):
    """The connection was taken, and then nothing was said."""


def running_address(paths: Paths) -> Address | None:
    """The address, unless its server is known to have stopped."""
    address = read_address(Disk(), first_name(paths))
    return address if address and address.pid > 0 else None


def _connect_by_folder(paths: Paths, token: str | None) -> Link:
    address = running_address(paths)
    problem = f"no server is running for {paths.shown}. Start one: teaqueue-server {paths.argument}"
    if address is None:
        raise Unreachable(problem)
    if door := door_to(address):
        try:
            channel = Channel(door.enter())
            return _greet(channel, channel.next_message(), "this process")
        except OSError as error:
            raise Unreachable(f"the server of {paths.shown} does not answer ({explain(error)}).") from None
    is_here = address.host == socket.gethostname()
    # Loopback is tried in any case, since a laptop's name changes with its network.
    hosts = (
        ["127.0.0.1", address.host][: 1 if is_here else 2]
        if address.listen in EVERY_ADDRESS
        else [address.listen]
    )

    def refuse_if_stopped() -> None:
        if is_here and system.is_stopped(address.pid):
            raise ServerIsStopped(
                f"the server of {paths.shown} is stopped, as by Ctrl-Z. "
                f"Continue it with fg or bg in its terminal, or with: kill -CONT {address.pid}"
            )

    for host in hosts:
        try:
            link = _dial(host, address.port, token, refuse_if_stopped)
            if link.hello.queue_id == address.queue_id:
                return link
        except ServerIsStopped:
            raise
        except WrongToken:
            # After a crash, somebody else's server may have taken the port.
            if _is_alive(address.pid) if is_here else not is_loopback(host):
                raise
        except Unreachable as error:
            if not is_here or (isinstance(error, _NoAnswer) and _is_alive(address.pid)):
                problem = str(error)
    if not is_here and is_loopback(address.listen):
        problem = (
            f"{paths.shown} is served on {address.host}, on loopback only. Restart that server with --public."
        )
    raise Unreachable(problem)


def _is_alive(pid: int) -> bool:
    with contextlib.suppress(ProcessLookupError, OverflowError):
        with contextlib.suppress(PermissionError):
            os.kill(pid, 0)
        return True
    return False


def for_lookup(host: str) -> Any:
    """As text, even 127.0.0.1 would have socket load the IDNA tables, which takes a fiftieth of a verb's time."""
    return host.encode() if host.isascii() else host


def _shake_hands(connection: "ssl.SSLSocket", on_silence: Callable[[], None]) -> None:
    """The system accepts connections for a process that is stopped, so this is where that shows."""
    connection.settimeout(_LOOK_SECONDS)
    for _ in range(round(_HANDSHAKE_SECONDS / _LOOK_SECONDS)):
        with contextlib.suppress(TimeoutError):
            return connection.do_handshake()
        on_silence()
    raise _NoAnswer(
        f"{join_host(*connection.getpeername()[:2])} takes the connection and then says nothing. "
        "If a teaqueue server is there, it may be stopped, as by Ctrl-Z."
    )


def _dial(host: str, port: int, token: str | None, on_silence: Callable[[], None] = lambda: None) -> Link:
    import ssl  # A run that nobody joins has no use for it.

    from teaqueue.net.tls import context_for

    where = join_host(host, port)
    try:
        with socket.create_connection((for_lookup(host), port), _CONNECT_SECONDS) as plain:
            # Only now, since the first use writes the token and the key, which a look at a dead address must not.
            context = context_for(token or load_token(), is_server=False)
            tune(plain)
            secured = context.wrap_socket(plain, do_handshake_on_connect=False)
        with contextlib.ExitStack() as on_failure:
            _shake_hands(on_failure.enter_context(secured), on_silence)
            on_failure.pop_all()
        channel = Channel(secured)
        greeting = channel.next_message()
    except ssl.SSLCertVerificationError:
        raise WrongToken(
            f"wrong token for {where}. Run `teaqueue token` where the server runs, and set {VARIABLE} to it here."
        ) from None
    except (ssl.SSLError, UnicodeError) as error:
        raise Unreachable(f"no teaqueue server answers at {where} ({error}).") from None
    except OSError as error:
        if isinstance(error, TimeoutError):  # Those who have called meanwhile have filled its backlog.
            on_silence()
        hint = (
            ""
            if is_loopback(host)
            else " A server listens only on loopback unless it is started with --public."
        )
        raise Unreachable(f"no server answers at {where} ({explain(error)}).{hint}") from None
    return _greet(channel, greeting, where)


def _greet(channel: Channel, greeting: Message, where: str) -> Link:
    check_version(greeting, f"server at {where}")
    channel.queue(ClientHello(boot=system.boot_id()).frame())
    return Link(channel, ServerHello.read(greeting))
