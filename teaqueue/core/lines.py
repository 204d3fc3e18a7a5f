"""What a line is: its text, its options, and its key, which is its identity and its form in done.txt."""

import itertools
import re
import shlex
from collections.abc import Iterator
from typing import Any

from stringzilla import contains, count

from teaqueue.core.options import NO_OPTIONS, LineOptions, Options, format_options, parse_options
from teaqueue.core.patterns import compiled_later
from teaqueue.core.text import decode, encode
from teaqueue.core.values import format_time
from teaqueue.errors import Refused

MARKER = b" #tq:"
BOM = b"\xef\xbb\xbf"
MAX_LINE_BYTES = 16 * 1024 * 1024

_SPACES = (b" ", b"\t", b"\v", b"\f")
_BARE = rb"[\w@%+=:,./-]"  # What needs no quotes.
_BARE_ID = compiled_later(rb"(?m)( #tq:(?: %s++)*?) id=(%s{1,200}+)(?= |\r*+$)" % (_BARE, _BARE))
_ONLY_AN_ID = compiled_later(rb" id=(%s{1,200}+)" % _BARE)
# Few and short enough for the words to be within their limit.
_LAST_LABELS = (
    rb"(?m)( #tq:(?: (?!meta\.)%s{1,200}+){0,16}+)(?: meta\.[\w.-]{1,200}+=%s{0,200}+){1,64}+(?=\r*+$)"
    % (_BARE, _BARE)
)
_MORE_THAN_AN_ID = compiled_later(rb"(?m) #tq:(?! id=%s{1,200}+$)" % _BARE)


def split_lines(data: bytes, trim: bool = False) -> list[bytes]:
    """One item for each physical line, blank ones too, without line ends or byte order marks."""
    lines = data.split(b"\n")
    if not lines[-1]:
        lines.pop()
    if contains(data, BOM):  # On any line, because sort and cat move it.
        lines = [line.removeprefix(BOM) for line in lines]
    if trim:
        return [_trimmed(line) for line in lines] if has_options(data) else list(map(bytes.strip, lines))
    return [line.rstrip(b"\r") for line in lines] if b"\r" in data else lines


def filled_lines(data: bytes, trim: bool = False) -> list[bytes]:
    """Like `split_lines`, without the blank ones."""
    lines = split_lines(data, trim)
    return lines if is_plain(data) else list(filter(bytes.strip, lines))


def _trimmed(line: bytes) -> bytes:
    text, marker, words = line.rpartition(MARKER)
    return text.strip() + marker + words.rstrip() if marker else line.strip()


def has_options(data: bytes) -> bool:
    return bool(contains(data, MARKER))


def misspelled_marker(data: bytes) -> int | None:
    """The index of the first line that has an option's name after something like the marker, such as `#tq:` alone."""
    if not contains(data, b"tq:") or count(data, b"tq:") == count(data, MARKER):
        return None
    names = "|".join(LineOptions.declared()).encode()
    for found in re.finditer(rb"(?m)(?:(?<! )#|# )tq: *(?:%b)\b(?!.* #tq:)" % names, data):
        if MARKER not in data[data.rfind(b"\n", 0, found.start()) + 1 : found.start()]:
            return data.count(b"\n", 0, found.start())
    return None


def is_plain(data: bytes) -> bool:
    """True only if no line here is blank, has spaces at an end, or has options. Much faster than a split."""
    ends = (b"\n", b"\r") if b"\r" in data else (b"\n",)
    signs = [MARKER, BOM, b"\n\n", b"\n\r"]
    for space in _SPACES:
        if space in data:
            signs += [b"\n" + space, *(space + end for end in ends)]
    return not (data[:1].isspace() or data.endswith(_SPACES) or any(contains(data, sign) for sign in signs))


def split_options(line: bytes) -> tuple[bytes, str | None, Options]:
    """The text, the id and the options. Take the id from here: the options may lack it."""
    text, marker, words = line.rpartition(MARKER)
    if not marker:
        return line, None, NO_OPTIONS
    if match := _ONLY_AN_ID.fullmatch(words):
        return text, match[1].decode(), NO_OPTIONS
    if match := _BARE_ID.match(line, len(text)):
        # Ids differ on every line, so the rest can be parsed once only if the id is taken out.
        options = parse_options(match[1].removeprefix(MARKER) + line[match.end() :])
        if options.id is None and not options.problem:
            return text, match[2].decode(), options
    options = parse_options(words)
    return text, options.id, options


def _without_labels(data: bytes) -> bytes:
    """Plain ones, which change neither a key nor a mark, and often differ on every line."""
    return b"".join(re.split(_LAST_LABELS, data)) if contains(data, b" meta.") else data


