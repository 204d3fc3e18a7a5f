"""Reading what was kept of one attempt. What is not whole raises, and never looks empty or whole."""

import binascii
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from teaqueue.api.rows import for_python
from teaqueue.client.handlers import exact_json
from teaqueue.core.text import decode, encode
from teaqueue.errors import NotKept, Refused

_ADVICE = "To keep every value whole, work with results=FILE."


class Result(NamedTuple):
    """A row of a results file."""

    n: int
    line: str
    id: str | None
    result: Any  # A handler's value, or what a worker printed: text, or bytes if that was not UTF-8.


def _result_in(row: Mapping[str, Any]) -> Any:
    if row.get("lost"):
        raise NotKept(f"the result of {row.get('line', 'this line')!r:.80} was lost. Run it again with redo.")
    return binascii.a2b_base64(row["result"]) if row.get("encoding") == "base64" else row["result"]


def results_in(pieces: Iterator[bytes], only: tuple[str, str | None] | None = None) -> Iterator[Result]:
    unread = bytearray()
    for piece in pieces:
        unread += piece
        if b"\n" in piece:
            *rows, unread = unread.split(b"\n")
            for row in rows:
                try:
                    fields = for_python({"line": ""} | exact_json.loads(bytes(row)))
                except ValueError:
                    raise Refused(f"a row of the results is not JSON: {bytes(row)!r:.80}") from None
                if only is None or only == (fields["line"], fields.get("id")):
                    yield Result(fields["n"], fields["line"], fields.get("id"), _result_in(fields))


class Output:
    def __init__(
        self, details: Mapping[str, Any], find_row: Callable[[], Result | None] = lambda: None
    ) -> None:
        """From the details of a HistoryPage. `find_row` is for a result that they leave out, as too large."""
        self._details = details
        self._find_row = find_row

    def _refuse_if_dropped(self) -> None:
        if self._details.get("is_output_dropped"):
            raise NotKept(
                f"this output is gone: it has made way for newer ones, or its file was deleted. {_ADVICE}"
            )

    @property
    def _is_in_a_row(self) -> bool:
        details = self._details
        return details.get("value") is not None or bool(
            details.get("stdout_cut") and not details.get("stdout")
        )

    def _value_of_row(self) -> Any:
        if (value := self._details.get("value")) is not None:
            return _result_in(exact_json.loads(b'{"result":%b}' % encode(value)))
        if (row := self._find_row()) is None:
            raise NotKept("this result is too large to be sent. Read it on the server's host.")
        return row.result

    def _stdout(self) -> str:
        details = self._details
        self._refuse_if_dropped()
        if details.get("form") == "sketch":
            raise NotKept(
                f"the handler returned {details['stdout']}, which is not JSON, and so was not kept."
            )
        if cut := details.get("stdout_cut"):
            raise NotKept(f"the first {cut:,} bytes of this output were cut, since 1 MiB is kept. {_ADVICE}")
        return str(details.get("stdout") or "")

    def text(self) -> str:
        """A string as it is, and any other value as JSON."""
        if not self._is_in_a_row:
            stdout = self._stdout()
            return "" if (stdout, self._details.get("form")) == ('""', "json") else stdout
        if isinstance(value := self._value_of_row(), bytes | str):
            return decode(value) if isinstance(value, bytes) else value
        return "" if value is None else json.dumps(value, ensure_ascii=False)

    def value(self) -> Any:
        if self._is_in_a_row:
            return self._value_of_row()
        stdout = self._stdout()
        return json.loads(stdout) if self._details.get("form") == "json" else stdout or None

    def error(self) -> str:
        self._refuse_if_dropped()
        cut = self._details.get("stderr_cut")
        return (f"[{cut:,} bytes before this were cut]\n" if cut else "") + str(
            self._details.get("stderr") or ""
        )
