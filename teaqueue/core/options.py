"""The words after ` #tq:`."""

import functools
import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from teaqueue.core.cron import next_firing
from teaqueue.core.text import decode
from teaqueue.core.values import parse_duration, parse_time
from teaqueue.errors import Refused

DEFAULT_PRIORITY = 5
MAX_OPTION_BYTES = 65536
MAX_RETRIES = 1_000_000

_QUOTING = re.compile(rb"""['"\\]""")
_SINGLY_QUOTED = re.compile(rb"""(?:[^'"\\]++|'[^']*+')*+""")
_WORD = re.compile(rb"(?:[^ \t\r\n']++|'[^']*+')++")


class Options(NamedTuple):
    id: str | None = None
    priority: int = DEFAULT_PRIORITY
    at: float | None = None
    timeout: float | None = None
    retries: int | None = None
    hold: bool = False
    cron: str | None = None
    meta: Mapping[str, str] = {}
    problem: str | None = None


NO_OPTIONS = Options()


def _whole_number(name: str, lowest: int, highest: int, text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10 and lowest <= int(text) <= highest):
        raise Refused(f"{name} must be a whole number from {lowest} to {highest:,}, not {text!r}.")
    return int(text)


def _schedule(text: str) -> str:
    next_firing(text, after=1e9)
    return " ".join(text.split())


_READERS: dict[str, Callable[[str], Any]] = {
    "id": str,
    "priority": functools.partial(_whole_number, "priority", 1, 10),
    "at": parse_time,
    "timeout": parse_duration,
    "retries": functools.partial(_whole_number, "retries", 0, MAX_RETRIES),
    "cron": _schedule,
}


def _read_word(word: str, values: dict[str, Any]) -> None:
    typed_name, equals, text = word.partition("=")
    name = typed_name.lower()
    if name.startswith("meta.") and name != "meta." and equals:
        values.setdefault("meta", {})[typed_name[len("meta.") :]] = text
    elif name == "hold" and not equals:
        values["hold"] = True
    elif name == "hold":
        raise Refused("hold takes no value. Write hold alone, or remove it.")
    elif name not in _READERS:
        raise Refused(
            f"{word!r} is not an option. Use {', '.join(_READERS)}, hold or meta.KEY=VALUE, "
            "and quote a value that has spaces."
        )
    elif not text:
        raise Refused(f"{name} needs a value: {name}=VALUE, with no space around the =.")
    elif values.setdefault(name, value := _READERS[name](text)) != value:
        raise Refused(f"{name} is given twice. Keep one.")


def _split(words: bytes) -> list[str]:
    """shlex is ten times slower than the first two ways, which cover what teaqueue itself writes."""
    if not _QUOTING.search(words):
        split = words.split()
    elif _SINGLY_QUOTED.fullmatch(words):
        split = [word.replace(b"'", b"") for word in _WORD.findall(words)]
    else:
        return shlex.split(decode(words))
    return [decode(word) for word in split]


# More than a block has lines, since each is read twice as it is handed out.
@functools.lru_cache(maxsize=4096)
def parse_options(words: bytes) -> Options:
    """Never raises: the first fault is in `problem`, and the rest is read so that the id is still known."""
    if len(words) > MAX_OPTION_BYTES:
        return Options(problem="the options are over 64 KiB. Shorten them.")
    try:
        split = _split(words)
    except ValueError:
        return Options(problem="a quote in the options is not closed. Close it.")
    values: dict[str, Any] = {}
    for word in split:
        try:
            _read_word(word, values)
        except Refused as error:
            values.setdefault("problem", str(error))
    if "cron" in values and "at" in values:
        try:
            next_firing(values["cron"], values["at"])
        except Refused as error:
            values.setdefault("problem", str(error))
    return Options(**values)


def format_options(values: Mapping[str, Any]) -> str:
    """The words for options by name, as `describe` in lines.py gives them. Unset ones are left out."""
    words = []
    for name, value in values.items():
        if name == "meta":
            words += [shlex.quote(f"meta.{key}={text}") for key, text in value.items()]
        elif value is True:
            words.append(name)
        elif value is not None and value is not False:
            text = f"{value:f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)
            words.append(f"{name}={shlex.quote(text)}")
    return " ".join(words)
