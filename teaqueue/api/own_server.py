"""A server that lives for one client in the same process, as in `teaqueue run` and `Queue.work`."""

import threading
from typing import TYPE_CHECKING

from teaqueue.api.options import ServerOptions
from teaqueue.errors import Say, TeaqueueError, Unreachable
from teaqueue.net.finding import connect
from teaqueue.server.server import Server, Summary
from teaqueue.storage.paths import Paths

if TYPE_CHECKING:
    from teaqueue.client.feeding.feeder import Feeder

_LOOK_SECONDS = 0.5
_TRIES = 3


def open_server(paths: Paths, options: ServerOptions, say: Say, default_port: int | None = None) -> Server:
    port = default_port if options.port is None else options.port
    return Server(paths, options.settings, say, options.listen_address, port)


class OwnServer:
    """Call `start`, run the feeder, and then call `finish`. If either side ends, so does the other."""

    def __init__(self, server: Server, feeder: "Feeder") -> None:
        self._server = server
        self._feeder = feeder
        self._failure: BaseException | None = None
        server.on_end = feeder.server_has_ended
        server.expect_own_client(feeder.id)
        feeder.expect_own_server()

    def start(self) -> None:
        self._server.start()
        try:
            threading.Thread(target=self._watch, name="teaqueue own server", daemon=True).start()
        except BaseException:
            self.finish()
            raise

    def finish(self) -> Summary:
        """Raises whatever ended the server, or kept its client from it."""
        self._server.stop()
        summary = self._server.wait()
        if self._failure:
            raise self._failure
        return summary

    def _watch(self) -> None:
        """A client waits for its server for ever. But this one is up, so waiting would mend nothing."""
        failures = 0
        while not self._server.ended.wait(_LOOK_SECONDS):
            is_in_vain = self._feeder.finds_no_server and self._server.is_listening
            reason = self._why_unreachable() if is_in_vain else None
            failures = failures + 1 if reason else 0
            if failures == _TRIES:
                self._failure = Unreachable(f"the client cannot reach its own server: {reason}")
                self._server.stop()

    def _why_unreachable(self) -> str | None:
        try:
            connect(self._server.paths).channel.close()
        except (TeaqueueError, OSError) as error:
            return str(error)
        return None
