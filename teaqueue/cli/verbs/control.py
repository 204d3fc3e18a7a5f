"""teaqueue pause, resume, stop, wait and tidy, which act on the queue as a whole."""

from teaqueue.api.naming import command_for
from teaqueue.api.queue import Queue
from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.flags import DURATION, json_option
from teaqueue.cli.shared.output import tell, write_json
from teaqueue.cli.shared.queues import with_queue
from teaqueue.core.values import plural


def _report(as_json: bool, text: str, **fields: object) -> None:
    if as_json:
        write_json([fields])
    elif text:
        tell(text)


@syntax.command()
@with_queue
@json_option
def pause(queue: Queue, as_json: bool) -> None:
    """Stop handing out lines, also across a restart."""
    queue.pause()
    _report(as_json, "Paused. Running lines will finish.", paused=True)


@syntax.command()
@with_queue
@json_option
def resume(queue: Queue, as_json: bool) -> None:
    """Hand out lines again."""
    queue.resume()
    _report(as_json, "Resumed.", paused=False)


@syntax.command()
@with_queue
@json_option
def stop(queue: Queue, as_json: bool) -> None:
    """Have the server finish what runs, then exit."""
    is_stopping = queue.stop()
    text = (
        "The server will exit when its running lines have finished."
        if is_stopping
        else "No server is running."
    )
    _report(as_json, text, stopping=is_stopping)


@syntax.command()
@with_queue
@syntax.option("--timeout", type=DURATION, help="Give up after this long, with exit 2.")
@json_option
def wait(queue: Queue, timeout: float | None, as_json: bool) -> int:
    """Block until the queue is drained. Exit 1 if a line has failed."""
    failed = queue.wait(timeout)
    advice = f"{plural(failed)} failed or could not run. See: {command_for(queue.caller.target, 'status')}"
    _report(as_json, advice if failed else "", failed=failed)
    return int(failed > 0)


@syntax.command()
@with_queue
@json_option
def tidy(queue: Queue, as_json: bool) -> None:
    """Rewrite the queue file now, without its finished lines."""
    count = queue.tidy()
    _report(as_json, f"Removed {plural(count, 'finished line')}.", count=count)
