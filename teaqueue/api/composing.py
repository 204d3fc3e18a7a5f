"""From what callers add to the lines that the engine takes."""

from __future__ import annotations

import io
import itertools
import json
import os
import time
from collections.abc import Iterable, Mapping
from typing import Any

from teaqueue.core.declaring import Option
from teaqueue.core.joined import Joined, join_lines
from teaqueue.core.kinds import DURATION, SWITCH, Duration
from teaqueue.core.lines import MARKER, MAX_LINE_BYTES, compose, is_plain, option_suffix
from teaqueue.core.options import LineOptions
from teaqueue.core.text import encode
from teaqueue.core.values import format_time
from teaqueue.errors import Refused
from teaqueue.protocol.frames import Message, check_size
from teaqueue.protocol.requests import Add

Payload = str | bytes | os.PathLike[str] | Mapping[str, Any] | list[Any] | tuple[Any, ...]
_BATCH_LINES = 4096
# Long lines come in smaller batches, so that a generator of them is refused before it fills the memory.
_FEWEST_IN_BATCH = 8
_BATCH_BYTES = 4 * 1024 * 1024
_as_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


class NewLineOptions(LineOptions):
    """What a line can be given as it is added."""

    delay: Option[Duration, float | None] = Option(DURATION, None, "Not before this long from now.")


class AddOptions(NewLineOptions):
    """The flags of `teaqueue add`, and the keywords of `Queue.add`."""

    front: Option[bool, bool] = Option(SWITCH, False, "At the top of the file.")
    unique: Option[bool, bool] = Option(SWITCH, False, "Skip lines that are in the queue or in done.txt.")


def bytes_of(payload: Payload) -> bytes:
    try:
        if isinstance(payload, str | bytes | os.PathLike):
            return os.fsencode(payload)
        if isinstance(payload, Mapping | list | tuple):
            return encode(_as_json(payload))
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused(f"that cannot be written as a line: {error}.") from None
    raise Refused(f"a line is text, a path, a dict or a list, not {type(payload).__name__}.")


def suffix_of(options: Mapping[str, Any]) -> bytes:
    if not options:
        return b""
    values = NewLineOptions.read_each(options)
    if "delay" in values:
        if "at" in values:
            raise Refused("give a delay or a time, not both.")
        values["at"] = time.time() + values.pop("delay")
    if "at" in values:
        values["at"] = format_time(values["at"])  # With our offset, since the server may be in another zone.
    return option_suffix(values)


def compose_all(payloads: Iterable[Payload], options: Mapping[str, Any]) -> bytes:
    """The lines, joined. A bad one is named by its position."""
    if isinstance(payloads, str | bytes | Mapping):
        raise Refused("add_many takes a list of lines. For one line, use add.")
    suffix, rest, body, count = suffix_of(options), iter(payloads), io.BytesIO(), 0
    size = _FEWEST_IN_BATCH
    while batch := list(itertools.islice(rest, size)):
        is_alone = count + len(batch) == 1
        if options.get("id") is not None and not is_alone:
            raise Refused("an id names one line. Add them one at a time, each with its own.")
        if data := _join_if_plain(batch, MAX_LINE_BYTES - len(suffix)):
            body.write(data.replace(b"\n", suffix + b"\n") if suffix else data)
        else:
            for number, payload in enumerate(batch, count + 1):
                try:
                    body.write(compose(bytes_of(payload), suffix) + b"\n")
                except Refused as error:
                    raise (
                        error if is_alone else Refused(f"item {number}: {error} Nothing was added.")
                    ) from None
                check_size(body.tell())
        count += len(batch)
        check_size(body.tell())
        size = max(_FEWEST_IN_BATCH, min(_BATCH_LINES, count * _BATCH_BYTES // body.tell()))
    return body.getvalue()


def _join_if_plain(texts: list[Any], longest: int) -> bytes | None:
    """None unless all are text that needs no care. Checking in bulk is many times quicker than one by one."""
    kinds = set(map(type, texts))
    if (kinds != {str} and kinds != {bytes}) or len(texts[-1]) * len(texts) > longest:
        return None
    try:
        data = os.fsencode("\n".join([*texts, ""])) if str in kinds else join_lines(texts)
    except UnicodeError:
        return None
    has_risk = any(sign in data for sign in (b"\0", b"\r")) or len(data) > longest
    return data if not has_risk and is_plain(data) and len(Joined(data)) == len(texts) else None


def new_request_id() -> str:
    return os.urandom(10).hex()


def add_request(body: bytes, front: bool, unique: bool, request_id: str | None = None) -> Message:
    if not type(front) is type(unique) is bool:
        switches = AddOptions(front=front, unique=unique)
        front, unique = switches.front, switches.unique
    return Add(body, front, unique, request_id or new_request_id()).frame()


def request_for_one(payload: Payload, front: bool, unique: bool, options: Mapping[str, Any]) -> Message:
    """A dict or a list is a job, and an equal one is another job, so it gets an id of its own.

    That is the name of the request, from which the engine knows that no line has it yet.
    """
    name, suffix = new_request_id(), suffix_of(options)
    # A cron line with no id is known by its text and schedule, so that adding it again changes nothing.
    if (
        isinstance(payload, Mapping | list | tuple)
        and not (unique or options.get("cron"))
        and options.get("id") is None
    ):
        suffix = b"%b id=%b%b" % (MARKER, name.encode(), suffix.removeprefix(MARKER))
    return add_request(compose(bytes_of(payload), suffix) + b"\n", front, unique, name)
