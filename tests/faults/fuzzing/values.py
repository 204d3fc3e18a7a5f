"""The value of every flag and keyword: durations, rates, sizes, times, exit codes, hosts."""

import contextlib
import json
import math
import os

from teaqueue.api.composing import AddOptions
from teaqueue.api.options import ProgramOptions, ServerOptions
from teaqueue.errors import Refused
from teaqueue.net.finding import join_host, split_host
from tests.faults.fuzzing.common import JSON_WORDS, refusing

_ALL = AddOptions.declared() | ServerOptions.declared() | ProgramOptions.declared()
OPTIONS = {option.kind.read: (name, option) for name, option in _ALL.items()}.values()
PASSED_ON = ProgramOptions.declared() | ServerOptions.declared()  # As text, to another process.


def check(data):
    values = [text := os.fsdecode(data)]
    with contextlib.suppress(ValueError, RecursionError):
        values.append(json.loads(text))  # As Python or --from-json may give it.
    for name, option in OPTIONS:
        for given in values:
            with refusing(Refused):
                value = option.read(given, name)
                assert not isinstance(value, float) or math.isfinite(value)
                if name in PASSED_ON and isinstance(given, str):
                    _check_reads_back(name, option, value)
    with refusing(Refused):
        address = split_host(text)
        assert _accepted(split_host, join_host(*address)) == address


def _accepted(read, *given):
    try:
        return read(*given)
    except Refused as error:
        raise AssertionError(error) from None


def _check_reads_back(name, option, value):
    again = _accepted(option.read, option.kind.write(value), name)
    if isinstance(value, float):
        assert math.isclose(again, value, rel_tol=1e-6, abs_tol=1e-6), name
    else:
        assert again == value or name == "load", name


SEEDS = [
    *b"1h30m 1.5days 100/5m 1.5GiB 80% 2..8 64,65 gpu,Big A=0,1 tab 2027-03-01T9:00+01:00".split(),
    *b'[::1]:8327 box:1 [1,2] {"k":1} 1e-3'.split(),
    b"*/5 9 L * 1#2",
]
WORDS = [*JSON_WORDS, *b"ms /s /w .0000001 999999999999 0000 .. \xc2\xb2 \xd9\xa1 \xc4\xb0".split()]
STRETCH_BYTES = 100_000
