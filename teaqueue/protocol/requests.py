"""What a caller asks of the engine. Each names its reply, which is in replies.py."""

from typing import Any

from teaqueue.protocol.typed import Typed


class Choice(Typed):
    """Which lines a request is about: those that any of these picks."""

    _sent_only_if_set = ("aims",)
    exact: bool = False  # The body has keys, so the id must be the same too.
    ids: tuple[Any, ...] = ()  # Compared as text.
    match: str | None = None
    all: bool = False
    body: bytes = b""  # Texts, or keys.
    aims: tuple[Any, ...] | None = None  # From a ListPage, one for each key. Only those copies are chosen.


class Add(Typed):
    """Gets AddReply."""

    _kind = "add"
    body: bytes  # Lines as the file has them.
    front: bool = False
    unique: bool = False
    request_id: str | None = None  # A request that is sent again under this name is done only once.


class Restore(Typed):
    """Gets Count."""

    _kind = "restore"
    state: str
    body: bytes = b""


class Cancel(Typed):
    """Gets Count."""

    _kind = "cancel"
    _sent_only_if_set = ("request_id",)
    running: bool = False
    choice: Choice = Choice()
    request_id: str | None = None


class PutBack(Typed):
    """Gets Count."""

    _kind = "put_back"
    body: bytes  # The key of a cancelled line.
    request_id: str | None = None
    # From its note in a listing. Without it, the copy that was cancelled last is meant.
    row: int | None = None


class Retry(Typed):
    """Gets Count."""

    _kind = "retry"
    _sent_only_if_set = ("request_id", "only_failed", "reason")
    choice: Choice
    request_id: str | None = None
    only_failed: bool | None = None  # Not the lines that are waiting out a backoff.
    reason: str | None = None  # Only those in this group of a status's `reasons`.


class Redo(Typed):
    """Gets Count."""

    _kind = "redo"
    request_id: str | None = None
    choice: Choice = Choice()


class Front(Typed):
    """Gets Count."""

    _kind = "front"
    _sent_only_if_set = ("request_id",)
    choice: Choice
    request_id: str | None = None


class Tidy(Typed):
    """Gets Count."""

    _kind = "tidy"


class Pause(Typed):
    """Gets Ok."""

    _kind = "pause"


class Resume(Typed):
    """Gets Ok."""

    _kind = "resume"


class Stop(Typed):
    """Gets StopReply."""

    _kind = "stop"


class Wait(Typed):
    """Gets WaitReply: from a server when the queue is drained, and with no server at once."""

    _kind = "wait"


class GetStatus(Typed):
    """Gets Status, which is in status.py."""

    _kind = "status"
    # Those with which the caller chose the queue, for commands in the advice.
    flags: tuple[Any, ...] | None = None


class GetState(Typed):
    """Gets StateReply, about the line that one Add put in. The fields are those of its AddReply."""

    _kind = "state"
    body: bytes
    log_offset: int = 0
    hint: list[Any] | None = None


class ListLines(Typed):
    """Gets a ListPage, or Ok if there is none."""

    _kind = "list"
    _sent_only_if_set = ("aims", "explains", "reason", "digest")
    states: tuple[Any, ...] = ()  # None of them means all but done and cancelled.
    meta: dict[str, Any] = {}  # noqa: RUF012 (never changed)
    search: str | None = None
    offset: int = 0
    limit: int | None = None
    aims: bool | None = None  # Whether pages should have them.
    # Whether their notes should say where lines run, and why they wait or failed.
    explains: bool | None = None
    reason: str | None = None  # As for Retry.
    body: bytes = b""  # Only the copies of this key,
    digest: str | None = None  # or of the key that starts so and has this digest.


class More(Typed):
    """Gets the next page, or Ok after the last."""

    _kind = "more"


class Subscribe(Typed):
    """Gets SubscribeReply, and then every Event."""

    _kind = "events"
