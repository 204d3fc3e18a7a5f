"""From the bytes on stdin to the texts of lines."""

from teaqueue.core.lines import filled_lines
from teaqueue.core.text import check_encoding, printable
from teaqueue.errors import HasNul, Refused


def check_input(data: bytes, is_start: bool) -> None:
    """Refuse what is not lines of text. `data` ends after a newline, or where the input does."""
    try:
        check_encoding(data, None, is_start)
    except HasNul:
        raise Refused(
            "the input has NUL bytes. If they end its items, as after find -print0, add -0."
        ) from None


def line_too_long() -> Refused:
    return Refused("the input has a line of over 16 MiB. Put the data in a file and list its name.")


def texts_in(data: bytes, is_null_separated: bool) -> list[bytes]:
    """Of whole items. Empty ones are left out."""
    if not is_null_separated:
        return filled_lines(data)
    items = list(filter(None, data.split(b"\0")))
    if b"\n" in data or any(map(bytes.isspace, items)):
        item = next(item for item in items if b"\n" in item or item.isspace())
        raise Refused(
            f"the item '{printable(item, 80)}' {'is blank' if item.isspace() else 'has a newline'}, so it "
            "cannot be a line of a queue. Rename it or leave it out. If newlines end the items, leave out -0."
        )
    return items
