"""Lists from stdin, with or without -0, and from `:::`."""

import os
import re
from collections import Counter

from teaqueue.cli.lists.choosing import split_values
from teaqueue.cli.lists.intake import Intake
from teaqueue.cli.lists.sources import Combinations, Stdin
from teaqueue.core.columns import layout_of_values
from teaqueue.core.lines import BOM, text_of
from teaqueue.engine.settings import Settings
from teaqueue.errors import Refused
from tests.faults.fuzzing.common import pieces_of, refusing

SETTINGS = Settings()


class Piped(Stdin):
    def __init__(self, pieces, is_null_separated):
        super().__init__(is_null_separated)
        self._pieces = iter(pieces)

    def _arrived(self, patience):
        piece = next(self._pieces, b"")
        self.has_ended = not piece
        return piece


def _texts_from(source):
    """As workers would get them."""
    return [text_of(line) for batch in Intake(source, SETTINGS, Counter()).work() for line in batch]


def _filled(texts):
    """A byte order mark is no part of a line."""
    return list(filter(bytes.strip, (re.sub(b"^(?:%s)+" % BOM, b"", text) for text in texts)))


def check(data):
    with refusing(Refused):
        items = [item.rstrip(b"\r") for item in data.split(b"\n")]
        texts = _texts_from(Piped(pieces_of(data), False))
        assert _filled(texts) == _filled(items)
    with refusing(Refused):
        items = data.split(b"\0")
        texts = _texts_from(Piped(pieces_of(data), True))
        assert _filled(texts) == _filled(items)
    with refusing(Refused):
        _, lists = split_values([":::", *map(os.fsdecode, data.split(b"\0")[:12])])
        _check_combinations(lists)


def _check_combinations(lists):
    rows = [[]]
    for values in lists:
        rows = [[*row, os.fsencode(value)] for row in rows for value in values]
    got = list(map(layout_of_values(len(lists)).split, _texts_from(Combinations(lists))))
    if len(lists) == 1:
        got, rows = (_filled(value for (value,) in each) for each in (got, rows))
    assert got == rows


SEEDS = [b"a\r\n\n b #tq: hold\n\xef\xbb\xbfc", b'a b\0\0"c"\r\0:::\0\0#d #tq: id=1\0\xff\0:::\0 ']
WORDS = [b"\0:::\0", b"::::", b" #tq:", BOM, b"\r\n", b"\xff\xfe"]
STRETCH_BYTES = 200_000
