"""The parts of a status in words, which are the same in `status`, `top` and the dashboard."""

from collections.abc import Mapping
from typing import Any

from teaqueue.core.failures import Failure
from teaqueue.core.values import plural


def explain_failure(failure: Mapping[str, Any]) -> str:
    return Failure(failure["outcome"], failure["exit"], reason=failure["reason"] or "").summary


def lines_with(reason: Mapping[str, Any]) -> str:
    return ("" if reason["exact"] else "at least ") + plural(reason["lines"])


def client_facts(client: Mapping[str, Any]) -> list[str]:
    facts = [f"has {', '.join(client['has'])}"] if client["has"] else []
    facts += [f"slots get {', '.join(client['slot_values'])}"] if client["slot_values"] else []
    return facts + ([f"starts no more: {client['obstacle']}"] if client["obstacle"] else [])
