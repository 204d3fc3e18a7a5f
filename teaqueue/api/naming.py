"""How messages name a queue, and commands that act on it."""

import os
import shlex

from teaqueue.net.finding import Target
from teaqueue.storage.paths import DEFAULT_QUEUE, queue_flags


def name_of(target: Target) -> str:
    return target.host or target.queue or DEFAULT_QUEUE


def flags_for(target: Target) -> list[str]:
    """Those that choose this queue, whatever the environment says. None where leaving them out does too."""
    return ["--host", target.host] if target.host else queue_flags(target.queue or DEFAULT_QUEUE)


def command_for(target: Target, verb: str, anywhere: bool = False) -> str:
    """A command that is right as printed. With `anywhere`, also in another folder than ours."""
    if anywhere and not target.host:
        target = Target(os.path.abspath(name_of(target)))
    return " ".join([f"teaqueue {verb}", *map(shlex.quote, flags_for(target))])
