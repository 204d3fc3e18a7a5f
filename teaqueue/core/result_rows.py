"""The rows of a results file, which docs/results.md describes.

A *value* is what follows `"result":` in a row, up to the closing brace. Clients make values, and the server rows.
"""

import binascii
import codecs
import json
from collections.abc import Iterable, Iterator, Sequence

import orjson

from teaqueue.core.lines import MARKER, has_only_ids, has_options, split_options
from teaqueue.core.text import decode

NOTHING = b"null"
LOST = b'null,"lost":true'
# A quote in a string is escaped, so its first occurrence in a row is the real one.
BEFORE_VALUE = b',"result":'
BEFORE_ID = b',"id":'
AFTER_VALUE = b"}\n"
_ROW = b'{"n":%d,"line":%b' + BEFORE_VALUE + b"%b" + AFTER_VALUE
_PLAIN_ROW = _ROW.replace(b"%b", b'"%b"', 1)
_BASE64 = b',"encoding":"base64"'
_NO_NEWLINE = b',"newline":false'
ENDING_BYTES = len(_BASE64) + 8  # Enough of a long value's end to tell how it is encoded.


def of_output(data: bytes) -> bytes:
    """The value that prints as exactly these bytes."""
    try:
        return b"".join(of_long_output([data], is_text=True))
    except UnicodeDecodeError:
        return b"".join(of_long_output([data], is_text=False))


def of_long_output(pieces: Iterable[bytes], is_text: bool) -> Iterator[bytes]:
    """Like `of_output`, a piece at a time. `is_text` says that the whole is UTF-8."""
    rest, last = b"", b"\n"
    yield b'"'
    for piece in pieces:
        data, last = rest + piece, piece[-1:] or last
        if is_text:
            text, used = codecs.utf_8_decode(data)
            yield orjson.dumps(text)[1:-1]
        else:
            used = len(data) - len(data) % 3
            yield binascii.b2a_base64(data[:used], newline=False)
        rest = data[used:]
    if is_text:
        rest.decode()  # Raises if the data ends in the middle of a character.
        yield b'"' if last == b"\n" else b'"' + _NO_NEWLINE
    else:
        yield binascii.b2a_base64(rest, newline=False) + b'"' + _BASE64


def of_answers(answers: Sequence[bytes | None]) -> list[bytes]:
    """The values of a stream's results, which print as a line each. None prints as nothing."""
    if all(answers):
        try:
            return _quoted(answers)  # type: ignore[arg-type]
        except UnicodeDecodeError:
            pass
    return [NOTHING if answer is None else _of_answer(answer) for answer in answers]


def _of_answer(answer: bytes) -> bytes:
    try:
        return _string(answer.decode() or "\n")
    except UnicodeDecodeError:
        return of_output(answer + b"\n")


def _quoted(lines: Sequence[bytes]) -> list[bytes]:
    """In one call, since each that orjson returns keeps a buffer of 4 KB."""
    texts = b"\n".join(lines).decode().split("\n")
    return orjson.dumps(texts, option=orjson.OPT_INDENT_2)[4:-2].split(b",\n  ") if lines else []


def _line_and_id(key: bytes) -> bytes:
    text, line_id, _ = split_options(key)
    quoted = _string(decode(text))
    return quoted if line_id is None else b"%b%b%b" % (quoted, BEFORE_ID, _string(line_id))


def _string(text: str) -> bytes:
    """Unlike orjson, json can write the stray bytes of a file's name, as every other verb shows them."""
    try:
        return orjson.dumps(text, option=orjson.OPT_APPEND_NEWLINE)[:-1]  # A copy, without that buffer.
    except orjson.JSONEncodeError:
        return json.dumps(text).encode()


def _lines_of(keys: Sequence[bytes]) -> list[bytes]:
    try:
        if not has_options(data := b"\n".join(keys)):
            return _quoted(keys)
        if has_only_ids(data):
            return b"\n".join(_quoted(keys)).replace(MARKER + b" id=", b'"%b"' % BEFORE_ID).split(b"\n")
    except UnicodeDecodeError:
        pass
    return list(map(_line_and_id, keys))


