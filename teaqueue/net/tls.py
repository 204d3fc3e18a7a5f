"""TLS 1.3 in which each side accepts only the certificate that its own token gives."""

import contextlib
import functools
import os
import ssl

from xxhash import xxh3_128_hexdigest

from teaqueue import system
from teaqueue.errors import Refused, explain
from teaqueue.net.token import write_secret


def _load(path: str, is_server: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if is_server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(path)
    context.load_verify_locations(path)
    if is_server:
        context.num_tickets = 0
    return context


@functools.lru_cache(maxsize=8)
def context_for(token: str, is_server: bool) -> ssl.SSLContext:
    secret = token.encode(errors="surrogateescape")
    cached = os.path.join(system.user_folder("cache"), xxh3_128_hexdigest(secret) + ".pem")
    with contextlib.suppress(OSError):
        if os.stat(cached).st_uid == os.geteuid():
            return _load(cached, is_server)

    import tempfile

    from teaqueue.net.certificate import derive_pem

    pem = derive_pem(secret)
    with contextlib.suppress(OSError):  # A container may have no home to cache it in.
        with contextlib.suppress(FileNotFoundError):
            os.unlink(cached)
        write_secret(cached, pem)
        return _load(cached, is_server)
    try:
        with tempfile.NamedTemporaryFile(buffering=0) as file:  # ssl reads keys only from files.
            file.write(pem)
            return _load(file.name, is_server)
    except OSError as error:
        raise Refused(
            f"cannot store the TLS key ({explain(error)}). Point TMPDIR at a folder with room."
        ) from None
