"""What teaqueue-server and teaqueue run share: the server's flags, and what is said at its start and end."""

import os
import shlex
from typing import Any

import click

from teaqueue.cli.common import DURATION, FILE, RATE, together
from teaqueue.cli.process_setup import raise_descriptor_limit
from teaqueue.core.text import printable
from teaqueue.core.values import explain_exit, plural
from teaqueue.engine.settings import Settings
from teaqueue.engine.world import World
from teaqueue.errors import Refused, Say
from teaqueue.net.finding import DEFAULT_PORT, EVERY_ADDRESS, is_loopback, join_host
from teaqueue.net.token import VARIABLE, load_token
from teaqueue.server.server import Server, Summary
from teaqueue.storage.paths import DEFAULT_QUEUE, Paths

_FAILURES_NAMED = 5

server_options = together(
    click.option("--listen", metavar="ADDR", help="The address to listen on.  [default: 127.0.0.1]"),
    click.option(
        "--port",
        type=click.IntRange(0, 65535),
        metavar="N",
        help=f"[default: {DEFAULT_PORT}, or any free one]",
    ),
    click.option("--public", is_flag=True, help="Listen on all addresses, and print how to join."),
    click.option(
        "--done",
        type=FILE,
        metavar="FILE",
        help="The log of finished lines. Remembered.  [default: done.txt]",
    ),
    click.option("--unique", is_flag=True, help="Run each distinct line once, ever."),
    click.option("--trim", is_flag=True, help="Strip spaces from both ends of each line."),
    click.option("--no-rewrite", is_flag=True, help="Never rewrite the queue file."),
    click.option(
        "--retries",
        type=click.IntRange(0),
        default=0,
        metavar="N",
        help="Further tries for a line that fails.",
    ),
    click.option(
        "--backoff",
        type=DURATION,
        default="1s",
        show_default=True,
        help="The wait before a retry. It doubles, up to 1h.",
    ),
    click.option("--timeout", type=DURATION, help="End and fail a line that runs longer."),
    click.option("--rate", type=RATE, help="The most starts, over all clients, such as 10/s."),
    click.option(
        "--halt-after", type=click.IntRange(1), metavar="N", help="Stop after this many failed lines."
    ),
    click.option(
        "--lost-after",
        type=DURATION,
        default="30s",
        show_default=True,
        help="The silence after which a client's lines go to others.",
    ),
    click.option("--no-history", is_flag=True, help="Keep no history.tsv."),
    click.option(
        "--forget", is_flag=True, help="For an endless queue: rewrite now and then, and empty done.txt."
    ),
)


def settings_from(flags: dict[str, Any]) -> Settings:
    return Settings(**{name: value for name, value in flags.items() if name in Settings.__annotations__})


def paths_from(path: str | None) -> Paths:
    return Paths(path or os.environ.get("TEAQUEUE_QUEUE") or DEFAULT_QUEUE)


def open_server(paths: Paths, flags: dict[str, Any], say: Say) -> Server:
    if flags["public"] and flags["listen"]:
        raise Refused("--public listens on all addresses. Use it or --listen, not both.")
    listen = "" if flags["public"] else flags["listen"] or "127.0.0.1"
    raise_descriptor_limit()
    return Server(paths, settings_from(flags), World(say=say), listen, flags["port"])


def queue_flag(server: Server) -> str:
    return "" if server.paths.shown == DEFAULT_QUEUE else f" -q {shlex.quote(server.paths.shown)}"


def announce(server: Server, say: Say, has_own_client: bool) -> None:
    address, counts = server.address, server.counts()
    listing = ", ".join(f"{count:,} {state}" for state, count in counts.items() if count) or "empty"
    is_everywhere = address.listen in EVERY_ADDRESS
    where = (
        f"all addresses, port {address.port}" if is_everywhere else join_host(address.listen, address.port)
    )
    say("info", f"Serving {server.paths.shown} ({listing}) on {where}.")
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
        say(
            "info",
            f"To work on it: teaqueue-client{queue_flag(server)} WORKER  (for other hosts, restart with --public)",
        )


def sum_up(summary: Summary, say: Say, rerun: str) -> None:

    say(
        "warning" if summary.failed else "info",
        f"{summary.done:,} done, {summary.failed:,} failed, {summary.left:,} left.",
    )
    if summary.left and not summary.ending:
        say("info", f"To go on: {rerun}")
    if summary.failed:
        for failure in summary.first_failures[:_FAILURES_NAMED]:
            say(
                "warning",
                f"  {explain_exit(failure['outcome'], failure['exit'])}: {printable(failure['line'], 200)}",
            )
        if (
            summary.first_failures
            and (more := summary.failed - len(summary.first_failures[:_FAILURES_NAMED])) > 0
        ):
            say("warning", f"  and {plural(more, 'more line')}: teaqueue list --state failed")
        say("warning", f"Failed lines stay in the queue. To rerun them: {rerun}")