def _need_no_escapes(keys: Sequence[bytes]) -> bool:
    try:
        return not has_options(data := b"\n".join(keys)) and (
            len(orjson.dumps(data.decode()))
            == len(data) + len(keys) + 1  # Two quotes, and `\\n` for each newline.
        )
    except UnicodeDecodeError:
        return False


def rows_of(numbers: Iterable[int], keys: Sequence[bytes], values: Iterable[bytes]) -> bytes:
    """In one formatting, which takes half the time of one for each row."""
    is_plain, fields = _need_no_escapes(keys), list[object]([None]) * (3 * len(keys))
    fields[::3], fields[1::3], fields[2::3] = numbers, keys if is_plain else _lines_of(keys), values
    return (_PLAIN_ROW if is_plain else _ROW) * len(keys) % tuple(fields)


def as_written(row: bytes) -> bytes:
    """A row that another program has laid out in its own way, as we write it."""
    fields = json.loads(row)
    ours = {name: fields[name] for name in ("n", "line", "id", "result") if name in fields}
    marks = {name: fields[name] for name in ("newline", "encoding", "lost") if name in fields}
    text = json.dumps(ours | marks, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace") + b"\n"


def find_value(rows: bytes, key: bytes) -> tuple[bytes, bool] | None:
    """That of the first row for this key, and whether its end is there."""
    if (start := rows.find(sign := b',"line":%b%b' % (_lines_of([key])[0], BEFORE_VALUE))) < 0:
        return None
    value, ending, _ = rows[start + len(sign) :].partition(AFTER_VALUE)
    return value, bool(ending)


def id_in(row: bytes) -> str | None:
    """Only the start of the row need be given."""
    try:
        line_id = json.loads(row.partition(BEFORE_VALUE)[0] + b"}").get("id")
    except (ValueError, AttributeError):
        return None
    return line_id if isinstance(line_id, str) else None


def value_in(row: bytes) -> bytes:
    """Of a row without its newline, as `rows_of` makes it."""
    if not (value := row.partition(BEFORE_VALUE)[2][:-1]):
        raise ValueError("it has no `result`")
    return value


def printed(value: bytes) -> bytes:
    """What the worker would have printed. Raises ValueError for what is no value."""
    if value.startswith(b'"') and value.endswith(b'\\n"') and not value.endswith(b'\\\\n"'):
        return _unquoted(value[1:-1], b"")
    if value.startswith(b'"'):
        return b"".join(printed_in_pieces([value], value[-ENDING_BYTES:]))
    if value == LOST:
        raise ValueError("its result was lost")
    orjson.loads(value)
    return b"" if value == NOTHING else value + b"\n"


def printed_in_pieces(pieces: Iterable[bytes], ending: bytes) -> Iterator[bytes]:
    """Like `printed`, for a string. `ending` is its last ENDING_BYTES."""
    mark = next((mark for mark in (_BASE64, _NO_NEWLINE) if ending.endswith(b'"' + mark)), b"")
    rest, last = None, b"\n"
    for piece in pieces:
        rest = piece[1:] if rest is None else rest + piece
        if len(rest) > 64 * ENDING_BYTES:
            data, rest = _unquoted_start(rest, mark)
            last = data[-1:] or last
            yield data
    if not (rest and rest.endswith(b'"' + mark)):
        raise ValueError("it is cut off")
    yield (data := _unquoted(rest[: -len(mark) - 1], mark))
    if not mark and (data[-1:] or last) != b"\n":
        yield b"\n"


def _unquoted(part: bytes, mark: bytes) -> bytes:
    if mark == _BASE64:
        return binascii.a2b_base64(part, strict_mode=True)
    text: str = orjson.loads(b'"%b"' % part)
    return text.encode()


def _unquoted_start(part: bytes, mark: bytes) -> tuple[bytes, bytes]:
    """As much as is surely whole and not the ending, and the rest."""
    cut = (len(part) - ENDING_BYTES) // 4 * 4
    # A cut inside a character or an escape does not parse, and the longest of those has 12 bytes.
    for earlier in range(cut, cut - 12, -1):
        try:
            return _unquoted(part[:earlier], mark), part[earlier:]
        except ValueError:
            pass
    raise ValueError("it is not JSON")
