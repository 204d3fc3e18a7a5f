"""Changing how many lines running clients take."""

from teaqueue.protocol.typed import Typed


class ChangeSlots(Typed):
    """Gets Count: of the clients that were told."""

    _kind = "jobs"
    count: int  # 0 is one for each of a client's cores.
    client: str | None = None  # A host, or one client's id. None for all.