def has_only_ids(data: bytes) -> bool:
    """Whether each line is its own key, and so has no options but perhaps a bare id."""
    return not (has_options(data) and _MORE_THAN_AN_ID.search(data))


def option_words(data: bytes, trim: bool) -> list[bytes | None]:
    """For each physical line, its words, less a bare id and labels. None for blank or padded text."""
    if has_options(data):
        pieces = _BARE_ID.split(_without_labels(data))
        del pieces[2::3]
        data = b"".join(pieces)
    return [
        (words if text.strip() == text != b"" else None)
        if marker
        else (b"" if words.strip() == words != b"" else None)
        for text, marker, words in map(bytes.rpartition, split_lines(data, trim), itertools.repeat(MARKER))
    ]


def fresh_id(line_id: str | None, token: str) -> str:
    """An id that tells one more run of a line from those before it."""
    return "+".join(filter(None, [given_id(line_id), f"again-{token}"]))


def given_id(line_id: str | None) -> str | None:
    """The part of an id that the user chose."""
    if line_id is None or "again-" not in line_id:
        return line_id
    return re.sub(r"(?:\A|\+)again-[0-9a-f]{12}\Z", "", line_id) or None


def make_key(text: bytes, line_id: str | None = None) -> bytes:
    if line_id is not None:
        return text + MARKER + b" id=" + encode(shlex.quote(line_id))
    return text + MARKER if MARKER in text or text.endswith(b"\r") else text


def key_of(line: bytes) -> bytes:
    text, line_id, _ = split_options(line)
    return make_key(text, line_id)


def keys_of(lines: list[bytes]) -> list[bytes]:
    """The list itself, not a copy, when each line is its own key."""
    data = b"\n".join(lines)
    if has_only_ids(data):
        return lines
    if len(shorter := _without_labels(data)) < len(data):
        return keys_of(shorter.split(b"\n"))
    texts, options = split_all(lines)
    if all(each.id is None for each in options) and not (b"\r" in data or has_options(b"\n".join(texts))):
        return texts
    return list(map(key_of, lines))


def split_all(lines: list[bytes]) -> tuple[list[bytes], Iterator[Options]]:
    """The text of each line, and the different options that they have, which are read only as far as needed."""
    parts = list(map(bytes.rpartition, lines, itertools.repeat(MARKER)))
    texts = [text if marker else whole for text, marker, whole in parts]
    return texts, map(parse_options, {words for _, marker, words in parts if marker})


def text_of(line: bytes) -> bytes:
    text, marker, _ = line.rpartition(MARKER)
    return text if marker else line


def describe(line: bytes) -> dict[str, Any]:
    """The text and the options that are set, in the form that JSON output and `compose` share."""
    text, line_id, options = split_options(line)
    fields = {"line": decode(text)} if line_id is None else {"line": decode(text), "id": line_id}
    if options is NO_OPTIONS:
        return fields
    chosen = {name: value for name, value in options._asdict().items() if value != getattr(NO_OPTIONS, name)}
    if options.at is not None:
        chosen["at"] = format_time(options.at)
    return fields | chosen


def option_suffix(values: dict[str, Any]) -> bytes:
    """What follows the text of a line with these options. Refuses any that would not read back."""
    words = encode(format_options(values))
    if not words:
        return b""
    if any(bad in words for bad in (MARKER, b"\n", b"\0")) or any(
        "=" in key for key in values.get("meta", ())
    ):
        raise Refused("an option cannot contain a newline, a NUL or ' #tq:', nor a meta key '='. Remove it.")
    if problem := split_options(MARKER + b" " + words)[2].problem:
        raise Refused(problem)
    return MARKER + b" " + words


def on_hold(line: bytes) -> bytes:
    if MARKER not in line:
        return line + MARKER + b" hold"
    return line if split_options(line)[2].hold else line + b" hold"


def with_options(line: bytes, **changes: Any) -> bytes:
    """The line with these options set, or with None, removed."""
    options = describe(line) | changes
    del options["line"]
    suffix = option_suffix(options)
    return text_of(line) + suffix if suffix else make_key(text_of(line))


def compose(text: bytes, suffix: bytes = b"") -> bytes:
    """The line for text that has to stay text, whatever it contains."""
    if text.startswith(BOM):  # One that stayed would be dropped when the file is read.
        text = re.sub(rb"\A(?:%b)+" % BOM, b"", text)
    if b"\n" in text or b"\0" in text:
        raise Refused("a line cannot contain a newline or a NUL. Encode it, for example as JSON.")
    if not text.strip():
        raise Refused("a line cannot be blank.")
    line = text + suffix if suffix else make_key(text)
    if len(line) > MAX_LINE_BYTES:
        raise Refused("a line cannot be over 16 MiB. Put the data in a file and add its name.")
    return line
