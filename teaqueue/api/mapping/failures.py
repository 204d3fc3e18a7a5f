"""Which items have failed, and why."""

import os
import time

from teaqueue.api.caller import Caller
from teaqueue.api.choosing import choice_of
from teaqueue.api.history import past_attempts
from teaqueue.api.listing import failures_in
from teaqueue.api.mapping.items import Items
from teaqueue.client.handlers import exact_json
from teaqueue.core.text import decode, encode
from teaqueue.errors import Failed
from teaqueue.protocol.history import ListHistory

_LOOK_SECONDS = 0.5


class Failures:
    def __init__(self, caller: Caller, items: Items) -> None:
        self.lines: dict[str, str] = {}  # For each item's line, the text that the queue has.
        self._caller = caller
        self._items = items
        self._reasons: dict[str, str] = {}
        self._traces: dict[str, str] = {}
        self._look_at = time.monotonic() + _LOOK_SECONDS

    def look(self, is_due: bool) -> None:
        """Now and then, and so seldom that a long list of them takes little of the server's time."""
        if (began := time.monotonic()) >= self._look_at or is_due:
            self._reasons = failures_in(self._caller)
            self.lines = {line: text for text in self._reasons if (line := self._items.line_like(text))}
            self._caller.close()  # A server that ends would wait for an idle connection.
            pause = max(_LOOK_SECONDS, 20 * (time.monotonic() - began))
            self._look_at = time.monotonic() + pause

    def error_at(self, index: int) -> Failed:
        line = self._items.lines[index]
        text = self.lines[line]
        return Failed(exact_json.loads(line.encode()), index, self._reasons[text], self._trace_of(text))

    def _trace_of(self, text: str) -> str:
        if text not in self._traces:  # One search is for all that have failed so far.
            unknown = [each for each in self.lines.values() if each not in self._traces]
            self._traces |= dict.fromkeys(unknown, "")
            choice = choice_of(list(map(encode, unknown)), {})
            for attempt in past_attempts(self._caller, ListHistory(True, True, None, choice)):
                self._traces[decode(os.fsencode(attempt.line))] = attempt.stderr or ""
        return self._traces[text]
