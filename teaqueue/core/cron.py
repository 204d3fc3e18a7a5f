"""When a cron line fires next."""

from datetime import datetime

from teaqueue.errors import Refused

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def next_firing(schedule: str, after: float) -> float:
    """The first scheduled local time later than `after`."""
    # Imported here because most queues have no cron line, and start-up time counts.
    from cronsim import CronSim, CronSimError
    from dateutil.tz import tzlocal

    try:
        times = CronSim(_NICKNAMES.get(schedule.lower(), schedule), datetime.fromtimestamp(after, tzlocal()))
        # In the hour that repeats when the clocks go back, the first match can lie in the past.
        return next(seconds for moment in times if (seconds := moment.timestamp()) > after)
    except (CronSimError, StopIteration, ValueError, OverflowError) as error:
        reason = str(error).lower() or "it never fires"
        raise Refused(f'{schedule!r} is not a schedule ({reason}). Write it like cron="0 9 * * *".') from None
