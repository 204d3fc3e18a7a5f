"""What the journal holds: records, and the notes in which the engine keeps its intents and facts."""

from collections.abc import Sequence
from typing import (
    Any,
    Generic,
    NamedTuple,
    NotRequired,
    TypedDict,
    TypeVar,
    get_args,
    get_origin,
    is_typeddict,
)

from teaqueue.core.lines import keys_of

Value = TypeVar("Value")


class Record(NamedTuple):
    """One call of a method of the ledger, as it is stored."""

    kind: str
    fields: dict[str, Any]
    lines: Sequence[bytes] = ()


GROUP = "group"  # The kind of a record that makes the next `count` records apply all together or not at all.


def is_routine(record: Record) -> bool:
    """Whether a power cut that takes this record, and spares a line that was appended after it, can lose no line.

    One that says a line was deleted is not: without it, that line's past run would count for the new one.
    """
    kind, fields, _ = record
    if kind == "note":
        return fields["name"] in (APPEND.name, FILE_STAMP.name)
    if kind == "log_end":
        return "logged" in fields  # By us.
    if kind == "done":
        return not fields.get("spent")
    return kind in (GROUP, "requests", "lease", "rows", "results_end")


class Place(NamedTuple):
    """A place in a file, with a digest of what comes just before it, to tell if it is still that file."""

    offset: int = 0
    digest: str = ""
    entries: int | None = 0  # None until somebody needs them counted.

    @classmethod
    def read(cls, values: Sequence[Any]) -> "Place":
        offset, digest, entries = values
        if not 0 <= offset < 1 << 62:
            raise ValueError("not an offset")
        return cls(int(offset), str(digest), None if entries is None else int(entries))


# An effect is a record, as kind and fields, that waits inside an intent. It applies if and when the intended
# change to the queue file is made, so that a crash cannot separate the two. The stored field is "sequel".
Effect = tuple[str, dict[str, Any]]
Effects = Sequence[Effect]


def remembering_requests(ids: list[str]) -> Effect:
    return "requests", {"ids": ids}


def rewriting() -> Effect:
    return "rewritten", {}


def overtaking_editor() -> Effect:
    """The change in the STAGED note has been made."""
    return "overtake", {}


def forgetting_changes() -> Effect:
    return "caught_up", {}


def undeferring(count: int) -> Effect:
    return "undefer", {"count": count}


class Addition(NamedTuple):
    """Lines to put into the queue file, and how."""

    lines: Sequence[bytes]
    front: bool = False
    unique: bool = False
    at: float = 0.0  # When it was deferred.
    as_is: bool = False  # They are being put back, so they replace no line and keep their ids.


class Change(NamedTuple):
    """What one rewrite or append did to a file that an editor had open."""

    removed: Sequence[bytes] = ()  # Keys.
    twins: Sequence[bytes] = ()  # The copies that it left alone, of the keys that it removed or added.
    added: Sequence[bytes] = ()  # Whole lines.

    def touched(self) -> set[bytes]:
        return {*self.removed, *keys_of(list(self.added))}

    def flat(self) -> tuple[list[bytes], list[int]]:
        """As the lines of a record, and where its parts end."""
        return [*self.removed, *self.twins, *self.added], [
            len(self.removed),
            len(self.removed) + len(self.twins),
        ]

    @classmethod
    def read(cls, lines: Sequence[bytes], ends: Sequence[int]) -> "Change":
        return cls(lines[: ends[0]], lines[ends[0] : ends[1]], lines[ends[1] :])


NOTES: dict[str, "Note[Any]"] = {}


class Note(Generic[Value]):
    """The name under which the ledger keeps one JSON value of this type."""

    def __init__(self, name: str) -> None:
        self.name = name
        NOTES[name] = self

    def admits(self, value: object) -> bool:
        """Judged by the outermost type, and a record's keys."""
        declared = get_args(self.__orig_class__)[0]  # type: ignore[attr-defined]
        if is_typeddict(declared):
            return isinstance(value, dict) and declared.__required_keys__ <= value.keys()
        return isinstance(value, (int, float) if declared is float else get_origin(declared) or declared)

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
    new_size: NotRequired[int]
    checkpoint: Sequence[Any]  # The Place that goes with the new file.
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


class LogFile(TypedDict):
    """What is needed to tell an append to done.txt from another file in its place."""

    inode: int | None  # None where inode numbers prove nothing.
    is_gone: bool
    head: Sequence[Any] | None  # A Place near the start, once the file is long enough to need one.
    former: list[list[Sequence[Any]]]  # The head and the end of each log that went away.


class ResultsFile(TypedDict):
    name: str
    is_kept: bool  # False once all is done. The name stays, for `teaqueue results`.


class Rows(NamedTuple):
    """Rows for the results file. With `upload`, it is one row whose value is in that file of the state folder."""

    data: bytes
    upload: str = ""
    upload_size: int = 0


class InForce(TypedDict):
    settings: dict[str, Any]  # Those that are not the default.
    has_others: bool  # Clients in other processes than the server's.
    ended_at: float | None


class SwappedOut(TypedDict):
    """A version of the queue file that another has displaced. The note's lines are its finished and running keys."""

    size: int
    digest: str
    finished: int  # How many of the lines.
    log_offset: int  # Those that were running are logged after this, if they succeed.


APPEND = Note[AppendIntent]("append")
BARE_APPENDS = Note[bool]("bare")  # There may have been an append whose intent was not synced.
REWRITE = Note[RewriteIntent]("rewrite")
WATCHED = Note[dict[str, Watch]]("retired")  # By the file's name, oldest first.
IDENTITY = Note[Identity]("queue")
LOG_NAME = Note[str]("done")
OTHER_LOGS = Note[dict[str, Sequence[Any]]]("logs")  # By name, the checkpoint of each log used before.
RESULTS = Note[ResultsFile]("results")
SETTINGS = Note[dict[str, bool]]("settings")
IN_FORCE = Note[InForce]("force")
KEPT_SETTINGS = Note[dict[str, Any]]("kept")  # Those that hold for later servers too.
HEADER = Note[list[str]]("header")  # A table's separator, and then its names.
FINISHERS = Note[dict[str, str]]("finishers")  # For each log of a table, the command whose rows it has.
SERVED = Note[bool]("served")
PAUSED = Note[bool]("paused")
LOG_FILE = Note[LogFile]("log")
STAGED = Note[list[int]]("staged")  # A Change that is about to be made, in its flat form.
SEEN = Note[str]("seen")  # The name of our copy of the queue file as it was last seen.
FILE_STAMP = Note[list[int]]("stamp")  # The queue file's inode, size and time, to know it under another name.
OWN_END = Note[Sequence[Any]]("own")  # A Place at the end of the queue file as we created it.
OWN_VERSION = Note[list[int]]("left")  # Its size and time after our latest write.
SWAPPED_OUT = Note[SwappedOut]("swapped")
# A save of the old buffer in place would look like an append. True if such an append is more likely that save.
TAIL_IS_CUT = Note[bool]("tail")
HAS_FIRST = Note[bool]("first")  # first.txt is from after the queue was last empty.
NEXT_START = Note[float]("paced")  # Under --rate: when a server that takes over may start a line.
LATEST_TIME = Note[float]("time")  # The latest time on which a retry or a firing is based.
