"""Choosing and opening the port."""

import errno
import socket

from teaqueue.errors import Refused, explain
from teaqueue.net.finding import DEFAULT_PORT

_BACKLOG = 1024


def _bind(listen: str, port: int) -> socket.socket:
    if not listen and socket.has_dualstack_ipv6():
        return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=_BACKLOG)
    family, _, _, _, address = socket.getaddrinfo(listen or "0.0.0.0", port, type=socket.SOCK_STREAM)[0]
    return socket.create_server(address, family=family, backlog=_BACKLOG)


def open_listener(listen: str, port: int | None, last_port: int | None) -> socket.socket:
    """`listen` is empty for all addresses. With no `port`, clients should find the queue where it last was."""
    *preferred, last_resort = [port] if port is not None else [last_port or DEFAULT_PORT, DEFAULT_PORT, 0]
    for candidate in [*preferred, last_resort]:
        try:
            return _bind(listen, candidate)
        except UnicodeError:
            raise Refused(f"{listen!r} is not an address. Give --listen one of this host's.") from None
        except OSError as error:
            if error.errno == errno.EADDRINUSE and candidate in preferred:
                continue
            if error.errno == errno.EADDRINUSE:
                raise Refused(
                    f"port {candidate} is in use. Name another with --port, or leave it out."
                ) from None
            reason = explain(error).partition(" (while")[0]
            raise Refused(
                f"cannot listen on {listen} port {candidate} ({reason}). Check --listen and --port."
            ) from None
    raise AssertionError("the last resort returns or raises")
