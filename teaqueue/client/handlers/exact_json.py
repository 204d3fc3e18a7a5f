"""JSON that reads back as the value that was written, at the speed of orjson.

orjson by itself writes NaN as null, reads a long integer as a float, and takes no lone surrogate, which
is what a file name that is not UTF-8 has. The standard library does those.
"""

import contextlib
import json
from operator import length_hint
from typing import Any

import orjson
from stringzilla import contains

from teaqueue.client.handlers.plain_values import NotJson, Simpler, plain, simpler

# orjson would leave out a dataclass's private fields, and round an offset from UTC.
_OPTIONS = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_APPEND_NEWLINE
_SORTING = _OPTIONS | orjson.OPT_SORT_KEYS
_HUGE_CHARACTERS = 64 * 1024 * 1024
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_BULK_CHARACTERS = 4 * 1024 * 1024
_LONG_DIGITS = 19
_LONG_NUMBER = b"0" * _LONG_DIGITS


def dumps(value: object, default: Simpler = simpler, sort_keys: bool = False) -> bytes:
    """Raises NotJson."""
    if type(value) is str and len(value) > _HUGE_CHARACTERS:  # orjson would reserve eight times as much.
        return json.dumps(value).encode()
    try:
        try:
            # The slice is a copy. What orjson returns keeps a buffer of 4 KB, however short it is.
            data = orjson.dumps(value, default, _SORTING if sort_keys else _OPTIONS)[:-1]
        except orjson.JSONEncodeError:
            return json.dumps(plain(value, default), separators=(",", ":"), sort_keys=sort_keys).encode()
        if contains(data, b"null") and not _reads_back(data, value):
            plain(value, default)
        return data
    except RecursionError:
        raise NotJson("the value contains itself, or is nested too deeply") from None
    except ValueError as error:  # Python refuses to write an integer of over 4,300 digits.
        raise NotJson(str(error)) from None


def _reads_back(data: bytes, value: object) -> bool:
    """Then no null stands for NaN. That is several times quicker than looking for one."""
    try:
        return (orjson.loads(data) == value) is True
    except Exception:  # An object's own comparison, such as an array's.
        return False


def dumps_scalars(values: list[object]) -> list[str] | None:
    """Like `dumps` for each, and several times as quick. None unless all are short strings and integers."""
    kinds = set(map(type, values))
    if kinds == {int} or (kinds <= {str, int} and sum(map(length_hint, values)) <= _BULK_CHARACTERS):
        with contextlib.suppress(orjson.JSONEncodeError):
            return orjson.dumps(values, option=orjson.OPT_INDENT_2)[4:-2].decode().split(",\n  ")
    return None


def loads(data: bytes) -> Any:
    if len(data) < _LONG_DIGITS or not contains(data.translate(_DIGITS_AS_ZERO), _LONG_NUMBER):
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError:
            pass
    return json.loads(data)
