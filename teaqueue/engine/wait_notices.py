"""Saying, once for each reason, that lines could wait for ever or leave slots idle."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from teaqueue.core.ledger import Ledger
from teaqueue.core.marks import BLOCKED, WAITING
from teaqueue.core.sheet import Stale
from teaqueue.engine.clients import Clients
from teaqueue.engine.follower import Follower
from teaqueue.errors import Say

if TYPE_CHECKING:
    from teaqueue.engine.waits import Waits

_LOOK_SECONDS = 1.0  # Clients that start together get this long to join.
_COPIES = "Slots are idle, because copies of one line run one after another. With --overlap they run at once."


class WaitNotices:
    def __init__(
        self, say: Say, follower: Follower, clients: Clients, ledger: Ledger, waits: Callable[[], "Waits"]
    ) -> None:
        self._say = say
        self._follower = follower
        self._clients = clients
        self._ledger = ledger
        self._waits = waits
        self._said: set[str] = set()
        self._looked_at: float | None = None

    def look(self, now: float) -> None:
        """After lines were handed out."""
        sheet = self._follower.board.sheet
        only_copies_wait = sheet.totals[BLOCKED] and _COPIES not in self._said and not sheet.count(WAITING)
        if only_copies_wait and any(
            self._ledger.count_out(each.id) < each.slots > 1 for each in self._clients.hungry
        ):
            self._said.add(_COPIES)
            self._say("info", _COPIES)
        if self._looked_at is None or now < self._looked_at:
            self._looked_at = now
        elif now - self._looked_at >= _LOOK_SECONDS:
            self._looked_at = now
            self.say_new()

    def say_new(self) -> None:
        sheet = self._follower.board.sheet
        if problem := sheet.take_late_problem():
            self._say("warning", problem)
        with contextlib.suppress(Stale):
            for wait in self._waits().lasting() if sheet.is_particular and self._follower.is_current else ():
                if wait.reason not in self._said:
                    self._said.add(wait.reason)
                    self._say("warning", str(wait))
