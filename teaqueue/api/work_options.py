"""The keywords of `work` and `start`."""

from __future__ import annotations

from teaqueue.api.options import ClientOptions, ServerOptions
from teaqueue.core.declaring import Option
from teaqueue.core.kinds import SWITCH
from teaqueue.errors import Refused


class WorkOptions(ClientOptions, ServerOptions):
    """The keywords of `work` and `start`. Those of the server apply while this process is the server."""

    processes: Option[bool, bool] = Option(SWITCH, False, "Run the handler in processes, not on threads.")

    def check(self) -> None:
        super().check()
        if self.jobs[0] != self.jobs[1]:
            raise Refused("jobs is a whole number, or 0 for one for each core.")
