"""Keeping waits, retries and cron lines going when the clock is set back."""

from teaqueue.core.ledger import Ledger
from teaqueue.core.records import LATEST_TIME

# A cron line waits out a smaller step back, so that it fires no time twice. A larger one is a correction.
CORRECTION_SECONDS = 3 * 3600.0


def is_within(seconds: float, since: float, now: float) -> bool:
    """False too if the clock has been set back, so that nothing waits for a time that is now far off."""
    return 0 <= now - since < seconds


def rely_on(ledger: Ledger, now: float) -> None:
    """A time that follows from this one is about to be recorded."""
    if now > (ledger.note(LATEST_TIME) or 0):
        ledger.set_note(LATEST_TIME, now)


def follow_clock(ledger: Ledger, now: float) -> bool:
    """Make each retry wait as long as it had left. Returns whether the clock has gone back."""
    if (step := (ledger.note(LATEST_TIME) or 0) - now) < 1:
        return False
    with ledger.together():
        if ledger.tries:
            ledger.set_tries(
                list(ledger.tries), values=[(count, at - step) for count, at in ledger.tries.values()]
            )
        ledger.set_note(LATEST_TIME, now)
    return True
