"""What several targets need."""

import contextlib
import functools
import itertools
import random
import tempfile
from pathlib import Path

JSON_WORDS = [
    *(b"null", b"true", b"[]", b"{}", b'""', b"-1", b"1.5", b"1e999", b"NaN", b"9" * 25),
    *(b'"\\ud800"', b'"\\udc80"', b"\\u0000", b"\\n", b"[" * 8),
]
_LONGEST_REFUSAL = 2000


@contextlib.contextmanager
def refusing(*kinds):
    """These may be raised, with a message that is not buried under the input."""
    try:
        yield
    except kinds as error:
        assert 0 < len(str(error)) < _LONGEST_REFUSAL, str(error)[:200]


def pieces_of(data):
    """As reads may cut it."""
    cuts = sorted(random.Random(data).choices(range(len(data) + 1), k=4))
    return [data[start:stop] for start, stop in itertools.pairwise([0, *cuts, len(data)]) if start < stop]


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory()


def scratch(name):
    return Path(_folder().name, name)
