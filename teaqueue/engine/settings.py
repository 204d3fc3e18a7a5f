"""How a queue is served."""

from dataclasses import dataclass

from teaqueue.errors import Refused

# What the verbs must know to count lines as the last server did, when none is running.
REMEMBERED = ("unique", "trim", "no_rewrite", "no_history", "forget")


@dataclass(frozen=True)
class Settings:
    done: str | None = None
    unique: bool = False
    trim: bool = False
    no_rewrite: bool = False
    no_history: bool = False
    forget: bool = False
    exit_when_done: bool = False
    retries: int = 0
    backoff: float = 1.0
    timeout: float | None = None
    rate: float | None = None
    halt_after: int | None = None
    lost_after: float = 30.0

    def __post_init__(self) -> None:
        if self.forget and self.unique:
            raise Refused("--unique needs the done.txt that --forget empties. Use one or the other.")
        if self.forget and self.no_rewrite:
            raise Refused(
                "--forget works by rewriting the queue, which --no-rewrite forbids. Use one or the other."
            )
        if not isinstance(self.retries, int) or self.retries < 0:
            raise Refused("retries must be a whole number, 0 or more.")
        if self.lost_after < 0.5:
            raise Refused("--lost-after must be at least 0.5s.")
