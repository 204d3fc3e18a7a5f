"""Getting a handler and its setup into another process.

By name where that works, so that its module runs there as it did here. Otherwise whole, with cloudpickle:
a lambda, a closure, or a function of a notebook or of a script with no main guard.
"""

import contextlib
import pickle
import re
import sys
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from teaqueue.client.handlers.calling import Handler, Setup
from teaqueue.errors import Refused

_is_importing_main = False


class Parcel(NamedTuple):
    pickled: bytes
    main: dict[str, Any]  # How multiprocessing is to import the program's main module first, if at all.

    def open(self) -> tuple[Handler, Setup | None]:
        global _is_importing_main
        if self.main:
            from multiprocessing.spawn import prepare

            _is_importing_main = True
            try:
                prepare(self.main)
            finally:
                _is_importing_main = False
        handler, setup = pickle.loads(self.pickled)
        return handler, setup


def refuse_while_importing_main() -> None:
    """Or each handler process would start more of them."""
    if _is_importing_main:
        raise Refused('with processes=True, start the work under `if __name__ == "__main__":`.')


def _guarded_main() -> dict[str, Any]:
    """Empty unless the program can be imported without running again."""
    main = sys.modules["__main__"]
    with contextlib.suppress(OSError, AttributeError, TypeError), open(main.__file__, "rb") as source:  # type: ignore[arg-type]
        if re.search(rb"""^if\b.*['"]__main__['"]""", source.read(), re.MULTILINE):
            name = main.__spec__ and main.__spec__.name
            return {"init_main_from_name": name} if name else {"init_main_from_path": main.__file__}
    return {}


class Parcels:
    """The ways to send one handler, the best first."""

    def __init__(self, handler: Handler, setup: Setup | None) -> None:
        self._contents = (handler, setup)
        self._lock = threading.Lock()
        self._by_name: Parcel | None = None
        self._whole: Parcel | None = None
        with contextlib.suppress(Exception):  # Pickling runs the objects' own code.
            parcel = Parcel(pickle.dumps(self._contents), _guarded_main())
            self._by_name = parcel if parcel.main or b"__main__" not in parcel.pickled else None
        if self._by_name is None:
            self._pack_whole()

    def __iter__(self) -> Iterator[Parcel]:
        if self._by_name:
            yield self._by_name
        yield self._pack_whole()

    def _pack_whole(self) -> Parcel:
        import cloudpickle

        with self._lock:
            try:
                self._whole = self._whole or Parcel(cloudpickle.dumps(self._contents), {})
            except Exception as error:
                raise Refused(
                    f"the handler cannot be sent to a process: {error}. Make that in `setup`, or define the "
                    "handler at the top level of a module, or of a script with a main guard."
                ) from None
            return self._whole
