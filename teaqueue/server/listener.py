"""Choosing and opening the port."""

import contextlib
import errno
import socket
from collections.abc import Sequence

from teaqueue.errors import Refused, explain

_BACKLOG = 1024


def _bind(listen: str, port: int) -> socket.socket:
    if not listen and socket.has_dualstack_ipv6():
        return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=_BACKLOG)
    family, _, _, _, address = socket.getaddrinfo(listen or "0.0.0.0", port, type=socket.SOCK_STREAM)[0]
    return socket.create_server(address, family=family, backlog=_BACKLOG)


def open_listener(listen: str, port: int | None, preferred: Sequence[int]) -> socket.socket:
    """`listen` is empty for all addresses. With no `port`: the first preferred one that is free, or any."""
    for candidate in preferred if port is None else ():
        with contextlib.suppress(OSError, UnicodeError):
            return _bind(listen, candidate)
    try:
        return _bind(listen, port or 0)
    except UnicodeError:
        raise Refused(f"{listen!r} is not an address. Give --listen one of this host's.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Refused(f"port {port} is in use. Name another with --port, or leave it out.") from None
        reason = explain(error).partition(" (while")[0]
        raise Refused(
            f"cannot listen on {listen or 'all addresses'} ({reason}). Check --listen and --port."
        ) from None
