"""The latest output and progress of running lines, on any host."""

import time
from collections.abc import Iterable, Iterator

from teaqueue.api.caller import Caller
from teaqueue.core.joined import join_lines
from teaqueue.protocol.peeking import LIVE_BYTES, Glimpses, Peek

_LOOK_SECONDS = 0.2


def peek(
    caller: Caller, texts: Iterable[bytes] = (), ids: Iterable[str] = (), most_bytes: int = LIVE_BYTES
) -> Glimpses:
    """One look at the runs of these lines, or with none, of all."""
    return Glimpses.read(caller.call(Peek(join_lines(texts), tuple(ids), most_bytes=most_bytes).frame()))


def follow(
    caller: Caller, texts: Iterable[bytes] = (), ids: Iterable[str] = (), most_bytes: int = LIVE_BYTES
) -> Iterator[Glimpses]:
    """Look after look, each with only the output that is new. It ends after one that finds no server.

    A run is in them until one has shown that it has ended. `most_bytes` is for those that were running at first.
    """
    body, ids = join_lines(texts), tuple(ids)
    seen, ended, began = dict[str, int](), set[str](), time.monotonic()
    asked_at = began
    while True:
        request = Peek(
            body, ids, seen, most_bytes, min(time.monotonic() - asked_at + 1, time.monotonic() - began)
        )
        asked_at = time.monotonic()
        look = Glimpses.read(caller.call(request.frame()))
        yield Glimpses([run for run in look.runs if run.run not in ended], look.silent_hosts, look.has_server)
        if not look.has_server:
            return
        ended = {run.run for run in look.runs if run.has_ended} | (ended if look.silent_hosts else set())
        seen = (seen if look.silent_hosts else {}) | {
            run.run: run.offset + len(run.data) for run in look.runs
        }
        seen, most_bytes = {run: size for run, size in seen.items() if run not in ended}, LIVE_BYTES
        time.sleep(_LOOK_SECONDS)
