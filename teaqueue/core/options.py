"""The words after ` #tq:`."""

from __future__ import annotations

import functools
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from teaqueue.core.cron import next_firing
from teaqueue.core.declaring import Declared, Option
from teaqueue.core.kinds import DURATION, LABELS, SWITCH, Duration, Kind, MustBe, as_text, whole_number
from teaqueue.core.text import decode
from teaqueue.core.values import parse_time
from teaqueue.errors import Refused

if TYPE_CHECKING:
    from datetime import datetime

DEFAULT_PRIORITY = 5
MAX_OPTION_BYTES = 65536
MAX_RETRIES = 1_000_000
MAX_SLOTS = 4096

_QUOTING = rb"""['"\\]"""
_SINGLY_QUOTED = rb"""(?:[^'"\\]++|'[^']*+')*+"""
_WORD = rb"(?:[^ \t\r\n']++|'[^']*+')++"


@functools.lru_cache(maxsize=256)
def _checked_schedule(text: str) -> str:
    next_firing(text, after=1e9)
    return " ".join(text.split())


def read_tags(value: object) -> tuple[str, ...]:
    """What a line needs, or a client has. Letter case does not matter."""
    words = (
        list(map(as_text, value)) if isinstance(value, list | tuple | set | frozenset) else [as_text(value)]
    )
    tags = [tag.strip().casefold() for word in words for tag in word.split(",")]
    if not (tags and all(re.fullmatch(r"\w[\w.:+-]{0,63}", tag) for tag in tags)):
        raise MustBe("names with commas between, such as gpu,big")
    return tuple(dict.fromkeys(tags))


class LineOptions(Declared):
    """Each is also a flag of `teaqueue add`, a keyword of `Queue.add` and a field of what `list` gives."""

    id: Option[str | int, str | None] = Option(
        Kind("ID", as_text), None, "A name for the verbs. Adding it again replaces the waiting line."
    )
    priority: Option[int, int] = Option(
        whole_number(1, 10, "1..10"), DEFAULT_PRIORITY, f"Higher runs first.  [default: {DEFAULT_PRIORITY}]"
    )
    at: Option[datetime | str, float | None] = Option(
        Kind("TIME", lambda value: parse_time(as_text(value))),
        None,
        "Not before this time, such as '2027-03-01 09:00'.",
    )
    timeout: Option[Duration, float | None] = Option(
        DURATION, None, "End and fail the line after this long. Overrides the server's; 0 is none."
    )
    retries: Option[int, int | None] = Option(
        whole_number(0, MAX_RETRIES), None, "Further tries if it fails. Overrides the server's."
    )
    hold: Option[bool, bool] = Option(SWITCH, False, "Stay in the queue without running.")
    barrier: Option[bool, bool] = Option(
        SWITCH, False, "Start when all lines above are done, and have those below wait."
    )
    needs: Option[str | Sequence[str], str | None] = Option(
        Kind("TAG,...", lambda value: ",".join(read_tags(value))),
        None,
        "Run only on a client that --has all of these.",
    )
    slots: Option[int, int] = Option(
        whole_number(1, MAX_SLOTS), 1, "Take this many slots of one client.  [default: 1]"
    )
    cron: Option[str, str | None] = Option(
        Kind("SCHEDULE", lambda value: _checked_schedule(as_text(value))),
        None,
        "Stay in the queue and fire on schedule, such as '0 9 * * *'.",
    )
    meta: Option[Mapping[str, object], Mapping[str, str]] = Option(
        LABELS, {}, "A label, for the worker and for finding the line. May be repeated."
    )


class Options(LineOptions):
    """What one line of the file has."""

    problem: str | None = None  # The first fault in its words.

    def _replace(self, **changes: Any) -> Options:
        return self.of(vars(self) | changes)


NO_OPTIONS = Options()
_DECLARED = LineOptions.declared()


def _unknown(word: str) -> Refused:
    names = [name for name, option in _DECLARED.items() if option.kind is not LABELS]
    return Refused(
        f"{word!r:.80} is not an option. Use {', '.join(names)} or meta.KEY=VALUE, and quote a value that has spaces."
    )


def _read_word(word: str, values: dict[str, Any]) -> None:
    typed_name, equals, text = word.partition("=")
    name = typed_name.lower()
    if name.startswith("meta.") and name != "meta." and equals:
        values.setdefault("meta", {})[typed_name[len("meta.") :]] = text
    elif (option := _DECLARED.get(name)) is None or option.kind is LABELS:
        raise _unknown(word)
    elif option.kind is SWITCH:
        if equals:
            raise Refused(f"{name} takes no value. Write {name} alone, or remove it.")
        values[name] = True
    elif not text:
        raise Refused(f"{name} needs a value: {name}=VALUE, with no space around the =.")
    elif values.setdefault(name, value := option.read(text, name)) != value:
        raise Refused(f"{name} is given twice. Keep one.")


def _split(words: bytes) -> list[str]:
    """shlex is ten times slower than the first two ways, which cover what teaqueue itself writes."""
    if not re.search(_QUOTING, words):
        split = words.split()
    elif re.fullmatch(_SINGLY_QUOTED, words):
        split = [word.replace(b"'", b"") for word in re.findall(_WORD, words)]
    else:
        return shlex.split(decode(words))
    return [decode(word) for word in split]


# A line is parsed twice as it is handed out, so the cache must hold a whole block of lines.
@functools.lru_cache(maxsize=4096)
def parse_options(words: bytes) -> Options:
    """Never raises. The words after a fault are still read, so that the line's id is known."""
    if len(words) > MAX_OPTION_BYTES:
        return Options.of({"problem": "the options are over 64 KiB. Shorten them."})
    try:
        split = _split(words)
    except ValueError:
        return Options.of({"problem": "a quote in the options is not closed. Close it."})
    values: dict[str, Any] = {}
    for word in split:
        try:
            _read_word(word, values)
        except Refused as error:
            values.setdefault("problem", str(error))
    if "cron" in values and "barrier" in values:
        values.setdefault(
            "problem", "a cron line never finishes, so it cannot be a barrier. Keep one of the two."
        )
    if "cron" in values and "at" in values:
        try:
            next_firing(values["cron"], values["at"])
        except Refused as error:
            values.setdefault("problem", str(error))
    return Options.of(values)


def format_options(values: Mapping[str, Any]) -> str:
    """The words for options by name, as `describe` in lines.py gives them. Unset ones are left out."""
    words = []
    for name, value in values.items():
        if name == "meta":
            words += [shlex.quote(f"meta.{key}={text}") for key, text in value.items()]
        elif value is True:
            words.append(name)
        elif value is not None and value is not False:
            words.append(f"{name}={shlex.quote(as_text(value))}")
    return " ".join(words)
