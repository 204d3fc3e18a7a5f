"""What has become of jobs, from the time that a slot says so until the feeder collects it."""

import bisect
import math
import operator
from collections import deque
from collections.abc import Iterator, Sequence

from teaqueue.client.jobs import Job
from teaqueue.client.outcome import SUCCESS
from teaqueue.client.streak import Streak
from teaqueue.client.values import PIECE_BYTES, LargeValue, Upload, Value
from teaqueue.protocol.work import Facts, Result

# Lines as quick as this share one row of a report if they start so close together.
_QUICK_SECONDS, _GROUPED_SECONDS = 0.003, 0.01
_Success = tuple[Job, float, float, bytes | None, Facts]  # With its start, seconds, value and usage.


class Finished:
    """Each step is one deque operation. Those are atomic, so there is no lock."""

    def __init__(self) -> None:
        self.plain_successes: deque[_Success] = deque()  # Slots append to this themselves, to save a call.
        self.streaks: deque[Streak] = deque()
        self._results: deque[Result] = deque()
        self._uploads: deque[Upload] = deque()

    def __bool__(self) -> bool:
        return bool(self.plain_successes or self._results or self._uploads or any(self.streaks.copy()))

    def add(self, jobs: Sequence[Job], model: Result, values: Sequence[Value] = ()) -> None:
        """The jobs ran together, and go into one report. The model's output is the first's."""
        if not values or (LargeValue not in map(type, values) and max(map(len, values)) <= PIECE_BYTES):
            self._results.extend(_results_of(jobs, model, values))  # type: ignore[arg-type]
            return
        upload = Upload([], {})
        for index, (job, value) in enumerate(zip(jobs, values, strict=True)):
            if isinstance(value, LargeValue) or len(value) > PIECE_BYTES:
                upload.values[index], value = (
                    value if isinstance(value, LargeValue) else LargeValue.of(value),
                    b"",
                )
            upload.results.extend(_results_of([job], _for_the_rest(model) if index else model, [value]))
        self._uploads.append(upload)

    def take_uploads(self) -> list[Upload]:
        return [self._uploads.popleft() for _ in range(len(self._uploads))]

    def take_results(self) -> list[Result]:
        """In the order that they ended, which becomes the order of done.txt."""
        streaks = self._take_streaks()  # First, so that the job which each one follows is among the rest.
        group: list[_Success] = []
        limit, is_valueless = 0.0, True
        starts = [*sorted(result.began for result in streaks), math.inf]
        successes = [self.plain_successes.popleft() for _ in range(len(self.plain_successes))]
        for success in sorted(successes, key=operator.itemgetter(1)):
            _, began, seconds, value, _ = success
            if seconds > _QUICK_SECONDS or began >= limit or (value is None) != is_valueless:
                self._add_group(group)
                group, is_valueless = [], value is None
                # A group that went on past the start of a streak would put lines out of order.
                limit = min(began + _GROUPED_SECONDS, starts[bisect.bisect(starts, began)])
                limit = limit if seconds <= _QUICK_SECONDS else 0.0
            group.append(success)
        self._add_group(group)
        results = [self._results.popleft() for _ in range(len(self._results))]
        return sorted(results + streaks, key=lambda result: result.began + result.seconds)

    def _take_streaks(self) -> list[Result]:
        results: list[Result] = []
        for _ in range(len(self.streaks)):
            if not (streak := self.streaks.popleft()).is_over:
                self.streaks.append(streak)
            results += streak.take()
        return results

    def _add_group(self, group: list[_Success]) -> None:
        """Its lines share the mean of their times, and the highest of their peaks."""
        if not group:
            return
        jobs, starts, seconds, values, usages = zip(*group, strict=True)
        usage = usages[0]
        if usages.count(usage) < len(usages):
            cpu_seconds, peaks = (
                [each.cpu_seconds or 0 for each in usages],
                [each.peak_bytes or 0 for each in usages],
            )
            usage = Facts(sum(cpu_seconds) / len(usages), max(peaks) or None)
        model = Result("", 0, 0, "done", SUCCESS, starts[0], sum(seconds) / len(jobs), facts=usage)
        self._results.extend(_results_of(jobs, model, () if values[0] is None else values))


def _for_the_rest(model: Result) -> Result:
    return Result(*model[:7], facts=Facts(*model.facts[:2], is_shared=model.facts.is_shared))


def _results_of(jobs: Sequence[Job], model: Result, values: Sequence[bytes]) -> list[Result]:
    results, used = list[Result](), 0
    for lease, start, stop in spans(jobs):
        if len(results) == 1:
            model = _for_the_rest(model)
        own = b"\n".join([*values[used : (used := used + stop - start)], b""]) if values else b""
        results.append(Result(lease, start, stop, *model[3:9], own, model.facts))
    return results


def spans(jobs: Sequence[Job]) -> Iterator[tuple[str, int, int]]:
    """The lease, start and stop of each stretch of neighbours."""
    if not jobs:
        return
    delivery = jobs[0].delivery
    start = stop = jobs[0].position
    for job in jobs:
        if job.position != stop or job.delivery is not delivery:
            yield delivery.lease, start, stop
            delivery = job.delivery
            start = stop = job.position
        stop += 1
    yield delivery.lease, start, stop
