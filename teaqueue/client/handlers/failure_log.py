"""The `teaqueue` logger. Where a program has not set up logging, Python prints warnings and errors to stderr."""

import logging
from collections.abc import Sequence

from teaqueue.client.handlers.endings import Ending
from teaqueue.client.jobs import Job
from teaqueue.core.text import printable

logger = logging.getLogger("teaqueue")


def _name_of(job: Job) -> str:
    line_id = job.detail.id
    return printable(job.text, 200) + (f" (id {printable(line_id, 200)})" if line_id else "")


def _log(level: int, text: str, ending: Ending | None) -> None:
    if ending and ending.trace and not ending.error:
        text += "\n" + ending.trace.decode(errors="replace").rstrip()
    logger.log(level, "%s", text, exc_info=ending.error if ending else None)


def _advice(job: Job, ending: Ending | None) -> str:
    is_taken_for_a_dict = ending and job.text.startswith(b"{") and b"string indices must be" in ending.trace
    return "\nA handler gets the line as text, unless it has json=True or --json." * bool(is_taken_for_a_dict)


def log_failure(job: Job, ending: Ending | None, timed_out: bool) -> None:
    if ending and ending.facts.retry_after is not None and not timed_out:
        logger.info("Postponed by %g s: %s", ending.facts.retry_after, _name_of(job))
    else:
        how = (
            "timed out" if timed_out else "failed for good" if ending and ending.facts.is_final else "failed"
        )
        _log(
            logging.ERROR,
            f"Attempt {job.detail.attempt} {how}: {_name_of(job)}{_advice(job, ending)}",
            ending,
        )


def log_halving(jobs: Sequence[Job], ending: Ending | None, timed_out: bool) -> None:
    how = "timed out" if timed_out else "failed"
    text = (
        f"A batch of {len(jobs):,} lines has {how}, and runs again in halves. Its first: {_name_of(jobs[0])}"
    )
    _log(logging.WARNING, text, ending)
