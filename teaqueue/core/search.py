"""Finding lines by a piece of their text, as a person types it or copies it from a page."""

import functools
import re
import unicodedata

from stringzilla import contains
from xxhash import xxh3_64_hexdigest

from teaqueue.core.text import decode, printable

_SPELLED_OUT = re.compile(r"\\(?:x[0-9a-f]{0,2}|u[0-9a-f]{0,4}|[tnr]|$)")  # By `printable`, whole or cut off.

_FOLDED_INTO_ASCII = (
    "\xdf\u0130\u0149\u017f\u037e\u1e9a\u1e9e\u1fef\u212a\ufb00\ufb01\ufb02\ufb03\ufb04\ufb05\ufb06"
)


def key_digest(key: bytes) -> str:
    """With its start, this finds a key that is too long for an address."""
    return xxh3_64_hexdigest(key)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


@functools.lru_cache(maxsize=16)
def _plain_part(piece: str) -> tuple[bytes, list[bytes]]:
    """Its longest run of ASCII, and the other characters that could be folded into some of that, as ß is."""
    plain = max(re.findall(r"[\0-\x7f]*", piece), key=len)
    return plain.encode(), [
        each.encode() for each in _FOLDED_INTO_ASCII if not set(plain).isdisjoint(_folded(each))
    ]


def _has(data: bytes, piece: str) -> bool:
    if data.isascii():
        return piece.isascii() and bool(contains(data.lower(), piece.encode()))
    plain, disguises = _plain_part(piece)  # Folding is slow, so first look for what needs none.
    if plain and not (contains(data.lower(), plain) or any(contains(data, each) for each in disguises)):
        return False
    return piece in _folded(decode(data))


class Search:
    """Letter case, spaces at the ends and the way that accents are stored make no difference."""

    def __init__(self, typed: str) -> None:
        self._text = _folded(typed.strip())
        self._plain_pieces = list(filter(None, _SPELLED_OUT.split(self._text)))

    def __bool__(self) -> bool:
        return bool(self._text)

    def may_be_in(self, data: bytes) -> bool:
        """For many lines at once."""
        return all(_has(data, piece) for piece in self._plain_pieces)

    def finds(self, line: bytes) -> bool:
        return _has(line, self._text) or ("\\" in self._text and self._text in _folded(printable(line)))
