"""Telling a server that is away from one that this process will never reach, however long it waits."""

import contextlib
import os
import ssl

from teaqueue.errors import Refused, explain
from teaqueue.net.finding import Target, running_address, split_host
from teaqueue.net.tls import context_for
from teaqueue.net.token import load_token
from teaqueue.storage.paths import Paths

_MOST_FAILURES = 10  # To reach a server that is in this very process.
_BUSY_SECONDS = 5.0  # A try that took so long did connect, to a server that is still loading its queue.


class Diagnosis:
    def __init__(self, token: str | None) -> None:
        self._token = token
        self._has_checked_tls = False
        self._own_server_failures = 0

    def refuse_if_hopeless(self, target: Target, seconds: float) -> None:
        """Call this after each try that found no server, with the time that it took."""
        address = None if target.host else running_address(Paths(target.queue or ""))
        if target.host:
            _check_name(split_host(target.host)[0])
        if (target.host or address) and not self._has_checked_tls:
            self._has_checked_tls = True
            _check_tls(self._token or load_token())
        if address and address.pid == os.getpid() and seconds < _BUSY_SECONDS:
            self._own_server_failures += 1
            # In another container, a server may well have our process id.
            if self._own_server_failures >= _MOST_FAILURES and _listens_on(address.port):
                raise Refused(
                    f"cannot connect to its own server, on port {address.port}. Check that the loopback interface "
                    "is up, that no firewall blocks it, and the limit on open files (ulimit -n)."
                )
        else:
            self._own_server_failures = 0


def _check_name(host: str) -> None:
    try:
        host.encode("idna")
    except UnicodeError:
        raise Refused(f"{host!r} cannot be the name of a host. Check --host.") from None


def _check_tls(token: str) -> None:
    """Shake hands with ourselves, in memory."""
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    try:
        client = context_for(token, is_server=False).wrap_bio(down, up)
        server = context_for(token, is_server=True).wrap_bio(up, down, server_side=True)
        for side in [client, server] * 3:
            with contextlib.suppress(ssl.SSLWantReadError):
                side.do_handshake()
    except ssl.SSLError as error:
        raise Refused(
            f"TLS does not work on this host ({error.reason or explain(error)}). teaqueue needs TLS 1.3 with Ed25519: "
            "allow both in OpenSSL's policy, or point OPENSSL_CONF at a file that does."
        ) from None


def _listens_on(port: int) -> bool:
    import psutil

    return any(
        each.status == psutil.CONN_LISTEN and each.laddr[1:2] == (port,)
        for each in psutil.Process().net_connections("tcp")
    )
