"""Why a line has failed."""

import re
from typing import NamedTuple

from teaqueue.core.text import decode
from teaqueue.core.values import explain_exit

_REASON_CHARACTERS = 300
_TERMINAL_CODES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(?:\a|\x1b\\)|[ -/]*[0-~])"


class Failure(NamedTuple):
    outcome: str = "failed"
    exit: int | str | None = None
    host: str = ""
    reason: str = ""  # The last line of its stderr.
    is_final: bool = False  # Only `retry` runs it again, not the next start.

    @property
    def summary(self) -> str:
        """Such as `exit 3: no such file`."""
        ending = explain_exit(self.outcome, self.exit or "failed")
        return f"{ending}: {self.reason}" if self.reason else ending


def last_line(stderr: bytes) -> str:
    """The last that has any text, without colours."""
    lines = re.split(r"[\r\n]", re.sub(_TERMINAL_CODES, "", decode(stderr[-4096:])))
    line = next(filter(None, map(str.strip, reversed(lines))), "")
    half = _REASON_CHARACTERS // 2  # The cause is as often at the end of a line as at its start.
    return line if len(line) <= _REASON_CHARACTERS else f"{line[:half]}…{line[-half:]}"
