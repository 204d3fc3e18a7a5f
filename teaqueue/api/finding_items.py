"""What is known of the line with an id, from the engine's index."""

import os

from teaqueue.api.caller import Caller
from teaqueue.api.outputs import Output
from teaqueue.api.searching import kept_result, progress_of, untraced
from teaqueue.api.snapshot import Snapshot, Times
from teaqueue.core.lines import make_key, split_options
from teaqueue.core.values import format_time
from teaqueue.protocol.items import Found, Get


def find(caller: Caller, line_id: str, with_output: bool) -> Found:
    request = Get(line_id, with_output).frame()
    while not (found := Found.read(caller.call(request))).is_ready:
        pass  # The server indexes a slice for each request.
    return found


def snapshot_of(caller: Caller, found: Found) -> Snapshot:
    assert found.state
    text, line_id, options = split_options(found.body.removesuffix(b"\n"))
    line = os.fsdecode(text)
    kept: Output | None
    if found.last is not None:
        kept = Output(found.last, lambda: kept_result(caller, line, line_id))
    else:
        kept = untraced(caller, make_key(text, line_id), found.state)
    times = Times(
        *(format_time(time) if time else None for time in (found.added_at, found.started_at, found.ended_at))
    )
    progress = progress_of(caller, text, line_id) if found.state == "running" else None
    return Snapshot(line, line_id, found.state, dict(options.meta), found.attempts, times, progress, kept)
