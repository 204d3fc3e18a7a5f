"""The reply to GetStatus, which the Python API returns as it is."""

from typing import Any, NamedTuple

from teaqueue.core.values import STATES, format_duration, format_rate
from teaqueue.protocol.frames import Message
from teaqueue.protocol.typed import read_fields

_SENT_FIRST = ("queue", "server", "paused", "settings", "running", "waiting", "delayed", "held", "failed")


class Status(NamedTuple):
    queue: str
    server: bool
    paused: bool
    settings: dict[str, Any]  # The flags of the running server.
    waiting: int
    delayed: int
    held: int
    running: int
    done: int  # All of done.txt.
    failed: int
    cancelled: int
    done_this_run: int
    rate: float  # Lines a second, lately. 0 with too little to go on.
    seconds_left: float | None
    advice: list[str]
    clients: list[dict[str, Any]]
    running_lines: list[dict[str, Any]]
    recent_failures: list[dict[str, Any]]
    chart_seconds: int
    chart: list[int]  # The lines finished in each `chart_seconds`, oldest first.
    slowest_lines: list[dict[str, Any]]
    # With no server, when the run `began` and `ended` that the chart and the lists of lines above are from.
    last_run: dict[str, float] | None
    reasons: list[dict[str, Any]]  # The commonest for which lines are failed.
    waits: list[str]  # Why lines wait.
    limits: list[dict[str, Any]]  # The use of --at-once or --rate, for the busiest values of --per.
    barriers: list[dict[str, Any]]

    def __repr__(self) -> str:
        return f"Status({', '.join(f'{name}={getattr(self, name)!r}' for name in (*STATES, 'advice'))}, ...)"

    def frame(self) -> Message:
        return Message("ok", dict.fromkeys(_SENT_FIRST) | self._asdict())

    @classmethod
    def read(cls, message: Message) -> "Status":
        return cls(**read_fields(message, cls))

    @property
    def healthy(self) -> bool:
        return not self.advice

    @property
    def passing_waits(self) -> list[str]:
        """Those that will end by themselves. The others are in the advice too."""
        return [wait for wait in self.waits if wait not in self.advice]

    @property
    def left(self) -> int:
        return self.waiting + self.delayed + self.held + self.running

    @property
    def is_at_work(self) -> bool:
        return self.server and bool(self.waiting or self.running)

    @property
    def is_finished(self) -> bool:
        return bool(self.done or self.failed or self.last_run) and not self.left

    @property
    def pace(self) -> str:
        """In a few words, how it is going."""
        if not self.server:
            return "stopped and paused" if self.paused else "finished" if self.is_finished else "stopped"
        if self.paused:
            return "paused"
        if self.seconds_left is not None and self.clients:
            return f"{format_rate(self.rate)}, {format_duration(max(1, self.seconds_left))} left"
        if self.running or self.rate:
            return "working"
        return "idle" if not self.waiting else "waiting" if self.clients else "no client"
