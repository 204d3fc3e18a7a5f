"""Choosing and opening the port."""

import contextlib
import errno
import os
import socket
from collections.abc import Sequence

from teaqueue.errors import Refused, explain
from teaqueue.net.finding import EVERY_ADDRESS, for_lookup

_BACKLOG = 1024
_ANSWER_SECONDS = 0.2


def _bind_alone(listen: str, port: int) -> socket.socket:
    """On macOS, one program can have a port on loopback while another has it on all addresses.

    Callers then reach the wrong one. So a port also counts as taken if somebody answers where ours would call.
    """
    if port:
        with _bind(listen, port) as trial:
            bound = trial.getsockname()[0]
        if _answers("127.0.0.1" if bound in EVERY_ADDRESS else bound, port):
            raise OSError(errno.EADDRINUSE, os.strerror(errno.EADDRINUSE))
    return _bind(listen, port)


def _answers(host: str, port: int) -> bool:
    with (
        contextlib.suppress(OSError),
        socket.create_connection((for_lookup(host), port), _ANSWER_SECONDS) as call,
    ):
        return bool(call.getsockname() != call.getpeername())  # TCP lets a socket connect to itself.
    return False


def _bind(listen: str, port: int) -> socket.socket:
    if not listen and socket.has_dualstack_ipv6():
        return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=_BACKLOG)
    family, _, _, _, address = socket.getaddrinfo(
        for_lookup(listen or "0.0.0.0"), port, type=socket.SOCK_STREAM
    )[0]
    return socket.create_server(address, family=family, backlog=_BACKLOG)


def open_listener(listen: str, port: int | None, preferred: Sequence[int]) -> socket.socket:
    """`listen` is empty for all addresses. With no `port`: the first preferred one that is free, or any."""
    for candidate in preferred if port is None else ():
        with contextlib.suppress(OSError, UnicodeError):
            return _bind_alone(listen, candidate)
    try:
        return _bind_alone(listen, port or 0)
    except UnicodeError:
        raise Refused(f"{listen!r} is not an address. Give --listen one of this host's.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Refused(f"port {port} is in use. Name another with --port, or leave it out.") from None
        reason = explain(error).partition(" (while")[0]
        raise Refused(
            f"cannot listen on {listen or 'all addresses'} ({reason}). Check --listen and --port."
        ) from None
