"""Changing the settings of a queue that is being served."""

from typing import Any

from teaqueue.protocol.typed import Typed


class Configure(Typed):
    """Gets Changes. With no server, they are for one that is about to take over."""

    _kind = "configure"
    settings: dict[str, Any]  # None stands for the default.


class Changes(Typed):
    changes: dict[str, Any]  # For each setting that now differs, its old and its new value.
