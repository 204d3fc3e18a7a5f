"""Which items have failed, and why."""

import os
import time

from teaqueue.api.caller import Caller
from teaqueue.api.choosing import choice_of
from teaqueue.api.history import PastAttempt, past_attempts
from teaqueue.api.listing import texts_in
from teaqueue.api.mapping.items import Items
from teaqueue.client.handlers import exact_json
from teaqueue.core.text import decode, encode
from teaqueue.core.values import explain_exit
from teaqueue.errors import Failed
from teaqueue.protocol.history import ListHistory

_LOOK_SECONDS = 0.5


class Failures:
    def __init__(self, caller: Caller, items: Items) -> None:
        self.lines: dict[str, str] = {}  # For each item's line, the text that the queue has.
        self._caller = caller
        self._items = items
        self._attempts: dict[str, PastAttempt | None] = {}
        self._look_at = time.monotonic() + _LOOK_SECONDS

    def look(self, is_due: bool) -> None:
        """Now and then, and so seldom that a long list of them takes little of the server's time."""
        if (began := time.monotonic()) >= self._look_at or is_due:
            texts = texts_in(self._caller, "failed")
            self.lines = {line: text for text in texts if (line := self._items.line_like(text))}
            pause = max(_LOOK_SECONDS, 20 * (time.monotonic() - began))
            self._look_at = time.monotonic() + pause

    def error_at(self, index: int) -> Failed:
        line = self._items.lines[index]
        item = exact_json.loads(line.encode())
        if (attempt := self._last_attempt(self.lines[line])) is None:
            return Failed(item, index, "why was not kept")
        reason = "it timed out" if attempt.outcome == "timeout" else attempt.reason
        return Failed(
            item, index, reason or explain_exit(attempt.outcome, attempt.exit), attempt.stderr or ""
        )

    def _last_attempt(self, text: str) -> PastAttempt | None:
        if text not in self._attempts:  # One search is for all that have failed so far.
            unknown = [each for each in self.lines.values() if each not in self._attempts]
            self._attempts |= dict.fromkeys(unknown)
            choice = choice_of(list(map(encode, unknown)), {})
            for attempt in past_attempts(self._caller, ListHistory(True, True, None, choice, facts=True)):
                self._attempts[decode(os.fsencode(attempt.line))] = attempt
        return self._attempts[text]
