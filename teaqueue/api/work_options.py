"""The keywords of `work`, `start` and `map`."""

from __future__ import annotations

from typing import Literal

from teaqueue.api.options import MAX_BATCH, ClientOptions, ServerOptions
from teaqueue.api.runners import is_async
from teaqueue.client.handlers.calling import Calling, Handler, Setup
from teaqueue.core.declaring import Option
from teaqueue.core.kinds import SWITCH, Kind, MustBe, one_of, whole_number
from teaqueue.core.options import MAX_SLOTS
from teaqueue.errors import Refused


def _read_function(value: object) -> Setup:
    if not callable(value):
        raise MustBe("a function")
    return value


class WorkOptions(ClientOptions, ServerOptions):
    """The keywords of `work` and `start`. Those of the server hold for all of the queue's clients."""

    processes: Option[bool, bool] = Option(SWITCH, False, "Run the handler in processes, not on threads.")
    setup: Option[Setup, Setup | None] = Option(
        Kind("", _read_function),
        None,
        "Called once for each thread or process. Its value is the handler's second argument.",
    )
    batch: Option[int, int | None] = Option(
        whole_number(1, MAX_BATCH),
        None,
        "The handler takes a list of up to so many lines, and returns a list.",
    )

    def check(self) -> None:
        super().check()
        if self.jobs[0] != self.jobs[1]:
            raise Refused("jobs is a whole number, or 0 for one for each core.")

    def calling(self, handler: Handler) -> Calling:
        if self.jobs[1] > MAX_SLOTS and not is_async(handler):
            raise Refused(
                f"jobs is at most {MAX_SLOTS:,} threads or processes. For more, use an async handler."
            )
        return Calling(handler, self.setup, self.batch, self.json)


class MapOptions(WorkOptions):
    """The keywords of `map`."""

    return_exceptions: Option[bool, bool] = Option(
        SWITCH, False, "Yield a Failed in place of a failed item's result, rather than raise it."
    )
    on_change: Option[Literal["refuse", "reuse", "rerun"], str] = Option(
        one_of("refuse", "reuse", "rerun"), "refuse", "What to do with results that other code has made."
    )
    progress: Option[bool, bool | None] = Option(
        SWITCH, None, "Whether to show a bar.  [default: on a terminal and in Jupyter]"
    )

    def check(self) -> None:
        super().check()
        for name in ("header", "colsep", "comments", "unique"):
            if getattr(self, name):
                raise Refused(f"map makes each distinct item a line of JSON, so {name} does not apply.")
        for name in ("json", "exit_when_done"):
            if self.was_given(name) and not getattr(self, name):
                raise Refused(f"map always has {name}=True. Leave it out, or use work.")
