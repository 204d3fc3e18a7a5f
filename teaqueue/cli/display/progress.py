"""What a server shows while it works: a progress bar on a terminal, and with --verbose every line."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator

from teaqueue.cli.shared.output import messenger
from teaqueue.core.lines import text_of
from teaqueue.core.text import printable
from teaqueue.protocol.events import DoneEvent, StartEvent, read_event
from teaqueue.protocol.frames import Message
from teaqueue.server.server import Server

_REFRESH_SECONDS = 0.25


class _LineLog:
    """Subscribes to the engine's events like any other peer."""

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


def _keep_drawing(server: Server, ended: threading.Event, suspending: threading.Event) -> None:
    if ended.wait(_REFRESH_SECONDS):  # A short run needs no bar, nor the time to import rich.
        return
    from teaqueue.cli.display.footer import Footer
    from teaqueue.cli.display.views import progress_view
    from teaqueue.protocol.status import Status

    latest: list[Status] = []
    with contextlib.closing(Footer()) as footer, contextlib.suppress(OSError):
        while True:
            server.ask_status(lambda fields: latest.append(Status(**fields)))
            if ended.wait(_REFRESH_SECONDS):
                return
            del latest[:-1]
            if suspending.is_set():
                suspending.clear()
                footer.close()
                os.kill(os.getpid(), signal.SIGSTOP)
            elif not _is_in_foreground():  # The shell has the terminal.
                footer.close()
            elif latest:
                footer.show(progress_view(latest[-1]))


@contextlib.contextmanager
def progress_bar(server: Server, quiet: bool, verbose: bool) -> Iterator[None]:
    if verbose:
        server.subscribe(_LineLog())
    if quiet or not os.isatty(2) or os.environ.get("TERM", "dumb") == "dumb":
        yield
        return
    ended, suspending = threading.Event(), threading.Event()
    signal.signal(signal.SIGTSTP, lambda *_: suspending.set())  # Ctrl-Z must leave the shell a whole screen.
    drawer = threading.Thread(target=_keep_drawing, args=(server, ended, suspending), daemon=True)
    drawer.start()
    try:
        yield
    finally:
        ended.set()
        drawer.join()
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
