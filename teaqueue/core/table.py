"""Reading a file as a table: which rows are not data, and what is wrong with it."""

from collections import Counter

from teaqueue.core.columns import Header, Rules, first_open_row
from teaqueue.core.header import Found, cells_of, declared_separator, find_header
from teaqueue.core.text import encode, printable
from teaqueue.errors import Refused


class Table:
    def __init__(self, name: str, rules: Rules) -> None:
        self.found: Found | None = None  # Its `at` is a position in the file.
        self.separator = rules.separator
        self._name = name
        self._rules = rules

    def other_rows(self, texts: list[bytes], start: int) -> list[int]:
        """The indexes of those that are not data, among the next lines of the file. Refuses a faulty table."""
        indexes: list[int] = []
        if self._rules.has_header and not self.found:
            indexes += range(self._take_header(texts, start))
        if self.separator:
            self._refuse_open_quote(texts, self.separator, start)
            indexes += _empty_rows(texts, self.separator)
        if self.found:
            self._refuse_moved_header(texts, self.found, start)
            if len(self.found.header.names) > 1:  # As `cat a.csv b.csv` repeats it.
                indexes += _rows_like(texts, self.found.header)
        return indexes

    def _take_header(self, texts: list[bytes], start: int) -> int:
        """Returns how many of these lines are the header or above it."""
        top = next((index for index, text in enumerate(texts) if text.strip()), 0)
        if declared := declared_separator(texts[top]):
            self.separator, top = self.separator or declared, top + 1
        if not (found := find_header(texts[top:], self.separator, self._rules.known)):
            return len(texts)
        self._refuse_open_quote(texts, found.header.separator, start)  # It would explain any other fault.
        self.found = found._replace(at=start + top + found.at)
        self.separator = found.header.separator
        self._check_header(self.found)
        return top + found.at + 1

    def _check_header(self, found: Found) -> None:
        names, where = found.header.names, f"the header of {self._name}, on line {found.at + 1},"
        if self._rules.is_fixed and found.header != self._rules.known:
            raise Refused(
                f"{where} is not the one that clients were told. Put that back, or stop and start again."
            )
        if twice := next((name for name, count in Counter(names).items() if name and count > 1), None):
            raise Refused(f"{where} has two columns named '{printable(twice, 60)}'. Rename one.")
        if found.misfits > 1 and not found.fitting:
            raise Refused(
                f"{where} has {len(names)} fields, and the rows below it do not. "
                "Name every column, remove what is above the real header, or name the separator with --colsep."
            )

    def _refuse_moved_header(self, texts: list[bytes], found: Found, start: int) -> None:
        if (known := self._rules.known) and known != found.header:
            for index in _rows_like(texts, known):
                if not (self._rules.allows_new_header and start + index == found.at + 1):
                    raise Refused(
                        f"the header of {self._name} is now on line {start + index + 1}, as after a sort. Move it "
                        "back to the top. If you have put the real header right above it, add --resume."
                    )

    def _refuse_open_quote(self, texts: list[bytes], separator: str, start: int) -> None:
        if (index := first_open_row(texts, separator, bool(self.found and self.found.is_spaced))) is not None:
            raise Refused(
                f"{self._name} line {start + index + 1} has a newline inside a field, or a quote that is not "
                "closed. A row must be one line: remove the newline, or close the quote."
            )


def _empty_rows(texts: list[bytes], separator: str) -> list[int]:
    filling = encode(separator) + b' \t"'
    bare = (index for index, text in enumerate(texts) if not text.lstrip(filling))
    return [index for index in bare if not any(cells_of(texts[index], separator))]


def _rows_like(texts: list[bytes], header: Header) -> list[int]:
    sign = encode(max(header.names, key=len).partition('"')[0])  # Splitting every row would be slow.
    near = (index for index, text in enumerate(texts) if sign in text)
    return [index for index in near if cells_of(texts[index], header.separator) == header.names]
