"""The last rows of the terminal, kept for the progress bar.

They are put outside the scrolling region, as apt does. So workers can write straight to the terminal, from
any process, and neither they nor the bar ever overwrite each other.
"""

import contextlib
import os

from rich.console import Console, RenderableType

from teaqueue.cli.shared.output import write

_SAVE, _RESTORE, _DOWN = "\x1b7", "\x1b8", "\x1bD"
_FEWEST_ROWS = 6


class Footer:
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False)
        self._layout: tuple[os.terminal_size, int] | None = None  # The terminal's size, and our rows.

    def show(self, view: RenderableType) -> None:
        size = os.get_terminal_size(2)
        if size.lines < _FEWEST_ROWS or not size.columns:
            return self.close()
        self._console.size = (size.columns - 1, size.lines)  # Writing in the last column can wrap.
        with self._console.capture() as captured:
            self._console.print(view)
        rows = captured.get().splitlines()[: size.lines // 3]
        # Keep the most rows that we have had. Giving some back would make the workers' output jump about.
        height = max(len(rows), self._layout[1] if self._layout and self._layout[0] == size else 0)
        top, text = size.lines - height, ""
        if self._layout != (size, height):
            text = f"{self._release()}{_DOWN * height}\x1b[{height}A{_SAVE}\x1b[1;{top}r{_RESTORE}"
            self._layout = (size, height)
        rows += [""] * (height - len(rows))
        drawn = "".join(f"\x1b[{top + number};1H\x1b[2K{row}" for number, row in enumerate(rows, 1))
        write(f"{text}{_SAVE}\x1b[0m{drawn}{_RESTORE}".encode(self._console.encoding, "replace"), 2)

    def _release(self) -> str:
        return f"{_SAVE}\x1b[r{_RESTORE}\x1b[J" if self._layout else ""

    def close(self) -> None:
        with contextlib.suppress(OSError):
            write(self._release().encode(), 2)
        self._layout = None
