"""The progress bar."""

import contextlib
import sys
import warnings
from typing import Any


def _is_watched() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    with contextlib.suppress(AttributeError, ValueError):  # stderr may be None, or closed.
        return hasattr(shell, "kernel") or sys.stderr.isatty()
    return False


class Bar:
    def __init__(self, is_wanted: bool | None, name: str, total: int, kept: int) -> None:
        self._bar: Any = None
        self._failed = 0
        if _is_watched() if is_wanted is None else is_wanted:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "IProgress not found")  # Then it draws the bar in text.
                from tqdm.auto import tqdm

            # With `initial`, the results of earlier calls do not count toward the rate.
            self._bar = tqdm(desc=name, total=total, initial=kept, miniters=0, smoothing=0.05)

    def show(self, done: int, failed: int) -> None:
        if self._bar is not None:
            if failed != self._failed:
                self._failed = failed
                self._bar.set_postfix_str(f"{failed:,} failed" if failed else "", refresh=False)
            self._bar.update(done + failed - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
