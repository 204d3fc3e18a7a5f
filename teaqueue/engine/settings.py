"""How a queue is served. Each setting is also a flag of the server, and a keyword of `work`."""

from __future__ import annotations

import os

from teaqueue.core.declaring import Declared, Option
from teaqueue.core.kinds import DURATION, RATE, SWITCH, Duration, Kind, MustBe, whole_number
from teaqueue.errors import Refused


def _read_path(value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise MustBe("a path")
    return os.fsdecode(value)


class Settings(Declared):
    done: Option[str | os.PathLike[str], str | None] = Option(
        Kind("FILE", _read_path), None, "The log of finished lines. Remembered.  [default: done.txt]"
    )
    unique: Option[bool, bool] = Option(
        SWITCH, False, "Run each distinct line once, ever.", is_remembered=True
    )
    trim: Option[bool, bool] = Option(
        SWITCH, False, "Strip spaces from both ends of each line.", is_remembered=True
    )
    no_rewrite: Option[bool, bool] = Option(
        SWITCH, False, "Never rewrite the queue file.", is_remembered=True
    )
    no_history: Option[bool, bool] = Option(SWITCH, False, "Keep no history.tsv.", is_remembered=True)
    forget: Option[bool, bool] = Option(
        SWITCH, False, "For an endless queue: rewrite now and then, and empty done.txt.", is_remembered=True
    )
    exit_when_done: Option[bool, bool] = Option(
        SWITCH, False, "Exit when nothing is waiting, delayed or running."
    )
    retries: Option[int, int] = Option(whole_number(0), 0, "Further tries for a line that fails.")
    backoff: Option[Duration, float] = Option(
        DURATION, 1.0, "The wait before a retry. It doubles, up to 1h.  [default: 1s]"
    )
    timeout: Option[Duration, float | None] = Option(DURATION, None, "End and fail a line that runs longer.")
    rate: Option[str | float, float | None] = Option(
        RATE, None, "The most starts, over all clients, such as 10/s."
    )
    halt_after: Option[int, int | None] = Option(whole_number(1), None, "Stop after this many failed lines.")
    lost_after: Option[Duration, float] = Option(
        DURATION, 30.0, "The silence after which a client's lines go to others.  [default: 30s]"
    )

    def check(self) -> None:
        super().check()
        if self.forget and self.unique:
            raise Refused("--unique needs the done.txt that --forget empties. Use one or the other.")
        if self.forget and self.no_rewrite:
            raise Refused(
                "--forget works by rewriting the queue, which --no-rewrite forbids. Use one or the other."
            )
        if self.lost_after < 0.5:
            raise Refused("--lost-after must be at least 0.5s.")


# What the verbs must know to count lines as the last server did, when none is running.
REMEMBERED = tuple(name for name, option in Settings.declared().items() if option.is_remembered)
