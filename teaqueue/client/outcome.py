"""The one rule for what a run counts as, whatever kind of worker it had."""

SUCCESS = "0"  # The status of a run that went well: an exit code, or its stand-in for a handler or an answer.


def outcome_of(status: str, is_stopped: bool, timed_out: bool, was_signalled: bool) -> str:
    """A run that we cut short is never done, even if its worker exits 0.

    `is_stopped`: the server or the user has asked for the end of this job.
    `was_signalled`: its worker got a signal that was meant to stop work, from us or along with us.
    """
    if is_stopped:
        return "interrupted"
    if timed_out:
        return "timeout"
    if was_signalled:
        return "interrupted"
    return "done" if status == SUCCESS else "failed"
