"""The file in which a server that has run to the end says so, for clients that were not connected then."""

import contextlib
import json
from typing import NamedTuple

from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths


class Ending(NamedTuple):
    failed: int
    drained: bool  # If not, it has halted.


def write_ending(disk: Disk, paths: Paths, ending: Ending, host: str, now: float) -> None:
    text = json.dumps({**ending._asdict(), "host": host, "time": now})
    disk.create(paths.in_state("ending"), [text.encode() + b"\n"])


def read_ending(disk: Disk, paths: Paths, host: str, since: float, now: float) -> Ending | None:
    """Only one from this host, since another's clock could make an old one look new."""
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError, OverflowError, RecursionError):
        fields = json.loads(disk.open(paths.in_state("ending")).read(0, 65536))
        if fields["host"] == host and since <= fields["time"] <= now:
            return Ending(int(fields["failed"]), bool(fields["drained"]))
    return None
