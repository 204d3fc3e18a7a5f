"""Without --header, {name} is text: a table's rows would all run the same command, and be taken out of it."""

from collections.abc import Sequence

from teaqueue.core.columns import Layout
from teaqueue.core.header import declared_separator, find_header
from teaqueue.core.lines import BOM
from teaqueue.core.text import printable
from teaqueue.errors import Refused


def column_among(names: Sequence[str], lines: Sequence[bytes], separator: str | None) -> str | None:
    """The first of these names that the top of a list would give to a column."""
    rows = [line.removeprefix(BOM).removesuffix(b"\r") for line in lines]
    if rows and (declared := declared_separator(rows[0])):
        rows, separator = rows[1:], declared
    found = find_header(rows, separator, None)
    layout = Layout(names=found.header.names if found else ())
    return next((name for name in names if layout.index_of(name) is not None), None)


def missing_header(column: str) -> Refused:
    return Refused(
        f"{{{printable(column, 80)}}} is a name in the list's first row, but without --header it is only text. "
        "Add --header, or --no-header if that row is work."
    )
