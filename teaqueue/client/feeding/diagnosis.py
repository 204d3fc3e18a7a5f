"""Telling a server that is away from one that this process will never reach, however long it waits."""

import contextlib
import ssl

from teaqueue.errors import Refused, explain
from teaqueue.net.finding import Target, running_address, split_host
from teaqueue.net.tls import context_for
from teaqueue.net.token import load_token
from teaqueue.storage.paths import Paths


class Diagnosis:
    def __init__(self, token: str | None) -> None:
        self._token = token
        self._has_checked_tls = False

    def refuse_if_hopeless(self, target: Target) -> None:
        """Call this after each try that found no server."""
        address = None if target.host else running_address(Paths(target.queue or ""))
        if target.host:
            _check_name(split_host(target.host)[0])
        if (target.host or address) and not self._has_checked_tls:
            self._has_checked_tls = True
            _check_tls(self._token or load_token())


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
