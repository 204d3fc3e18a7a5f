"""How clients keep two lines from writing one file under --out. docs/protocol.md is the reference."""

from teaqueue.protocol.typed import Typed

OWN_FILE = "own"
INPUT = "input"


class Claim(Typed):
    """Gets Claimed. It is safe to repeat."""

    _kind = "claim"
    file: str  # Relative if it is below the client's folder.
    path: str  # In full.
    line: str
    id: str | None = None
    exists: bool = False  # The file is there already.


class Claimed(Typed):
    _kind = "claimed"
    earlier: str | None = None  # The start of another line that has this file. With neither, the claim holds.
    use: str | None = None  # What else the file is, if that is why it does not: OWN_FILE or INPUT.
