"""The parts of a status in words, which are the same in `status`, `top` and the dashboard."""

from collections.abc import Mapping
from typing import Any

from teaqueue.core.failures import Failure
from teaqueue.core.values import format_rate, plural
from teaqueue.protocol.status import Status

_VALUES_SHOWN = 6


def explain_failure(failure: Mapping[str, Any]) -> str:
    return Failure(failure["outcome"], failure["exit"], reason=failure["reason"] or "").summary


def lines_with(reason: Mapping[str, Any]) -> str:
    return ("" if reason["exact"] else "at least ") + plural(reason["lines"])


def client_facts(client: Mapping[str, Any]) -> list[str]:
    facts = [f"has {', '.join(client['has'])}"] if client["has"] else []
    facts += [f"--slot-var {','.join(client['slot_values'])}"] if client["slot_values"] else []
    return facts + ([f"starts no more: {client['obstacle']}"] if client["obstacle"] else [])


def limit_facts(status: Status) -> list[tuple[str, str]]:
    """What each limit or barrier applies to, and how it stands."""
    at_once, rate = status.settings.get("at_once"), status.settings.get("rate")
    facts = []
    for use in status.limits[:_VALUES_SHOWN]:
        parts = [f"{use['running']} of {at_once} at once"] if at_once else []
        parts += [f"at most {format_rate(rate)}"] if rate else []
        facts.append((use["value"] or "all lines", ", ".join([*parts, f"{use['waiting']:,} waiting"])))
    for barrier in status.barriers:
        above = barrier["unfinished_above"]
        facts.append(
            (
                barrier["line"] or f"line {barrier['number']:,}",
                f"barrier, {barrier['state']}"
                + (f" for {plural(above)} above" if above and barrier["state"] == "waiting" else ""),
            )
        )
    return facts
