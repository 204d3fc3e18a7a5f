"""A message is one line of JSON, then `size` bytes of body. docs/protocol.md is the reference."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

from teaqueue.core.joined import unjoin_lines
from teaqueue.errors import Refused

VERSION = 2
MAX_HEAD_BYTES = 32 * 1024 * 1024
MAX_BODY_BYTES = 1024 * 1024 * 1024

Value = TypeVar("Value")
_dump = json.JSONEncoder(separators=(",", ":")).encode


class ProtocolError(Refused):
    """The peer sent something that the protocol does not allow."""


class Message(NamedTuple):
    kind: str
    fields: dict[str, Any] = {}  # noqa: RUF012 (never changed)
    body: bytes = b""

    def need(self, name: str, expected: type[Value]) -> Value:
        value = self.maybe(name, expected)
        if value is None:
            raise ProtocolError(f"{self.kind!r} lacks its {name!r}.")
        return value

    def maybe(self, name: str, expected: type[Value]) -> Value | None:
        value = self.fields.get(name)
        if value is not None and not isinstance(value, expected):
            raise ProtocolError(f"{self.kind!r} has the wrong kind of {name!r}.")
        return value

    def lines(self) -> list[bytes]:
        return unjoin_lines(self.body)


def encode_message(message: Message) -> bytes:
    head = {"type": message.kind, **message.fields}
    if message.body:
        head["size"] = len(message.body)
    return b"%s\n%s" % (_dump(head).encode(), message.body)


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refused("that is over 1 GiB in one go. Split it up, or append it to the queue file with >>.")


def check_version(message: Message, peer: str) -> None:
    if (version := message.fields.get("version")) != VERSION:
        raise ProtocolError(
            f"the {peer} speaks protocol version {version!r:.20} and this side speaks {VERSION}. "
            "Install the same teaqueue on both."
        )


class Decoder:
    """Bytes in, in pieces of any size, and messages out."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._searched = 0
        self._head: dict[str, Any] | None = None

    def feed(self, data: bytes) -> Iterator[Message]:
        self._buffer += data
        while (head := self._head or self._read_head()) and len(self._buffer) >= head["size"]:
            size = head.pop("size")
            with memoryview(self._buffer) as view:
                body = bytes(view[:size])
            del self._buffer[:size]
            self._head = None
            yield Message(head.pop("type"), head, body)

    def _read_head(self) -> dict[str, Any] | None:
        end = self._buffer.find(b"\n", self._searched)
        self._searched = len(self._buffer) if end < 0 else 0
        if max(end, self._searched) > MAX_HEAD_BYTES:
            raise ProtocolError("a message has over 32 MiB of JSON.")
        if end < 0:
            return None
        try:
            head = json.loads(self._buffer[:end].decode())
        except (ValueError, RecursionError):
            raise ProtocolError("a message does not start with a line of JSON.") from None
        if not isinstance(head, dict) or not isinstance(head.get("type"), str):
            raise ProtocolError("a message has no type.")
        size = head.setdefault("size", 0)
        if not isinstance(size, int) or not 0 <= size <= MAX_BODY_BYTES:
            raise ProtocolError("a message body must be from 0 bytes to 1 GiB.")
        del self._buffer[: end + 1]
        self._head = head
        return head
