"""How clients keep two lines from writing one file under --out. docs/protocol.md is the reference."""

from teaqueue.protocol.typed import Typed


class Claim(Typed):
    """Gets Claimed. It is safe to repeat."""

    _kind = "claim"
    file: str
    line: str
    id: str | None = None
    exists: bool = False  # The file is there already.


class Claimed(Typed):
    _kind = "claimed"
    earlier: str | None = None  # The start of another line that has this file. With None, the claim holds.
