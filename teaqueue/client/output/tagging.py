"""--tag."""

from collections.abc import Callable

from teaqueue.client.output.outlet import Outlet
from teaqueue.core.text import printable

_MOST_BYTES = 1 << 20  # Many short lines under a long tag are passed on in parts of about this size.


class Tagger:
    """Starts each line of one run's output with the queue line and a tab."""

    def __init__(self, line: bytes, outlet: Outlet, write: Callable[[bytes], None]) -> None:
        self._tag = (printable(line).encode() if outlet.is_terminal else line) + b"\t"
        self._ends = (b"\n", b"\r") if outlet.is_watched else (b"\n",)  # A CR would overwrite the tag.
        self._write = write
        self._last = b"\n"

    def write(self, data: bytes) -> None:
        if len(data) > (step := _MOST_BYTES // len(self._tag) + 1):
            for start in range(0, len(data), step):
                self.write(data[start : start + step])
            return
        tag, last, self._last = self._tag, self._last, data[-1:]
        is_at_start = last in self._ends and last + data[:1] != b"\r\n"
        if len(self._ends) > 1:
            tagged = tag.join(data.splitlines(keepends=True))
        else:
            tagged = data[:-1].replace(b"\n", b"\n" + tag) + self._last
        self._write(tag + tagged if is_at_start else tagged)

    def finish(self) -> None:
        """Without a newline, the next run's tag would not start a line."""
        if self._last != b"\n":
            self._last = b"\n"
            self._write(b"\n")
