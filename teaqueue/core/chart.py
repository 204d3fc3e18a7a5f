"""The bars of a throughput chart."""

from collections import deque

_BARS = 60
_SECONDS_KEPT = 600
_BAR_SECONDS = (1, 10, 60, 600, 3600, 6 * 3600, 86400)


class Chart:
    """Lines finished over time. As a run goes on, its older part is kept more coarsely."""

    def __init__(self) -> None:
        self._step = 1
        self._whole: dict[int, int] = {}  # By the number of the step.
        # Only those in which something finished.
        self._seconds: deque[list[int]] = deque(maxlen=_SECONDS_KEPT)

    def add(self, count: int, now: float) -> None:
        if not self._seconds or self._seconds[-1][0] != int(now):
            self._seconds.append([int(now), 0])
        self._seconds[-1][1] += count
        bar = int(now) // self._step
        self._whole[bar] = self._whole.get(bar, 0) + count
        if len(self._whole) > _BARS:
            self._widen(_step_for(self._step * (max(self._whole) - min(self._whole) + 1)), now)

    def _widen(self, step: int, now: float) -> None:
        narrow, self._whole = self._whole, {}
        for bar, count in narrow.items():
            if 0 <= int(now) // step - (wide := bar * self._step // step) < _BARS:
                self._whole[wide] = self._whole.get(wide, 0) + count
        self._step = step

    def recent(self, now: float) -> tuple[int, list[int]]:
        """The seconds that one bar covers, and the lines finished in each bar, oldest first."""
        step = _step_for(now - self._seconds[-min(30, len(self._seconds))][0] if self._seconds else 0)
        bars = [0] * _BARS
        for second, finished in self._seconds:
            if 0 <= (age := int(now) // step - second // step) < _BARS:
                bars[-1 - age] += finished
        return step, bars

    def whole(self, now: float) -> tuple[int, list[int]]:
        """Like `recent`, with only the bars from the first finish on."""
        first = min(self._whole, default=int(now) // self._step) * self._step
        self._widen(max(self._step, _step_for(now - first)), now)
        last = int(now) // self._step
        return self._step, [
            self._whole.get(bar, 0) for bar in range(min(self._whole, default=last), last + 1)
        ]


def _step_for(seconds: float) -> int:
    return next((step for step in _BAR_SECONDS if step * (_BARS - 1) > seconds), _BAR_SECONDS[-1])
