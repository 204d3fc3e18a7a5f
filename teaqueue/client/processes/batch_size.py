"""How many lines -n0 gives to one process, from how long the last ones took."""

import math
from collections.abc import Iterable, Iterator

_MOST_LINES = 16_384
_MOST_BYTES = 128 * 1024  # As xargs has it. Any system allows this, also if the worker joins them into one.
_GROWTH = 8
_SHORTEST_AIM = 0.5  # Seconds. Longer batches save little, and a stop or a failure would repeat more.
_STARTS_IN_A_BATCH = 10  # So that starting the worker takes at most a tenth of the time.


class BatchSize:
    def __init__(self) -> None:
        self.lines = 1
        self._quickest = math.inf  # Starting the worker takes no longer than this.

    def observe(self, lines: int, seconds: float, argument_bytes: int, timeout: float | None) -> None:
        self._quickest = min(self._quickest, seconds)
        aim = min(max(_SHORTEST_AIM, _STARTS_IN_A_BATCH * self._quickest), (timeout or math.inf) / 2)
        in_time = math.ceil(lines * aim / max(seconds, 1e-6))
        fitting = lines * _MOST_BYTES // max(argument_bytes, 1)
        self.lines = max(1, min(_GROWTH * lines, in_time, fitting, _MOST_LINES))


def batches_for_a_dry_run(lines: Iterable[bytes], max_args: int) -> Iterator[list[bytes]]:
    """With nothing to time, those of -n0 are as large as they may be."""
    batch, size = list[bytes](), 0
    for line in lines:
        batch.append(line)
        size += len(line) + 1
        if len(batch) == (max_args or _MOST_LINES) or (size >= _MOST_BYTES and not max_args):
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
