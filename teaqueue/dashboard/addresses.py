"""The addresses of a queue and of a line, which mean the same whenever they are opened."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlencode

from teaqueue.api.queue import Queue
from teaqueue.api.watching import Watched
from teaqueue.core.lines import make_key, split_options
from teaqueue.core.search import key_digest
from teaqueue.core.text import decode, encode
from teaqueue.errors import Refused

_LONGEST_QUERY = 2000  # Proxies refuse an address of 8 KiB, and some of 4.
_START_BYTES = 200


def fields_in(encoded: bytes) -> dict[str, str]:
    """Starlette's own parser replaces bytes that are not UTF-8, and a line may have them."""
    return dict(parse_qsl(decode(encoded), errors="surrogateescape"))


def query(**fields: object) -> str:
    return urlencode({name: encode(str(value)) for name, value in fields.items() if value not in (None, "")})


class Shown:
    """A queue that the dashboard shows."""

    def __init__(self, queue: Queue) -> None:
        self.name = queue.name
        self.caller = queue.caller
        self.watched = Watched(queue)
        # Escaped with a tilde, since a proxy may decode a %2F and then resolve the dots around it.
        self.slug = quote(os.fsencode(self.name), safe=":").replace("~", "%7E").replace("%", "~")
        self.address = f"/queues/{self.slug}"
        # After a restart in another folder, the same name is another queue.
        self.identity = key_digest(os.fsencode(self.caller.paths.queue if self.caller.paths else self.name))


class LineName(NamedTuple):
    """A line's key, or if that is too long for an address or has no text, its start and its digest."""

    key: bytes
    digest: str | None = None

    @classmethod
    def of(cls, line: bytes | Mapping[str, Any]) -> "LineName":
        """Of a key, or of a line as a status names it."""
        key = line if isinstance(line, bytes) else make_key(encode(line["line"]), line.get("id"))
        digest = None if isinstance(line, bytes) else line.get("digest")
        if (
            digest is None
            and split_options(key)[0]
            and len(key) <= _LONGEST_QUERY
            and len(quote(key)) <= _LONGEST_QUERY
        ):
            return cls(key)
        return cls(split_options(key)[0][:_START_BYTES], digest or key_digest(key))

    @classmethod
    def read(cls, fields: Mapping[str, str]) -> "LineName":
        text = encode(fields.get("line", ""))
        if not (text or "digest" in fields) or b"\n" in make_key(text, fields.get("id")):
            raise Refused("no line was named.")
        return cls(text, fields["digest"]) if "digest" in fields else cls(make_key(text, fields.get("id")))

    @property
    def query(self) -> str:
        if self.digest:
            return query(line=decode(self.key), digest=self.digest)
        text, line_id, _ = split_options(self.key)
        return query(line=decode(text), id=line_id)
