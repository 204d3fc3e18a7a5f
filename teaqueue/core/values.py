"""Durations, rates, times and states, read as people type them and written as people read them."""

import re
from collections.abc import Iterable

from teaqueue.errors import Refused

STATES = ("waiting", "delayed", "held", "running", "done", "failed", "cancelled")
_UNITS = {
    **dict.fromkeys(["ms"], 0.001),
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600.0),
    **dict.fromkeys(["d", "day", "days"], 86400.0),
    **dict.fromkeys(["w", "week", "weeks"], 604800.0),
}
_NUMBER = r"(?:[0-9]{1,12}(?:\.[0-9]+)?|\.[0-9]+)"
# People leave out the zero of 09:00, and that is not ambiguous.
_SHORT_HOUR = r"(?<=[ T])(?=[0-9]:)"
_LONGEST = 100 * 365 * 86400.0
_FASTEST = 1e12  # A second. It is the first number with more digits than we read.


def parse_duration(text: str) -> float:
    """Seconds from `90`, `90s`, `1.5h` or `1h30m`."""
    typed = text.strip().lower()
    # Only a lone number may go without a unit: the 30 of `1h30` could be minutes or seconds.
    if re.fullmatch(rf"{_NUMBER}|(?:{_NUMBER} *[a-z]+ *)+", typed):
        parts = re.findall(rf"({_NUMBER}) *([a-z]*)", typed)
        if all(unit in _UNITS for _, unit in parts):
            seconds = sum(float(number) * _UNITS[unit] for number, unit in parts)
            if seconds <= _LONGEST:
                return seconds
            raise Refused(f"{text!r:.80} is over 100 years. Give a shorter duration.")
    raise Refused(f"{text!r:.80} is not a duration. Write it like 90, 90s, 1.5h or 1h30m.")


def parse_rate(text: str) -> float:
    """Lines a second from `10/s` or `100/5m`."""
    refusal = Refused(f"{text!r:.80} is not a rate. Write it like 10/s or 100/5m.")
    match = re.fullmatch(rf" *({_NUMBER}) */ *(\S.*)", text)
    if not match:
        raise refusal
    try:
        seconds = parse_duration("1" + match[2] if match[2][0].isalpha() else match[2])
    except Refused:
        raise refusal from None
    if not (seconds and 1 / _LONGEST <= float(match[1]) / seconds < _FASTEST):
        raise refusal
    return float(match[1]) / seconds


def parse_time(text: str) -> float:
    """Seconds since the epoch from an ISO 8601 time, which is local unless it has an offset."""
    from datetime import datetime

    typed = text.strip().upper()
    try:
        if typed[:4].isdigit():
            seconds = datetime.fromisoformat(re.sub(_SHORT_HOUR, "0", typed)).timestamp()
            if not 0 < seconds < _LONGEST:
                format_time(seconds)  # Fails at the very ends of the calendar.
            return seconds
    except (ValueError, OverflowError, OSError):
        pass
    raise Refused(f"{text!r:.80} is not a clear time. Write it year first: 2027-03-01 or 2027-03-01T09:00.")


def format_time(seconds: float) -> str:
    """Local time with its offset, so that it means the same on every host."""
    from datetime import UTC, datetime

    moment = datetime.fromtimestamp(seconds, UTC).astimezone()
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")


def format_duration(seconds: float) -> str:
    """The two largest units: `3h05m`, `4m10s`, `12s`."""
    whole = round(seconds)
    for size, unit, next_size, next_unit in (
        (86400, "d", 3600, "h"),
        (3600, "h", 60, "m"),
        (60, "m", 1, "s"),
    ):
        if whole >= size:
            rest = whole % size // next_size
            return f"{whole // size}{unit}" + (f"{rest:02}{next_unit}" if rest else "")
    return f"{whole}s" if seconds >= 10 else f"{seconds:.2g}s" if seconds >= 0.01 else "0s"


def format_rate(per_second: float) -> str:
    for size, unit in ((1, "s"), (60, "min")):
        if per_second * size >= 1:
            return f"{per_second * size:,.{0 if per_second * size >= 10 else 1}f}/{unit}"
    return f"{per_second * 3600:.1f}/h"


def plural(count: int, noun: str = "line") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def explain_exit(outcome: str, status: object) -> str:
    if outcome in ("timeout", "lost"):
        return "timed out" if outcome == "timeout" else "client died"
    return f"exit {status}" if str(status).isdigit() else str(status)


def check_states(states: Iterable[object]) -> None:
    for state in states:
        if state not in STATES:
            raise Refused(f"{state!r:.80} is not a state. Use one of: {', '.join(STATES)}.")
