"""What a handler raises to say what kind of failure it has met."""

from teaqueue.core.kinds import Duration, seconds_of


class Fail(Exception):
    """The line has failed for good. It is not tried again, in this run or a later one, until `retry`."""

    __module__ = "teaqueue"  # As tracebacks are to name it.


class Retry(Exception):
    """Run the line again `after` so long. That uses up none of its retries."""

    __module__ = "teaqueue"

    def __init__(self, reason: str = "", *, after: Duration = 1.0) -> None:
        super().__init__(*filter(None, [reason]))
        self.after = seconds_of(after)
