"""--header, --colsep and --comments."""

import csv
import io
import os

from teaqueue.core.columns import BadRow, Rules, first_open_row, split_row
from teaqueue.core.joined import join_lines, unjoin_lines
from teaqueue.core.lines import split_lines, text_of
from teaqueue.core.sieve import Sieve
from teaqueue.core.text import decode, encode
from teaqueue.errors import Refused
from tests.faults.fuzzing.common import refusing

SEPARATORS = [None, ",", "\t", " ", ";", "é", "\\", None]


def check(data):
    mode, content = data[0] if data else 0, data[1:].replace(b"\0", b"") + b"\n"
    separator = SEPARATORS[mode % 8]
    _check_written_row(content, separator or ",")
    with refusing(Refused):
        _check_sieve(
            content, Rules(bool(mode & 8) or not separator, separator, bool(mode & 16), bool(mode & 32))
        )


def _check_written_row(content, separator):
    """Whatever the csv module writes on one line comes back."""
    fields, written = content.split(b"\n"), io.StringIO()
    csv.writer(written, delimiter=separator).writerow(map(os.fsdecode, fields))
    row = encode(written.getvalue().removesuffix("\r\n"))
    assert split_row(row, separator, spaced=False) == [encode(decode(field)) for field in fields]
    assert first_open_row([row, row], separator, spaced=False) is None


def _check_sieve(content, rules):
    lines, sieve = split_lines(content, rules.trims), Sieve("t", rules)
    sifted, layout = unjoin_lines(sieve.sift(content, 0)), sieve.layout
    for at, (line, kept) in enumerate(zip(lines, sifted, strict=True)):
        assert kept in (line, b"")
        if kept:
            assert not (rules.skips_comments and text_of(kept).startswith(b"#"))
            with refusing(BadRow):
                layout.split(text_of(kept))
        elif not rules.has_header or (sieve.found and at > sieve.found.at):
            _check_is_no_work(text_of(line), layout)
    if found := sieve.found:
        # A later server, which knows the header, must read the file in the same way.
        again = Sieve("t", Rules(**rules._asdict() | {"known": found.header, "is_fixed": True}))
        try:
            assert again.sift(content, 0) == join_lines(sifted) and again.layout == layout
        except Refused as error:
            raise AssertionError(error) from None


def _check_is_no_work(text, layout):
    if text.strip() and not (layout.comments and text.startswith(b"#")):
        cells = split_row(text, layout.separator, layout.separator != " ")
        cells = tuple(decode(cell).strip() for cell in cells)
        assert not any(cells) or cells == layout.names, text


SEEDS = [
    b'\x00name,size\na,1\n"b,""c""",2 #tq: id=x\n,\nname,size\n',
    b"\x10\xef\xbb\xbfsep=;\r\nA title;;\r\n\r\n# note\r\nx; y; z\r\n1; 2; 3\r\n",
    b'\x22a\tb\n "c\td" \te\n',
    b"\x00,name\n0,a\n1,b,c\n",
]
WORDS = [b"sep=", b'""', b", ", b" #tq:", b"\xef\xbb\xbf", b"\r\n", b"\xc3\xa9", b"\xc2\xa0"]
STRETCH_BYTES = 100_000
