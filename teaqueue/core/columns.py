"""How a queue's lines split into fields. The server knows it, and tells every client in its hello."""

from teaqueue.core.fields import Fields
from teaqueue.core.text import decode, encode
from teaqueue.core.values import plural

_QUOTE = b'"'


class BadRow(Exception):
    """Why a line is no row of its table, as a clause that starts with `it`."""


class Layout(Fields):
    separator: str | None = None  # One character. With None, the whole line is the only field.
    names: tuple[str, ...] = ()  # From the header, as it spells them. A column may have the name "".
    width: int | None = None  # The fields of every row, where a header or `:::` has settled that.
    comments: bool = False  # The server skips lines that start with `#`.
    appends: bool = False  # From `:::`: a command with no placeholder gets the fields as further arguments.

    @property
    def has_columns(self) -> bool:
        """Whether {1} means anything."""
        return self.separator is not None or self.width is not None

    def index_of(self, name: str) -> int | None:
        """The column with this name, counted from 0. Letter case matters only between names that differ in it."""
        if name in self.names:
            return self.names.index(name)
        folded = [each.casefold() for each in self.names]
        return folded.index(name.casefold()) if name.casefold() in folded else None

    def split(self, text: bytes) -> list[bytes]:
        """The fields of a line's text, which has no options. Raises BadRow."""
        fields = [text] if self.separator is None else split_row(text, self.separator)
        if self.width is not None and len(fields) != self.width:
            raise BadRow(f"it has {plural(len(fields), 'field')}, and the table has {self.width}")
        return fields


PLAIN = Layout()


def split_row(text: bytes, separator: str) -> list[bytes]:
    """Quoting is CSV's. Raises BadRow."""
    if _QUOTE not in text:
        return text.split(encode(separator))
    import csv

    if len(text) > csv.field_size_limit():
        csv.field_size_limit(len(text))
    try:
        return [encode(field) for field in next(csv.reader([decode(text)], delimiter=separator, strict=True))]
    except csv.Error:
        raise BadRow(
            'it has a quoted field that does not end at its quote. Write a " inside one as ""'
        ) from None
