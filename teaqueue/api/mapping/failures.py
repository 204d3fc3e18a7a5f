"""Which items have failed, and why."""

import time

from teaqueue.api.caller import Caller
from teaqueue.api.choosing import choice_of
from teaqueue.api.listing import failures_in
from teaqueue.api.mapping.items import Items
from teaqueue.client.handlers import exact_json
from teaqueue.core.joined import unjoin_lines
from teaqueue.core.text import encode
from teaqueue.errors import Failed
from teaqueue.protocol.history import HistoryPage, ListHistory
from teaqueue.storage.history import parse_row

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
            pages = self._caller.all_pages(ListHistory(failed=True, output=True, choice=choice).frame())
            for page in map(HistoryPage.read, pages):
                for row, details in zip(map(parse_row, unjoin_lines(page.body)), page.details, strict=True):
                    if row:
                        self._traces[row["line"]] = details.get("stderr") or ""
        return self._traces[text]
