"""The value of --per for each line: lines with the same one share a limit."""

import contextlib
import re
from collections.abc import Sequence

from teaqueue.core.columns import Layout
from teaqueue.core.line_values import BadLine, Values
from teaqueue.core.placeholders import SLOT, Placeholder, find_placeholders
from teaqueue.core.text import printable
from teaqueue.errors import Refused

_HOST = "{host}"
_HOST_KEY = Placeholder("host", "")
_NAME_AND_PORT = rb"""(?:[^/?#@\s]*@)?(\[[0-9a-f:.]+\]|[^/?#:\s"',;|\\{}\[\]]+)(:[0-9]+)?"""
_IN_URL = re.compile(rb":\\?/\\?/" + _NAME_AND_PORT)  # JSON may escape a slash.
_AT_START = re.compile(rb"\s*" + _NAME_AND_PORT + rb"(?:[/?#\s]|\Z)")


def host_of(text: bytes) -> bytes:
    """That of the first URL in it, with its port unless that is the web's. A line may also start with a host."""
    if not (match := _IN_URL.search(text := text.lower()) or _AT_START.match(text)):
        raise BadLine("it has no URL")
    return match[1].rstrip(b".") + (b"" if match[2] in (None, b":80", b":443") else match[2])


class LineGroups:
    def __init__(self, template: str, layout: Layout) -> None:
        """Without columns, a name in the template is a key of a line of JSON."""
        self._uses_host = _HOST in template and layout.index_of("host") is None
        rest, as_json = template.replace(_HOST, " ") if self._uses_host else template, not layout.has_columns
        if as_json and re.search(r"\{-?[0-9]+[./]*\}", rest):
            raise Refused(
                f"--per {printable(template)} names a column, and this queue has none. Add --colsep or --header."
            )
        placeholders = [found.placeholder for found in find_placeholders([rest], layout, as_json)[0]]
        if not (placeholders or self._uses_host) or any(each.suffix == SLOT for each in placeholders):
            raise Refused(
                f"--per takes a part of the line, such as {{host}}, {{//}} or a column, not {printable(template, 60)}."
            )
        self._values = Values(placeholders, layout, as_json) if placeholders else None
        self._keys = [each.field for each in placeholders if isinstance(each.field, str)]
        self._json_host = Values([_HOST_KEY], layout, as_json=True) if as_json else None

    def of(self, texts: Sequence[bytes]) -> Sequence[bytes | BadLine]:
        try:
            return self._of(texts)
        except BadLine as error:
            return (
                [self._explained(error, texts[0])]
                if len(texts) == 1
                else [self.of([text])[0] for text in texts]
            )

    def _explained(self, error: BadLine, text: bytes) -> BadLine:
        """It is more likely a slip in the template than broken JSON."""
        if self._keys and not text.lstrip().startswith(b"{"):
            return BadLine(
                f"{{{printable(self._keys[0])}}} is not {_HOST} or a column, and the line is not JSON"
            )
        return error

    def _of(self, texts: Sequence[bytes]) -> Sequence[bytes]:
        columns = list(self._values.of(texts, 0).values()) if self._values else []
        if self._uses_host:
            columns.append(list(map(self._host, texts)))
        return columns[0] if len(columns) == 1 else list(map(b" ".join, zip(*columns, strict=True)))

    def _host(self, text: bytes) -> bytes:
        if self._json_host and b'"host"' in text:
            with contextlib.suppress(BadLine):
                return self._json_host.of([text], 0)[_HOST_KEY][0]
        return host_of(text)
