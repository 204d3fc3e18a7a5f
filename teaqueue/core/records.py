"""What the journal holds: records, and the notes in which the engine keeps its intents and facts."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, NotRequired, TypedDict, TypeVar

Value = TypeVar("Value")


class Record(NamedTuple):
    """One call of a method of the ledger, as it is stored."""

    kind: str
    fields: dict[str, Any]
    lines: Sequence[bytes] = ()


class LogPlace(NamedTuple):
    """A place in done.txt, with a digest of what comes just before it, to tell if it is still that file."""

    offset: int = 0
    digest: str = ""
    entries: int | None = 0  # None until somebody needs them counted.

    @classmethod
    def read(cls, values: Sequence[Any]) -> "LogPlace":
        offset, digest, entries = values
        if not 0 <= offset < 1 << 62:
            raise ValueError("not an offset")
        return cls(int(offset), str(digest), None if entries is None else int(entries))


# An effect is a record, as kind and fields, that waits inside an intent. It applies if and when the intended
# change to the queue file is made, so that a crash cannot separate the two.
Effect = tuple[str, dict[str, Any]]
Effects = Sequence[Effect]


def remembering_requests(ids: list[str]) -> Effect:
    return "requests", {"ids": ids}


class Note(Generic[Value]):
    """The name under which the ledger keeps one JSON value of this type."""

    def __init__(self, name: str) -> None:
        self.name = name

    def becoming(self, value: Value | None) -> Effect:
        return "note", {"name": self.name, "value": value}


class AppendIntent(TypedDict):
    """The note's lines are about to be appended to the queue file."""

    at: int  # The offset at which they are to start.
    sequel: Effects
    light: NotRequired[bool]  # The intent may outlast the append. See Appender.append.


class RewriteIntent(TypedDict):
    """A new file, complete and synced, is about to take the place of the queue file."""

    name: str
    new_digest: str
    old_digest: str
    old_size: int
    checkpoint: Sequence[Any]  # The LogPlace that goes with the new file.
    sequel: Effects


class Watch(TypedDict):
    """How much of a replaced queue file has been carried over."""

    offset: int
    digest: str  # Of what comes just before the offset.
    at: float  # When the file was replaced.


class Identity(TypedDict):
    """Which queue this is, and where its state folder was last seen, to tell a move from a copy."""

    id: str
    path: str
    inode: int | None


APPEND = Note[AppendIntent]("append")
REWRITE = Note[RewriteIntent]("rewrite")
WATCHED = Note[dict[str, Watch]]("retired")  # By the file's name, oldest first.
IDENTITY = Note[Identity]("queue")
LOG_NAME = Note[str]("done")
SETTINGS = Note[dict[str, bool]]("settings")
SERVED = Note[bool]("served")
PAUSED = Note[bool]("paused")
