"""Failed lines, grouped by why they failed."""

import functools
import itertools
import re
from collections import Counter
from typing import Any

from teaqueue.core.failures import Failure
from teaqueue.core.ledger import Ledger
from teaqueue.core.lines import text_of
from teaqueue.core.text import decode

_LINES_COUNTED = 10_000  # A status must stay cheap, however many have failed.
_GROUPS_SHOWN = 10
_UNKNOWN = Failure()
_ADDRESS_OR_SERIAL = re.compile(r"\b0x[0-9a-f]{6,}|[0-9]{5,}")


def failure_of(ledger: Ledger, key: bytes) -> Failure:
    return ledger.failures.get(key, _UNKNOWN)


def group_of(ledger: Ledger, key: bytes) -> str:
    """The reason, less what differs from line to line although the cause is the same."""
    return _group(key, failure_of(ledger, key))


@functools.lru_cache(maxsize=2 * _LINES_COUNTED)
def _group(key: bytes, failure: Failure) -> str:
    reason, text = failure.reason, decode(text_of(key))
    for part in (text, text.rpartition("/")[2]):
        if part and part in reason:
            reason = _with_placeholder(reason, part)
    return failure._replace(reason=_ADDRESS_OR_SERIAL.sub("…", reason)).summary


def _with_placeholder(reason: str, part: str) -> str:
    """The part is left where it is only the middle of a word."""
    whole, *pieces = reason.split(part)
    for piece in pieces:
        whole += (part if whole[-1:].isalnum() or piece[:1].isalnum() else "{}") + piece
    return whole


def commonest_reasons(ledger: Ledger) -> list[dict[str, Any]]:
    counts = Counter[str]()
    for key, copies in itertools.islice(ledger.failed.items(), _LINES_COUNTED):
        counts[group_of(ledger, key)] += copies
    is_exact = len(ledger.failed) <= _LINES_COUNTED
    return [
        {"reason": reason, "lines": count, "exact": is_exact}
        for reason, count in counts.most_common(_GROUPS_SHOWN)
    ]
