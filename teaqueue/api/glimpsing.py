"""`Queue.tail`: the runs of chosen lines, look after look."""

from collections.abc import Iterator

from teaqueue.api import tailing
from teaqueue.api.caller import Caller
from teaqueue.core.joined import unjoin_lines
from teaqueue.core.lines import split_options
from teaqueue.core.text import decode
from teaqueue.protocol.peeking import Glimpse
from teaqueue.protocol.requests import Choice


def looks(caller: Caller, choice: Choice, follow: bool) -> Iterator[list[Glimpse]]:
    """Following ends with the server, or once a run of each chosen line has ended. It gives only what is new."""
    named = [split_options(key)[:2] for key in unjoin_lines(choice.body)]
    texts = [text for text, line_id in named if line_id is None]
    ids = [*choice.ids, *(line_id for _, line_id in named if line_id is not None)]
    if not follow:
        yield list(tailing.peek(caller, texts, ids).runs)
        return
    awaited: set[str | None] = {*map(decode, texts), *ids}
    told: dict[str, tuple[float | None, str]] = {}
    for look in tailing.follow(caller, texts, ids):
        yield [
            run for run in look.runs if run.output or run.has_ended or told.get(run.run) != _progress_of(run)
        ]
        told = {run.run: _progress_of(run) for run in look.runs}
        awaited -= {name for run in look.runs if run.has_ended for name in (run.line, run.id)}
        if (texts or ids) and not awaited:
            return


def _progress_of(run: Glimpse) -> tuple[float | None, str]:
    return run.progress, run.progress_text
