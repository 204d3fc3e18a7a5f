"""Every exit code of a server, a client or both, and of any command that an error or a signal ends."""

import signal
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from teaqueue.client.feeding.plan import Tally
    from teaqueue.server.server import Summary

FINE = 0
LINES_FAILED = 1
REFUSED = 2


def _ended_by(number: int) -> int:
    """As a shell reports a process that this signal has killed."""
    return 128 + (signal.SIGTERM if number == signal.SIGHUP else number)


INTERRUPTED = _ended_by(signal.SIGINT)
PIPE_CLOSED = _ended_by(signal.SIGPIPE)


def of_run(summary: "Summary", tally: "Tally", stop_signal: int | None) -> int:
    """A closed pipe counts as SIGPIPE, here and for a client."""
    if stop_signal and (summary.left or tally.failed_workers):
        return _ended_by(stop_signal)
    if summary.was_asked_to_stop and not summary.ending:
        return _ended_by(signal.SIGTERM)
    return LINES_FAILED if (summary.ending or summary).failed or tally.failed_workers else FINE


def of_server(summary: "Summary") -> int:
    """Being stopped is how a server normally ends, so only a run that reached its end can fail."""
    was_stopped = summary.was_asked_to_stop and not summary.is_halted
    return LINES_FAILED if summary.ending and summary.ending.failed and not was_stopped else FINE


def of_client(tally: "Tally", stop_signal: int | None, exit_when_done: bool) -> int:
    """Whoever sends a signal knows that work may be left. Whoever closes a pipe may not."""
    if stop_signal == signal.SIGPIPE:
        return PIPE_CLOSED
    has_failed = tally.failed_workers or (exit_when_done and tally.failures)
    return LINES_FAILED if has_failed and not stop_signal else FINE
