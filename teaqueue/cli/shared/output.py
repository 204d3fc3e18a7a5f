"""Data goes to stdout, and messages to stderr."""

import contextlib
import json
import os
import time
from collections.abc import Iterable, Sequence

from teaqueue.core.text import encode, printable
from teaqueue.errors import Level, Say
from teaqueue.storage.disk import write_all

_LEVELS: tuple[Level, ...] = ("detail", "info", "warning", "alert")


def write(data: bytes, descriptor: int = 1) -> bool:
    """False if the reader has gone, as `head` does. That is no failure, and must not hide one either."""
    try:
        write_all(descriptor, data)
    except BrokenPipeError:
        return False
    return True


def write_text(rows: Iterable[str]) -> bool:
    """Rows that may hold users' text. A terminal gets control characters spelled out, and a pipe the bytes."""
    return write(encode("".join(f"{row}\n" for row in (map(printable, rows) if os.isatty(1) else rows))))


def write_json(objects: Iterable[object]) -> bool:
    """All ASCII. A byte that is not UTF-8 becomes an escape from \\udc80 to \\udcff, as in os.fsdecode."""
    return write("".join([json.dumps(item) + "\n" for item in objects]).encode())


def write_table(rows: Sequence[Sequence[str]], numeric: range = range(0)) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    write_text(
        "  ".join(
            cell.rjust(width) if column in numeric else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def tell(text: str, lead: str = "teaqueue: ") -> None:
    with contextlib.suppress(OSError):  # The terminal may have gone, which must not stop a rewrite.
        write(f"{lead}{printable(text)}\n".encode(), 2)


def show_alerts(level: Level, text: str) -> None:
    if level == "alert":
        tell(text)


def messenger(quiet: bool = False, verbose: bool = False) -> Say:
    """For commands that keep running. In a log each message has its time."""
    shown = _LEVELS[2 if quiet else 0 if verbose else 1 :]
    is_terminal = os.isatty(2)

    def say(level: Level, text: str) -> None:
        if level in shown:
            tell(text, "teaqueue: " if is_terminal else time.strftime("%Y-%m-%d %H:%M:%S teaqueue: "))

    return say
