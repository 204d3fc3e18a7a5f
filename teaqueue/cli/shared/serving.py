"""What teaqueue-server and teaqueue run say about their queue, at the start and at the end."""

import os
import shlex
import stat
import sys
from collections.abc import Sequence

from teaqueue import system
from teaqueue.api.naming import command_for, flags_for
from teaqueue.core.text import printable, shell_line
from teaqueue.core.values import explain_exit, plural
from teaqueue.errors import Level, Say
from teaqueue.net.finding import EVERY_ADDRESS, Target, is_loopback, join_host
from teaqueue.net.token import VARIABLE, load_token
from teaqueue.server.server import Server, Summary
from teaqueue.storage.paths import DEFAULT_QUEUE, Paths

_FAILURES_NAMED = 5


def _queue_of_environment() -> str | None:
    """What a client gives its workers, always as a full path, is for the verbs. That queue has its server."""
    queue = os.environ.get("TEAQUEUE_QUEUE")
    return None if queue and "TEAQUEUE_SLOT" in os.environ and os.path.isabs(queue) else queue


def paths_from(path: str | None) -> Paths:
    return Paths(path or _queue_of_environment() or DEFAULT_QUEUE)


def rerun_command(verb: Sequence[str], queue_words: Sequence[str], path: str | None) -> str:
    """This command again. A queue that came from the environment is named, since that may change."""
    is_implied = path is None and _queue_of_environment()
    return shell_line([*verb, *(queue_words if is_implied else ()), *sys.argv[len(verb) :]])


def announce(server: Server, say: Say, has_own_client: bool, is_named: bool) -> None:
    address, counts = server.address, server.counts()
    listing = ", ".join(f"{count:,} {state}" for state, count in counts.items() if count) or "empty"
    is_everywhere = address.listen in EVERY_ADDRESS
    where = (
        f"all addresses, port {address.port}" if is_everywhere else join_host(address.listen, address.port)
    )
    is_private = has_own_client and is_loopback(address.listen)
    level: Level = "detail" if is_private and not is_named else "info"
    say(level, f"Serving {server.paths.shown} ({listing}){'' if is_private else f' on {where}'}.")
    if not is_loopback(address.listen):
        is_terminal = os.isatty(2)  # A log must not hold the token.
        token = shlex.quote(load_token()) if is_terminal else "TOKEN"
        host = join_host(address.host if is_everywhere else address.listen, address.port)
        hint = "" if is_terminal else " (`teaqueue token` prints TOKEN)"
        say(
            "info",
            f"To join from another host{hint}: {VARIABLE}={token} teaqueue-client --host {host} WORKER",
        )
    elif not has_own_client:
        client = shlex.join(["teaqueue-client", *flags_for(Target(server.paths.shown)), "WORKER"])
        say("info", f"To work on it here (other hosts need --public): {client}")


def _file_of_stdout() -> str | None:
    """Its name, if it is a file that `>` would empty."""
    path = system.path_of(1) if stat.S_ISREG(os.fstat(1).st_mode) and os.fstat(1).st_nlink else None
    return min(path, os.path.relpath(path), key=len) if path else None


def sum_up(summary: Summary, paths: Paths, say: Say, rerun: str | None) -> None:
    """Without `rerun`, the caller says how to go on."""
    left = "" if summary.failed and not summary.left else f", {summary.left:,} left"
    say("warning" if summary.failed else "info", f"{summary.done:,} done, {summary.failed:,} failed{left}.")
    if rerun and (file := _file_of_stdout()):
        rerun += f" >> {shell_line([file])}"
    was_stopped = summary.left and not summary.ending
    if rerun and was_stopped and not summary.failed:
        say("info", f"To go on: {rerun}")
    if summary.failed:
        for failure in (named := summary.first_failures[:_FAILURES_NAMED]):
            say(
                "warning",
                f"  {explain_exit(failure['outcome'], failure['exit'])}: {printable(failure['line'], 200)}",
            )
            if failure["reason"]:
                say("warning", f"    {printable(failure['reason'])}")
        if summary.first_failures and (more := summary.failed - len(named)) > 0:
            listing = command_for(Target(paths.shown), "list --state failed")
            say("warning", f"  and {plural(more, 'more line')}: {listing}")
        if summary.failed_for_good:
            retry = command_for(Target(paths.shown), "retry --all")
            say(
                "warning",
                f"{plural(summary.failed_for_good)} failed for good, and will run again only after: {retry}",
            )
        if rerun and (summary.failed > summary.failed_for_good or was_stopped):
            purpose = "To go on, and rerun them" if was_stopped else "To rerun them"
            say("warning", f"Failed lines stay in the queue. {purpose}: {rerun}")
