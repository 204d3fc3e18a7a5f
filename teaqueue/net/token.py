"""The secret that a server and its clients share."""

import contextlib
import os

from teaqueue import system
from teaqueue.errors import Refused, explain

VARIABLE = "TEAQUEUE_TOKEN"


def token_path() -> str:
    return os.path.join(system.user_folder("config"), "token")


def load_token() -> str:
    """From the environment, or else from the token file, which is made on first use."""
    if token := os.environ.get(VARIABLE, "").strip():
        return token
    path = token_path()
    try:
        if not os.path.exists(path):
            write_secret(path, os.urandom(24).hex().encode() + b"\n")
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            if os.fstat(file.fileno()).st_mode & 0o077:  # As `echo TOKEN > token` leaves it.
                with contextlib.suppress(OSError):
                    os.fchmod(file.fileno(), 0o600)
            token = file.read().strip()
    except OSError as error:
        raise Refused(
            f"cannot keep the token ({explain(error)}). Make the folder writable, or set {VARIABLE}."
        ) from None
    if not token:
        raise Refused(f"{path} is empty. Put the server's token in it, or delete it to get a new one.")
    return token


def write_secret(path: str, data: bytes) -> None:
    """Create a private file, whole or not at all. If two processes race, the first one's stands."""
    import tempfile

    folder = os.path.dirname(path)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
        try:
            os.link(file.name, path)
        except FileExistsError:
            pass
        except OSError:  # The file system has no links, so the file has to be written in place.
            with contextlib.suppress(FileExistsError), open(path, "xb", opener=_privately) as direct:
                direct.write(data)
                direct.flush()
                os.fsync(direct.fileno())


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
