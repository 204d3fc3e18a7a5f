"""What a server's command does about the place that its lines come from. For a queue file that is little."""

import contextlib
import os
from collections.abc import Callable, Iterator

from teaqueue.api.options import ServerOptions
from teaqueue.api.own_server import open_server
from teaqueue.cli.shared import serving
from teaqueue.core.columns import Layout
from teaqueue.errors import Say
from teaqueue.net.finding import Target
from teaqueue.server.server import Server, Summary
from teaqueue.storage.paths import Paths

TOP_BYTES = 64 * 1024


class Origin:
    paths: Paths  # For a list that is still to arrive, only once it is served.
    is_named = True  # By the user, who then expects to see that name.

    def __init__(self, paths: Paths, rerun: str) -> None:
        self.paths = paths
        self._rerun = rerun

    def preview(self, options: ServerOptions) -> tuple[Layout, Iterator[list[bytes]]]:
        """The lines that would run, found without writing anything."""
        from teaqueue.api.dry_run import lines_without_writing

        return lines_without_writing(Target(self.paths.shown), options.settings)

    def first_lines(self) -> list[bytes]:
        """A glance at the top of the list, which uses none of it up. The last may be cut short."""
        if os.path.isfile(self.paths.queue):
            with contextlib.suppress(OSError), open(self.paths.queue, "rb") as file:
                return file.read(TOP_BYTES).splitlines()
        return []

    def prepare(self, options: ServerOptions, say: Say) -> None:
        """Whatever may have to wait for input, while a Ctrl-C still simply ends the command."""

    @contextlib.contextmanager
    def served(self, options: ServerOptions, say: Say) -> Iterator[Server]:
        """The body starts the server, and waits for its end."""
        yield open_server(self.paths, options, say)

    def noting_signals(self, handler: Callable[[int], None]) -> Callable[[int], None]:
        """The handler to install in place of this one."""
        return handler

    def sum_up(self, summary: Summary, say: Say) -> Summary:
        """Returns the summary by which to exit."""
        serving.sum_up(summary, self.paths, say, self._rerun)
        return summary
