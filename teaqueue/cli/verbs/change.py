"""teaqueue cancel, retry, redo and front, which differ only in what they do to the chosen lines."""

from collections.abc import Callable, Sequence
from typing import Any

from teaqueue.api.queue import Queue
from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.flags import choice_options, json_option, together
from teaqueue.cli.shared.output import tell, write_json
from teaqueue.cli.shared.queues import with_queue
from teaqueue.core.values import plural

_options = together(
    choice_options,
    with_queue,
    syntax.option("--all", "everything", is_flag=True, help="Every line."),
    json_option,
)


def _apply(
    method: Callable[..., int],
    outcome: str,
    nothing: str,
    lines: Sequence[str],
    ids: Sequence[str],
    match: str | None,
    everything: bool,
    as_json: bool,
    **more: Any,
) -> int:
    count = method(*lines, id=ids, match=match, all=everything, **more)
    if as_json:
        write_json([{"count": count}])
    if not (count and as_json):
        tell(outcome.format(plural(count)) if count else nothing)
    return int(not count)


@syntax.command()
@_options
@syntax.option("--running", is_flag=True, help="Running lines too, which stops them.")
def cancel(queue: Queue, **flags: Any) -> int:
    """Remove lines from the queue, and log them as cancelled."""
    hint = "" if flags["running"] else " A running line also needs --running."
    return _apply(
        queue.cancel,
        "Cancelled {}.",
        f"No line matches. Give all of its text, or part with --match.{hint}",
        **flags,
    )


@syntax.command()
@_options
def retry(queue: Queue, **flags: Any) -> int:
    """Run failed lines again."""
    return _apply(queue.retry, "{} will run again.", "No failed line matches.", **flags)


@syntax.command()
@_options
def redo(queue: Queue, **flags: Any) -> int:
    """Run done lines again."""
    return _apply(queue.redo, "{} will run again.", "No done line matches.", **flags)


@syntax.command()
@_options
def front(queue: Queue, **flags: Any) -> int:
    """Move lines to the top of the file."""
    return _apply(
        queue.front, "Moved {} to the top.", "No line matches, other than running or done ones.", **flags
    )
