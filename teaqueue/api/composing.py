"""From what callers add to the lines that the engine takes."""

import io
import itertools
import json
import os
import time
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, TypedDict

from teaqueue.core.joined import Joined, join_lines
from teaqueue.core.lines import MAX_LINE_BYTES, compose, is_plain, option_suffix
from teaqueue.core.text import encode
from teaqueue.core.values import format_time, parse_duration, parse_time
from teaqueue.errors import Refused
from teaqueue.protocol.frames import Message, check_size
from teaqueue.protocol.requests import Add

Payload = str | bytes | os.PathLike[str] | Mapping[str, Any] | list[Any] | tuple[Any, ...]
Duration = float | str | timedelta
_BATCH_LINES = 4096


class LineOptions(TypedDict, total=False):
    priority: int | None
    delay: Duration | None
    at: datetime | str | None
    id: str | None
    timeout: Duration | None
    retries: int | None
    cron: str | None
    hold: bool
    meta: Mapping[str, object] | None


def seconds_of(duration: Duration) -> float:
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    return parse_duration(f"{duration:f}" if isinstance(duration, float) else str(duration))


def bytes_of(payload: Payload) -> bytes:
    try:
        if isinstance(payload, str | bytes | os.PathLike):
            return os.fsencode(payload)
        if isinstance(payload, Mapping | list | tuple):
            return encode(json.dumps(payload, ensure_ascii=False, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused(f"that cannot be written as a line: {error}.") from None
    raise Refused(f"a line is text, a path, a dict or a list, not {type(payload).__name__}.")


def suffix_of(options: Mapping[str, Any]) -> bytes:
    if unknown := options.keys() - LineOptions.__annotations__.keys():
        raise Refused(f"{min(unknown)!r} is not an option. Use {', '.join(LineOptions.__annotations__)}.")
    values = {name: value for name, value in options.items() if value is not None}
    if not isinstance(values.get("meta", {}), Mapping) or not isinstance(values.get("hold", False), bool):
        raise Refused("meta must be a mapping of names to values, and hold must be true or false.")
    for name, value in values.items():
        if name not in ("meta", "hold") and isinstance(value, bool | Mapping | list):
            raise Refused(f"{name} cannot be {value!r:.40}. Give it a number or text.")
    if "delay" in values:
        if "at" in values:
            raise Refused("give a delay or a time, not both.")
        values["at"] = format_time(time.time() + seconds_of(values.pop("delay")))
    elif "at" in values:
        values["at"] = format_time(parse_time(str(values["at"])))  # Local here, whatever the server's zone.
    if "timeout" in values:
        values["timeout"] = seconds_of(values["timeout"])
    if "meta" in values:
        values["meta"] = {
            str(k): v if isinstance(v, str) else json.dumps(v, default=str)
            for k, v in values["meta"].items()
            if v is not None
        }
    return option_suffix(values)


def compose_all(payloads: Iterable[Payload], options: Mapping[str, Any]) -> bytes:
    """The lines, joined. A bad one is named by its position."""
    if isinstance(payloads, str | bytes | Mapping):
        raise Refused("add_many takes a list of lines. For one line, use add.")
    suffix, rest, body, count = suffix_of(options), iter(payloads), io.BytesIO(), 0
    while batch := list(itertools.islice(rest, _BATCH_LINES)):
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
        count += len(batch)
        check_size(body.tell())
    return body.getvalue()


def _join_if_plain(texts: list[Any], longest: int) -> bytes | None:
    """None unless all are text that needs no care. Checking in bulk is many times quicker than one by one."""
    kinds = set(map(type, texts))
    if kinds != {str} and kinds != {bytes}:
        return None
    try:
        data = os.fsencode("\n".join([*texts, ""])) if str in kinds else join_lines(texts)
    except UnicodeError:
        return None
    has_risk = any(sign in data for sign in (b"\0", b"\r")) or len(data) > longest
    return data if not has_risk and is_plain(data) and len(Joined(data)) == len(texts) else None


def new_request_id() -> str:
    return os.urandom(8).hex()


def add_request(body: bytes, front: bool, unique: bool) -> Message:
    return Add(body, front, unique, new_request_id()).frame()
