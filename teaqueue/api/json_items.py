"""Lines from JSON: an array, or JSON Lines."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from teaqueue.api.composing import bytes_of, suffix_of
from teaqueue.core.lines import compose
from teaqueue.core.text import encode
from teaqueue.errors import Refused
from teaqueue.protocol.frames import check_size

_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_ONLY_REPORTED = ("state", "queue", "due", "problem")  # So that `list --json` can be fed back in.


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"an object has {name!r:.80} twice")
    return fields


def read_values(data: bytes, name: str) -> Iterator[Any]:
    """One at a time, since a million objects take ten times the memory of their lines."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    try:
        text = data.decode(json.detect_encoding(data))
        first = start = _NOT_SPACE.search(text)
        while start:
            value, offset = decoder.raw_decode(text, start.start())
            is_first, start = start is first, _NOT_SPACE.search(text, offset)
            if is_first and not start and isinstance(value, list):
                yield from value
            else:
                yield value
    except UnicodeDecodeError as error:
        raise Refused(f"{name} is not UTF-8 (byte {error.start + 1}). Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise Refused(
            f"{name} is not a JSON array or JSON Lines: {error}. Mend that and try again."
        ) from None


def _compose_item(item: Any, defaults: Mapping[str, Any], suffix: bytes) -> bytes:
    """An object with a `line` is that line with options. Any other value is itself the line."""
    if isinstance(item, dict) and "line" in (
        fields := {name.strip().lower(): value for name, value in item.items()}
    ):
        item = fields.pop("line")
        own = {
            name: value for name, value in fields.items() if name not in _ONLY_REPORTED and value is not None
        }
        if own:
            times = {"at": None, "delay": None} if own.keys() & {"at", "delay"} else {}
            suffix = suffix_of({**defaults, **times, **own})
    if item is None or isinstance(item, bool):
        raise Refused(f"{json.dumps(item)} is not a line.")
    return compose(
        encode(str(item)) if isinstance(item, str | int | float) else bytes_of(item),
        suffix,
    )


def compose_items(items: Iterable[Any], defaults: Mapping[str, Any], name: str) -> bytes:
    suffix, body = suffix_of(defaults), io.BytesIO()
    for number, item in enumerate(items, 1):
        try:
            body.write(_compose_item(item, defaults, suffix) + b"\n")
        except Refused as error:
            raise Refused(f"{name} item {number}: {error} Nothing was added.") from None
        check_size(body.tell())
    return body.getvalue()
