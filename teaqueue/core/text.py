"""Bytes as text: converting, refusing what is not lines of text, and making any of it safe to show."""

import re
import shlex
from collections.abc import Iterable

from teaqueue.errors import HasNul, Refused

_WIDE_STARTS = {
    "UTF-32": rb"\xff\xfe\0\0|\0\0\xfe\xff",
    "UTF-16": rb"\xff\xfe|\xfe\xff",
    "UTF-16LE": rb"(?:[^\0]\0){4}",
    "UTF-16BE": rb"(?:\0[^\0]){4}",
}
_CONTROLS = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise Refused("the text has half of a Unicode surrogate pair. Remove it.") from None


def check_encoding(data: bytes, name: str | None, is_start: bool) -> None:
    """Refuse a piece of a file (None for stdin), cut after a newline or at the end, that is not lines of text."""
    if is_start and (b"\0" in data[:8] or data.startswith((b"\xff", b"\xfe"))):
        for encoding, start in _WIDE_STARTS.items():
            if re.match(start, data):
                raise Refused(_how_to_mend(name, f"is {encoding}", f"iconv -f {encoding} -t UTF-8"))
    if b"\0" in data:
        fault = "has NUL bytes, as a binary file or the output of find -print0 has"
        raise HasNul(_how_to_mend(name, fault, "tr '\\0' '\\n'"))
    if b"\r" in data[data.rfind(b"\n") + 1 :].strip(b"\r"):
        raise Refused(_how_to_mend(name, "has CR-only line ends", "tr '\\r' '\\n'"))


def _how_to_mend(name: str | None, fault: str, mending_filter: str) -> str:
    if name is None:
        return f"the input {fault}. Pipe it through: {mending_filter}"
    file = shlex.quote(name)
    return f"{name} {fault}. Convert it: {mending_filter} < {file} > new.txt && mv new.txt {file}"


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return (
        f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else match[0].encode("unicode_escape").decode()
    )


def printable(text: str | bytes, most: int | None = None) -> str:
    """Text that is safe on a terminal or a page: control characters and stray bytes are spelled out."""
    shown = decode(text) if isinstance(text, bytes) else text
    if most is not None and len(shown) > most:
        shown = shown[: most - 1] + "…"
    return shown if shown.isprintable() else re.sub(_CONTROLS, _escape, shown)


def shell_line(words: Iterable[str]) -> str:
    """A command to show. It means the same when it is pasted, although `printable` would spell out a newline."""
    return " ".join(shlex.quote(word) if printable(word) == word else _dollar_quoted(word) for word in words)


def _dollar_quoted(word: str) -> str:
    def spelled(match: re.Match[str]) -> str:
        known = {"\n": r"\n", "\t": r"\t", "'": r"\'", "\\": r"\\"}.get(match[0])
        return known or "".join(f"\\x{byte:02x}" for byte in encode(match[0]))

    return "$'" + re.sub(_CONTROLS + r"|['\\]", spelled, word) + "'"
