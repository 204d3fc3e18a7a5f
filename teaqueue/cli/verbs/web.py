"""teaqueue web."""

import contextlib
import os
import secrets
import signal
import socket
from collections.abc import Sequence
from urllib.parse import quote

import click

from teaqueue.api.queue import Queue
from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.output import tell, write_text
from teaqueue.cli.shared.queues import with_queues
from teaqueue.cli.shared.syntax import FILE
from teaqueue.errors import Refused
from teaqueue.net.finding import EVERY_ADDRESS, is_loopback, join_host
from teaqueue.net.token import write_secret
from teaqueue.server.listener import open_listener

_DEFAULT_PORT = 8328
_SHORTEST_KEY = 16


def _key_from(path: str | None) -> str:
    key = secrets.token_urlsafe(24)
    if path is None:
        return key
    write_secret(os.path.abspath(path), f"{key}\n".encode())
    with open(path, errors="replace") as file:
        key = file.read(1024).strip()
    if len(key) < _SHORTEST_KEY or quote(key) != key:
        raise Refused(
            f"{path} must hold a key of at least {_SHORTEST_KEY} letters and digits. Delete it to get a new one."
        )
    return key


@syntax.command("web")
@with_queues
@syntax.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help=f"[default: {_DEFAULT_PORT}, or any free one]"
)
@syntax.option(
    "--listen", metavar="ADDR", default="127.0.0.1", show_default=True, help="The address to listen on."
)
@syntax.option(
    "--allow-host", metavar="NAME", multiple=True, help="Another name under which browsers reach it."
)
@syntax.option(
    "--key-file", type=FILE, metavar="FILE", help="Keep the key in this file, so that it outlasts a restart."
)
def command(
    queues: Sequence[Queue], port: int | None, listen: str, allow_host: Sequence[str], key_file: str | None
) -> None:
    """Serve a dashboard for a browser, and print its link."""
    try:
        import uvicorn

        from teaqueue.api.watching import refuse_wrong_names
        from teaqueue.dashboard.addresses import Shown
        from teaqueue.dashboard.app import make_app
        from teaqueue.dashboard.guard import Guard
    except ModuleNotFoundError as error:
        raise Refused(
            f"the dashboard needs {error.name}, from the web extra. "
            "In teaqueue's source folder, run: pip install '.[web]'"
        ) from None
    shown = [Shown(queue) for queue in queues]
    refuse_wrong_names([queue.watched for queue in shown])
    key, listener = _key_from(key_file), open_listener(listen, port, [_DEFAULT_PORT])
    address, bound_port = listener.getsockname()[:2]
    names = ["localhost", listen, *allow_host]
    if is_public := not is_loopback(address):
        names.append(socket.gethostname())
        tell(
            "The dashboard is plain HTTP, so on a network that others share, use an ssh tunnel or a TLS proxy."
        )
    app = make_app(shown, Guard(key, bound_port, names, is_public))
    host = join_host(socket.gethostname() if address in EVERY_ADDRESS else address, bound_port)
    if not write_text([f"http://{host}/?key={key}"]):
        raise BrokenPipeError  # Nobody has seen the link.
    # uvicorn raises the signal again after it stops.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        config = uvicorn.Config(
            app, log_level="error", access_log=False, server_header=False, timeout_graceful_shutdown=2
        )
        uvicorn.Server(config).run([listener])
