"""What a server shows while it works: a progress bar on a terminal, and with --verbose every line."""

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from teaqueue.cli.shared.output import messenger
from teaqueue.client.suspension import following_ctrl_z
from teaqueue.core.lines import text_of
from teaqueue.core.text import printable
from teaqueue.protocol.events import DoneEvent, StartEvent, read_event
from teaqueue.protocol.frames import Message
from teaqueue.server.server import Server

if TYPE_CHECKING:
    from teaqueue.cli.display.footer import Footer

_REFRESH_SECONDS = 0.25


class _LineLog:
    """Subscribes to the engine's events like any other peer."""

    is_local = True

    def __init__(self) -> None:
        self._say = messenger(verbose=True)

    def send(self, message: Message) -> None:
        if isinstance(event := read_event(message), StartEvent | DoneEvent):
            verb = "Sent to" if isinstance(event, StartEvent) else "Done on"
            for key in message.lines():
                self._say("detail", f"{verb} {event.host}: {printable(text_of(key), 200)}")

    def close(self) -> None:
        pass


def _is_in_foreground() -> bool:
    try:
        return os.tcgetpgrp(2) == os.getpgrp()
    except OSError:
        return False


class _Bar:
    def __init__(self, server: Server) -> None:
        self.ended = threading.Event()
        self._server = server
        self._footer: Footer | None = None
        self._lock = threading.Lock()  # Held while the footer is drawn, and while it must not be.

    def keep_drawing(self) -> None:
        if self.ended.wait(_REFRESH_SECONDS):  # A short run needs no bar, nor the time to import rich.
            return
        from teaqueue.cli.display.footer import Footer
        from teaqueue.cli.display.views import progress_view
        from teaqueue.protocol.status import Status

        latest: list[Status] = []
        self._footer = footer = Footer()
        with contextlib.closing(footer), contextlib.suppress(OSError):
            while True:
                self._server.ask_status(lambda fields: latest.append(Status(**fields)))
                if self.ended.wait(_REFRESH_SECONDS):
                    return
                del latest[:-1]
                with self._lock:
                    if not _is_in_foreground():  # The shell has the terminal.
                        footer.close()
                    elif latest:
                        footer.show(progress_view(latest[-1]))

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        """Ctrl-Z must leave the shell a whole screen."""
        with self._lock:
            if self._footer:
                self._footer.close()
            yield


@contextlib.contextmanager
def progress_bar(server: Server, quiet: bool, verbose: bool) -> Iterator[None]:
    if verbose:
        server.subscribe(_LineLog())
    if quiet or not os.isatty(2) or os.environ.get("TERM", "dumb") == "dumb":
        yield
        return
    bar = _Bar(server)
    (drawer := threading.Thread(target=bar.keep_drawing, daemon=True)).start()
    try:
        with following_ctrl_z(bar.hidden):
            yield
    finally:
        bar.ended.set()
        drawer.join()
