"""Lines as the pages list them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from teaqueue.api.caller import Caller
from teaqueue.core.joined import unjoin_lines
from teaqueue.core.lines import MARKER, key_of, split_options
from teaqueue.core.text import decode
from teaqueue.core.values import STATES
from teaqueue.dashboard.addresses import LineName
from teaqueue.protocol.replies import ListPage
from teaqueue.protocol.requests import ListLines

_MOST_COPIES = 200


class Row(NamedTuple):
    line: bytes
    state: str
    aim: str
    notes: dict[str, Any]

    @property
    def key(self) -> bytes:
        return key_of(self.line)

    @property
    def text(self) -> bytes:
        return split_options(self.line)[0]

    @property
    def options(self) -> str:
        """As the file has them."""
        return decode(self.line[len(self.text) :].removeprefix(MARKER).strip())

    @property
    def is_cron(self) -> bool:
        return bool(split_options(self.line)[2].cron)


def rows_of(caller: Caller, **fields: Any) -> Iterator[Row]:
    """`fields` are those of ListLines."""
    for page in map(ListPage.read, caller.pages(ListLines(aims=True, explains=True, **fields).frame())):
        for index, line in enumerate(unjoin_lines(page.body)):
            yield Row(line, page.state, page.aims[index] if page.aims else "", page.notes.get(str(index), {}))


def copies_of(caller: Caller, name: LineName) -> list[Row]:
    return list(rows_of(caller, states=STATES, body=name.key + b"\n", digest=name.digest, limit=_MOST_COPIES))
