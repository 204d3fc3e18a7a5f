"""When --forget tidies a queue that never ends."""

from collections.abc import Callable

from teaqueue.core.clock import is_within
from teaqueue.core.marks import DONE
from teaqueue.core.sheet import Sheet
from teaqueue.engine.world import World
from teaqueue.errors import Busy, Refused, explain
from teaqueue.storage.done_log import DoneLog

_LINES = 10_000
_SECONDS = 60.0


class Forgetting:
    def __init__(self, world: World) -> None:
        self._world = world
        self._forgot_at = world.clock()
        self._has_failed = False

    def note_done(self) -> None:
        self._forgot_at = self._world.clock()

    def tidy_if_due(self, sheet: Sheet, log: DoneLog, tidy: Callable[[], object]) -> None:
        # A rewrite costs as much as the file is long, so that many lines must have finished to pay for it.
        is_worth_it = sheet.totals[DONE] >= max(_LINES, len(sheet.marks) // 2)
        is_time = not is_within(_SECONDS, self._forgot_at, self._world.clock())
        if (is_worth_it and not self._has_failed) or (is_time and log.size()):
            try:
                tidy()
                self._has_failed = False
            except Busy:
                pass
            except (Refused, OSError) as error:
                if not self._has_failed:
                    self._world.say("warning", f"--forget will try again each minute: {explain(error)}")
                self._has_failed, self._forgot_at = True, self._world.clock()
