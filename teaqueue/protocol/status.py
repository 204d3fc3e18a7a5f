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
    rate: float  # Lines a second.
    seconds_left: float | None
    advice: list[str]
    clients: list[dict[str, Any]]
    running_lines: list[dict[str, Any]]
    recent_failures: list[dict[str, Any]]
    chart_seconds: int
    chart: list[int]  # The lines finished in each `chart_seconds`, oldest first.

    def __repr__(self) -> str:
        return f"Status({', '.join(f'{name}={getattr(self, name)!r}' for name in (*STATES, 'advice'))}, ...)"

    def frame(self) -> Message:
        return Message("ok", dict.fromkeys(_SENT_FIRST) | self._asdict())

    @classmethod
    def read(cls, message: Message) -> "Status":
        return cls(**read_fields(message, cls.__annotations__))

    @property
    def healthy(self) -> bool:
        return not self.advice

    @property
    def left(self) -> int:
        return self.waiting + self.delayed + self.held + self.running

    @property
    def pace(self) -> str:
        """In a few words, how it is going."""
        if self.paused or not self.server:
            return "paused" if self.paused else "stopped"
        if self.seconds_left is not None and self.clients:
            return f"{format_rate(self.rate)}, {format_duration(max(1, self.seconds_left))} left"
        return "working" if self.running else "no client" if self.waiting and not self.clients else "idle"
