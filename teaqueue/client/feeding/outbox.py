"""Results, from the time that they are known until a server has acknowledged them."""

import itertools

from teaqueue.client.feeding.spool import Spool
from teaqueue.core.values import plural
from teaqueue.errors import Say, explain
from teaqueue.protocol.work import Result


class Outbox:
    def __init__(self, say: Say) -> None:
        self._say = say
        self._reports: dict[int, list[Result]] = {}
        self._sizes: dict[int, int] = {}
        self._numbers = itertools.count(1)
        self._spool: Spool | None = None
        self._has_warned = False

    def __bool__(self) -> bool:
        return bool(self._reports)

    def _owed(self) -> list[Result]:
        return [result for results in self._reports.values() for result in results]

    @property
    def size(self) -> int:
        """Of the output and the values."""
        return sum(self._sizes.values())

    def next_number(self) -> int:
        return next(self._numbers)

    def add(self, results: list[Result]) -> int:
        """Returns the number of the report that is to carry them."""
        number = self.next_number()
        if results:
            self._reports[number] = results
            self._sizes[number] = sum(
                len(each.stdout) + len(each.stderr) + len(each.values) for each in results
            )
        return number

    def take_all(self, queue_id: str) -> list[Result]:
        """Empty the outbox for a new connection, with what earlier clients left on disk. `add` takes them back."""
        self._spool = self._spool or Spool(queue_id)
        owed, self._reports, self._sizes = self._spool.load() + self._owed(), {}, {}
        return owed

    def acknowledge(self, last: int, is_connected: bool) -> list[Result]:
        """Returns the results that are owed no longer."""
        numbers = [number for number in self._reports if number <= last]
        heard = [result for number in numbers for result in self._reports.pop(number)]
        for number in numbers:
            del self._sizes[number]
        if self._spool and is_connected:
            self._spool.clear()
        return heard

    def keep_on_disk(self) -> None:
        try:
            if self._reports and self._spool:
                self._spool.save(self._owed())
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                self._say(
                    "warning",
                    f"Cannot keep results on disk ({explain(error)}). "
                    "If this client exits before the server is back, those lines run again.",
                )

    def tell_what_is_left(self) -> None:
        count = sum(result.stop - result.start for result in self._owed() if result.outcome != "returned")
        if count and not self._has_warned:
            self._say(
                "info", f"{plural(count, 'result')} kept on disk, for the next client on this host to report."
            )
